package events

import "time"

// The rules that need no rules file.
const (
	// RuleRunFailed is broken by a run in which anything failed.
	RuleRunFailed = "run-failed"
	// RuleDriftHalted is broken, in place of RuleRunFailed, by a run that hand edits halted.
	RuleDriftHalted = "drift-halted"
	// RuleTooManyChanges is broken by a run that changed more resources than allowed.
	RuleTooManyChanges = "too-many-changes"
	// RuleExportsLoop is broken by a node whose runs for changed exports are held back.
	RuleExportsLoop = "exports-loop"
	// RuleRunCached is broken by a run that applied the node's cached catalog, unless it failed for want of a new one or a job holds the node.
	RuleRunCached = "run-cached"
	// RuleSilent is broken by a node that has not reported for two hours.
	RuleSilent = "silent"
	// RuleCertificateExpired is broken by a node that can no longer connect, since its certificate has run out.
	RuleCertificateExpired = "certificate-expired"
	// RuleStoreUnwritable is broken while a server of the bus cannot write to its stores.
	RuleStoreUnwritable = "store-unwritable"
	// RuleDiskLow is broken while the disk under a server's own bus is nearly full.
	RuleDiskLow = "disk-low"
	// RuleRecordFull is broken while the record is so near its size limit that events will be dropped early.
	RuleRecordFull = "record-full"
	// RuleNodesHeld is broken while a job that has ended keeps its code from some nodes.
	RuleNodesHeld = "nodes-held"
	// RuleDuplicateNode is broken by a node whose certificate more than one agent is using.
	RuleDuplicateNode = "duplicate-node"
	// RuleStoreDamaged is broken while one of the server's stores has lost data, or has rows that cannot be read.
	RuleStoreDamaged = "store-damaged"
	// RuleAlertsLate is never raised as an event. A listing of alerts has it while the rules are behind the record.
	RuleAlertsLate = "alerts-late"
)

// Alert says that something needs a person's attention. Its event names the node, unless the rule is about many nodes. It also names the
// run that raised the alert, if there was one.
type Alert struct {
	// ID is the same when the alert is cleared. If the rule is broken again after that, the alert has a new one.
	ID      string `json:"alert_id"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Nodes are up to 100 of the nodes that together broke a rule about many nodes.
	Nodes []string `json:"nodes,omitempty"`
}

// AlertCleared repeats an alert that is over. Its event names the run that cleared it, if one did.
type AlertCleared struct {
	Alert
	Raised time.Time `json:"raised"`
	// Reason says for people why it is over.
	Reason string `json:"reason"`
}
