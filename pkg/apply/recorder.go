package apply

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	defaultSlowAfter = 250 * time.Millisecond
	// Of what a resource prints before it counts as slow, this many lines wait to be passed on.
	mostHeldLines = 1000
)

// recorder fills the report and tells the observer. It is the providers' [resource.Logger].
type recorder struct {
	report    *Report
	observer  Observer
	slowAfter time.Duration
	timer     *time.Timer

	mutex sync.Mutex
	// current is the resource in hand, and began is set while it is being applied.
	current *node
	began   time.Time
	slow    bool
	held    []string
}

func newRecorder(report *Report, options Options) *recorder {
	return &recorder{report: report, observer: options.Observer, slowAfter: cmp.Or(options.SlowAfter, defaultSlowAfter)}
}

func (r *recorder) planned(nodes []*node) {
	if r.observer.Planned == nil {
		return
	}
	var plan Plan
	counts := map[string]int{}
	for _, n := range nodes {
		if !n.isContainer() {
			counts[n.Type]++
			plan.Total++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		plan.Types = append(plan.Types, TypeCount{name, counts[name]})
	}
	r.observer.Planned(plan)
}

func (r *recorder) drifted(drift *Drift) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.observer.Drifted != nil {
		r.observer.Drifted(*drift)
	}
	if earlier := r.report.Drift; earlier != nil {
		drift.Files = slices.Concat(earlier.Files, drift.Files)
		slices.SortFunc(drift.Files, func(a, b EditedFile) int { return cmp.Compare(a.Path, b.Path) })
	}
	r.report.Drift = drift
}

// attended returns the resource in hand, if there is one.
func (r *recorder) attended() *node {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.current
}

// attend says which resource, if any, the coming messages are about.
func (r *recorder) attend(n *node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.current = n
}

func (r *recorder) begin(n *node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.current, r.began = n, time.Now()
	switch {
	case r.observer.Started == nil && r.observer.Output == nil:
	case r.timer == nil:
		r.timer = time.AfterFunc(r.slowAfter, r.checkSlow)
	default:
		r.timer.Reset(r.slowAfter)
	}
}

func (r *recorder) checkSlow() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// The timer may have fired for a resource that has since ended.
	if r.slow || r.began.IsZero() || time.Since(r.began) < r.slowAfter {
		return
	}
	r.slow = true
	if r.observer.Started != nil {
		r.observer.Started(r.current.Ref)
	}
	for _, line := range r.held {
		r.observer.Output(r.current.Ref, r.current.redact(line))
	}
	r.held = nil
}

func (r *recorder) finish(status *Status) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	status.Duration = time.Since(status.Started)
	r.began, r.slow, r.held = time.Time{}, false, nil
	r.report.Resources = append(r.report.Resources, status)
	if r.observer.Finished != nil {
		r.observer.Finished(status)
	}
}

// Output implements [resource.Logger].
func (r *recorder) Output(line string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case r.observer.Output == nil || r.began.IsZero():
	case r.slow:
		r.observer.Output(r.current.Ref, r.current.redact(line))
	case len(r.held) < mostHeldLines:
		r.held = append(r.held, line)
	case len(r.held) == mostHeldLines:
		r.held = append(r.held, "[some lines are left out]")
	}
}

// Log implements [resource.Logger].
func (r *recorder) Log(level resource.Level, message string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	entry := LogEntry{Time: time.Now(), Level: level, Message: r.current.redact(message)}
	if r.current != nil {
		entry.Resource = r.current.name
		if level == resource.Notice {
			entry.Level = cmp.Or(r.current.meta.logLevel, level)
		}
	}
	if entry.Level != resource.Debug {
		r.report.Logs = append(r.report.Logs, entry)
	}
	if r.observer.Logged != nil {
		r.observer.Logged(entry)
	}
}
