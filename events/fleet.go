package events

import "time"

// Pause says that the fleet's runs were paused or resumed.
type Pause struct {
	// By is the name in the operator's credentials, or "rules".
	By string `json:"by"`
	// Reason and Since describe the pause, even in the event that ends it.
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// DeadLetter is a delivery to an action that was given up.
type DeadLetter struct {
	// ID is the argument for `bunraku actions replay`.
	ID     string `json:"id"`
	Action string `json:"action"`
	// EventID and EventType identify the event that was to be delivered.
	EventID   string `json:"event_id"`
	EventType Type   `json:"event_type"`
	Attempts  int    `json:"attempts"`
	// Error is the error of the last attempt.
	Error string `json:"error"`
}
