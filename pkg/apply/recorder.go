package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	defaultSlowAfter = 250 * time.Millisecond
	// Of what a resource prints before it counts as slow, this many bytes wait to be passed on.
	mostHeldBytes = 128 << 10
	// mostLogBytes is how much text the log of one run holds.
	mostLogBytes = 16 << 20
)

// recorder fills the report and tells the observer. It is the providers' [resource.Logger].
type recorder struct {
	report    *Report
	observer  Observer
	slowAfter time.Duration
	timer     *time.Timer
	secrets   *runSecrets

	mutex sync.Mutex
	// current is the resource in hand, and began is set while it is being applied.
	current                *node
	began                  time.Time
	slow                   bool
	held                   []string
	heldBytes, loggedBytes int
	limit                  *outputLimit
}

func newRecorder(report *Report, known *runSecrets, options Options) *recorder {
	return &recorder{
		report: report, observer: options.Observer, slowAfter: cmp.Or(options.SlowAfter, defaultSlowAfter),
		secrets: known, limit: newOutputLimit(),
	}
}

func (r *recorder) planned(nodes []*node) {
	if r.observer.Planned == nil {
		return
	}
	plan := Plan{CatalogVersion: r.report.CatalogVersion, CatalogUUID: r.report.CatalogUUID}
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
	case r.observer.Started == nil && !r.wantsOutput():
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
		r.observer.Started(r.secrets.titles.Ref(r.current.Ref))
	}
	// What did not fit among the held lines comes after them.
	leftOut := r.limit.leftOut
	r.limit.leftOut = 0
	for _, line := range r.held {
		r.offer(line)
	}
	r.limit.leftOut += leftOut
	r.held = nil
}

func (r *recorder) finish(status *Status) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	status.Duration = time.Since(status.Started)
	if mark, found := r.limit.takeMark(); found && r.slow {
		r.passOn(mark)
	}
	r.began, r.slow, r.held, r.heldBytes = time.Time{}, false, nil, 0
	r.secrets.maskStatus(status)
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
	case r.began.IsZero() || !r.wantsOutput():
	case r.slow:
		r.offer(line)
	case r.heldBytes < mostHeldBytes:
		r.held = append(r.held, line)
		r.heldBytes += len(line) + lineCost
	default:
		r.limit.leftOut++
	}
}

func (r *recorder) wantsOutput() bool {
	return r.observer.Output != nil || r.observer.SharedOutput != nil && r.current.sharesOutput()
}

// offer passes a line on, unless too many have come.
func (r *recorder) offer(line string) {
	if !r.limit.admits(line) {
		return
	}
	if mark, found := r.limit.takeMark(); found {
		r.passOn(mark)
	}
	r.passOn(r.mask(line))
}

func (r *recorder) passOn(line string) {
	ref := r.secrets.titles.Ref(r.current.Ref)
	if r.observer.Output != nil {
		r.observer.Output(ref, line)
	}
	if r.observer.SharedOutput != nil && r.current.sharesOutput() {
		r.observer.SharedOutput(ref, line)
	}
}

func (r *recorder) mask(text string) string { return r.secrets.Mask(r.current.redact(text)) }

// Log implements [resource.Logger].
func (r *recorder) Log(level resource.Level, message string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	entry := LogEntry{Time: time.Now(), Level: level, Message: r.mask(message)}
	if r.current != nil {
		entry.Resource = r.secrets.titles.Name(r.current.name)
		if level == resource.Notice {
			entry.Level = cmp.Or(r.current.meta.logLevel, level)
		}
	}
	if entry.Level != resource.Debug && !r.keep(&entry) {
		return
	}
	if r.observer.Logged != nil {
		r.observer.Logged(entry)
	}
}

// keep adds an entry to the report, and reports whether there was room. The first that has none becomes the mark of that.
func (r *recorder) keep(entry *LogEntry) bool {
	if r.loggedBytes > mostLogBytes {
		return false
	}
	r.loggedBytes += len(entry.Message) + lineCost
	if r.loggedBytes > mostLogBytes {
		entry.Level = resource.Warning
		entry.Message = fmt.Sprintf("[this and all later messages are left out, as the run has logged %d MiB]", mostLogBytes>>20)
	}
	r.report.Logs = append(r.report.Logs, *entry)
	return true
}
