package ruby

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Usage says where one plugin ran, how often and for how long.
type Usage struct {
	What, File         string
	Calls, WorkerCalls int
	// Time leaves out the other plugins that it called. It is zero unless the session is timed.
	Time time.Duration
	// Refusal says why it went to the worker.
	Refusal error
}

// Usage lists the plugins that have run, in the order of their first calls.
func (s *Session) Usage() []Usage {
	all := make([]Usage, len(s.used))
	for i, p := range s.used {
		all[i] = p.usage
	}
	return all
}

// measure adds the time of a call, less the time of the calls within it, to a plugin's usage. Its caller then counts it all as nested.
func (s *Session) measure(p *plugin, start time.Time, nestedBefore time.Duration) {
	elapsed := time.Since(start)
	p.usage.Time += elapsed - s.nested
	s.nested = nestedBefore + elapsed
}

// String gives one line for people.
func (u Usage) String() string {
	var places []string
	if u.Calls > 0 || u.WorkerCalls == 0 {
		places = append(places, times(u.Calls)+" in the interpreter")
	}
	if u.WorkerCalls > 0 {
		places = append(places, times(u.WorkerCalls)+" in a Ruby worker")
	}
	line := fmt.Sprintf("%s ran %s, for %.2f ms", u.What, strings.Join(places, " and "), u.Time.Seconds()*1000)
	if located, ok := errors.AsType[*diag.Error](u.Refusal); ok {
		return fmt.Sprintf("%s: %s (line %d of %s)", line, located.Message, located.Line, located.File)
	}
	if u.Refusal != nil {
		return line + ": " + u.Refusal.Error()
	}
	return line
}

func times(count int) string {
	if count == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", count)
}
