package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/events"
)

// judgeHold keeps one alert open for the fleet while any job that has ended still holds nodes.
func (d *draft) judgeHold(r rule, hold events.Hold) {
	standing := maps.Clone(d.Marks[r.key()].Holds)
	if standing == nil {
		standing = map[string]string{}
	}
	delete(standing, hold.JobID)
	if d.cause.Type == events.TypeHoldStarted && len(hold.Nodes) > 0 {
		standing[hold.JobID] = fmt.Sprintf("the job %s keeps its code from %s, since %s", hold.JobID, some(hold.Nodes, hold.Count), hold.Reason)
	}
	if len(standing) == 0 {
		d.clear(r.key(), hold.Reason)
		return
	}
	message := standing[slices.Min(slices.Collect(maps.Keys(standing)))]
	if others := len(standing) - 1; others > 0 {
		message += fmt.Sprintf("; `bunraku holds` lists %d more", others)
	}
	d.raise(r, message, hold.Nodes...)
	d.edit(r, func(m *mark) { m.Holds = standing })
}

func (d *draft) judgeDuplicate(r rule, duplicate events.Duplicate) {
	if d.cause.Type == events.TypeDuplicateDetected {
		d.raise(r, duplicate.Evidence)
		return
	}
	d.clear(r.key(), duplicate.Evidence)
}
