package api

import (
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// ListAlerts asks the reporter for the open alerts, and those lately cleared.
var ListAlerts = rpc.AdminCall[AlertsQuery, AlertsListing]("alert", "list", rpc.QuickTimeout)

// AlertsQuery is the request of [ListAlerts]. An empty one selects every open alert.
type AlertsQuery struct {
	// Nodes are names or patterns. An alert about many nodes matches if any of the nodes that it names matches.
	Nodes []string `json:"nodes,omitempty"`
	// ClearedSince, if set, adds the alerts that were cleared after it.
	ClearedSince time.Time `json:"cleared_since,omitzero"`
}

// AlertsListing is the reply of [ListAlerts].
type AlertsListing struct {
	// Alerts lists the open alerts and then the cleared ones, each group with the newest first.
	Alerts []ListedAlert `json:"alerts"`
	// RulesErrors says why a rules file is refused. While the file is refused, the previous rules stay in force.
	RulesErrors []string `json:"rules_errors,omitempty"`
}

// ListedAlert is one alert. Its message holds text from nodes.
type ListedAlert struct {
	events.Alert
	// Node is empty for an alert about many nodes.
	Node string `json:"node,omitempty"`
	// RunID is the run that raised the alert, or for a cleared alert the run that cleared it. It is empty if no run did so.
	RunID  string    `json:"run_id,omitempty"`
	Raised time.Time `json:"raised"`
	// Cleared and Reason are empty while it is open.
	Cleared time.Time `json:"cleared,omitzero"`
	Reason  string    `json:"reason,omitempty"`
}
