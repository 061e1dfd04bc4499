package api

import (
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The reporter's calls about actions.
var (
	// ListActions says how each action's deliveries stand.
	ListActions = rpc.AdminCall[rpc.Empty, ActionsListing]("action", "list", rpc.SlowTimeout)
	// SettleDeadLetters replays or drops dead letters, and returns their IDs.
	SettleDeadLetters = rpc.AdminCall[DeadLettersRequest, []string]("action", "settle", rpc.SlowTimeout)
)

// ActionsListing is the reply of [ListActions].
type ActionsListing struct {
	Actions []ActionState `json:"actions"`
	// DeadLetters are the latest, with the oldest of them first.
	DeadLetters []ListedDeadLetter `json:"dead_letters"`
}

// ActionState counts an action's deliveries. It has no Type if the rules file no longer has it.
type ActionState struct {
	Name    string `json:"name"`
	Type    string `json:"type,omitempty"`
	Waiting int    `json:"waiting"`
	Dead    int    `json:"dead"`
}

// ListedDeadLetter adds the node that a dead letter is about, and the time when its delivery was given up.
type ListedDeadLetter struct {
	events.DeadLetter
	Node string    `json:"node,omitempty"`
	Time time.Time `json:"time"`
}

// DeadLettersRequest is the request of [SettleDeadLetters].
type DeadLettersRequest struct {
	// Names are the IDs of dead letters, or the names of actions.
	Names []string `json:"names,omitempty"`
	All   bool     `json:"all,omitempty"`
	Drop  bool     `json:"drop,omitempty"`
}
