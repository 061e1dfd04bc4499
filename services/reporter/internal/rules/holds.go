package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/events"
)

// judgeHold keeps one alert open for the fleet while any job that has ended still holds nodes.
func (d *draft) judgeHold(r rule, hold events.Hold) {
	messages := maps.Clone(d.Marks[r.key()].Holds)
	if messages == nil {
		messages = map[string]string{}
	}
	delete(messages, hold.JobID)
	if d.cause.Type == events.TypeHoldStarted && len(hold.Nodes) > 0 {
		messages[hold.JobID] = fmt.Sprintf("the job %s keeps its code from %s, since %s", hold.JobID, summariseNames(hold.Nodes, hold.Count), hold.Reason)
	}
	if len(messages) == 0 {
		d.clear(r.key(), hold.Reason)
		return
	}
	message := messages[slices.Min(slices.Collect(maps.Keys(messages)))]
	if others := len(messages) - 1; others > 0 {
		message += fmt.Sprintf("; `bunraku holds` lists %d more", others)
	}
	d.raise(r, message, hold.Nodes...)
	d.edit(r, func(m *ruleMemory) { m.Holds = messages })
}

func (d *draft) judgeDuplicate(r rule, duplicate events.Duplicate) {
	if d.cause.Type == events.TypeDuplicateDetected {
		d.raise(r, duplicate.Evidence)
		return
	}
	d.clear(r.key(), duplicate.Evidence)
}
