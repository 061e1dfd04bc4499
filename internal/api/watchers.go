package api

import "github.com/bunraku-project/bunraku/internal/bus/rpc"

// FindWatchers asks the ca who has subscribed to the calling node's progress. Only the ca may ask the bus about subscriptions.
var FindWatchers = rpc.NodeCall[rpc.Empty, Watchers]("watchers", "find", rpc.QuickTimeout)

// Watchers is the reply of [FindWatchers].
type Watchers struct {
	// Any says that an operator has subscribed.
	Any bool `json:"any,omitempty"`
	// Unbatched says that a subscriber may be unable to read batches, and so needs a message for each resource.
	Unbatched bool `json:"unbatched,omitempty"`
}
