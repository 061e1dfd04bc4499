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
	// maxBufferedBytes is how much of a resource's output is buffered until the resource counts as slow.
	maxBufferedBytes = 128 << 10
	// maxLogBytes is how much text the log of one run holds.
	maxLogBytes = 16 << 20
)

// recorder fills the report and tells the observer. It is the providers' [resource.Logger].
type recorder struct {
	report    *Report
	observer  Observer
	slowAfter time.Duration
	timer     *time.Timer
	secrets   *runSecrets

	mutex sync.Mutex
	// current is the resource that messages are about. began is when its turn began, and is zero outside a turn.
	current *node
	began   time.Time
	// slow is set once the resource has taken longer than slowAfter. Until then its output
	// is buffered, and if it ends sooner that output is dropped.
	slow                       bool
	buffered                   []string
	bufferedBytes, loggedBytes int
	limit                      *outputLimit
}

func newRecorder(report *Report, known *runSecrets, options Options) *recorder {
	return &recorder{
		report:    report,
		observer:  options.Observer,
		slowAfter: cmp.Or(options.SlowAfter, defaultSlowAfter),
		secrets:   known,
		limit:     newOutputLimit(),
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
		plan.Types = append(plan.Types, TypeCount{Type: name, Count: counts[name]})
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

// currentNode returns the resource that messages are about, or nil.
func (r *recorder) currentNode() *node {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.current
}

// setCurrent says which resource, if any, the coming messages are about.
func (r *recorder) setCurrent(n *node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.current = n
}

// begin starts a resource's turn, and the timer after which the resource counts as slow.
func (r *recorder) begin(n *node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.current = n
	r.began = time.Now()
	switch {
	case r.observer.Started == nil && !r.wantsOutput():
	case r.timer == nil:
		r.timer = time.AfterFunc(r.slowAfter, r.checkSlow)
	default:
		r.timer.Reset(r.slowAfter)
	}
}

// checkSlow runs on the timer. It tells the observer that the current resource
// is slow, and passes on the output that was buffered.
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
	// The lines that did not fit in the buffer came after the lines that did fit, so they are counted as left out only afterwards.
	leftOut := r.limit.leftOut
	r.limit.leftOut = 0
	for _, line := range r.buffered {
		r.offer(line)
	}
	r.limit.leftOut += leftOut
	r.buffered = nil
}

// finish ends a resource's turn, and adds its status to the report with the secrets masked.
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
	r.began = time.Time{}
	r.slow = false
	r.buffered = nil
	r.bufferedBytes = 0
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
	case r.bufferedBytes < maxBufferedBytes:
		r.buffered = append(r.buffered, line)
		r.bufferedBytes += len(line) + lineCost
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

// keep adds an entry to the report, and reports whether it did. The first entry past the
// limit is replaced by a warning, and later ones are dropped.
func (r *recorder) keep(entry *LogEntry) bool {
	if r.loggedBytes > maxLogBytes {
		return false
	}
	r.loggedBytes += len(entry.Message) + lineCost
	if r.loggedBytes > maxLogBytes {
		entry.Level = resource.Warning
		entry.Message = fmt.Sprintf("[this and all later messages are left out, as the run has logged %d MiB]", maxLogBytes>>20)
	}
	r.report.Logs = append(r.report.Logs, *entry)
	return true
}
