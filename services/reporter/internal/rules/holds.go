package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/events"
)

// judgeHold keeps one alert open for the fleet while any job that has ended still holds nodes, which means that it keeps
// new code from them. The rule remembers a message for each such job, by the job's ID.
func (d *draft) judgeHold(r rule, hold events.Hold) {
	messages := maps.Clone(d.Marks[r.key()].Holds)
	if messages == nil {
		messages = map[string]string{}
	}
	delete(messages, hold.JobID)
	if d.cause.Type == events.TypeHoldStarted && len(hold.Nodes) > 0 {
		nodes := summariseNames(hold.Nodes, hold.Count)
		messages[hold.JobID] = fmt.Sprintf("the job %s keeps its code from %s, since %s", hold.JobID, nodes, hold.Reason)
	}
	if len(messages) == 0 {
		d.clear(r.key(), hold.Reason)
		return
	}
	// The alert describes one job. Taking the lowest ID keeps the choice from depending on the map's order.
	firstJob := slices.Min(slices.Collect(maps.Keys(messages)))
	message := messages[firstJob]
	if others := len(messages) - 1; others > 0 {
		message += fmt.Sprintf("; `bunraku holds` lists %d more", others)
	}
	d.raise(r, message, hold.Nodes...)
	d.edit(r, func(m *ruleMemory) { m.Holds = messages })
}

// judgeDuplicate keeps an alert open while more than one agent uses a node's certificate.
func (d *draft) judgeDuplicate(r rule, duplicate events.Duplicate) {
	if d.cause.Type == events.TypeDuplicateDetected {
		d.raise(r, duplicate.Evidence)
		return
	}
	d.clear(r.key(), duplicate.Evidence)
}
