package apply

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	puppetReportFormat = 12
	// puppetVersion is the Puppet release whose behaviour and formats these reports follow.
	puppetVersion = "7.23.0"
	// maxLogTagBytes bounds the tags that are copied from resources to their log lines. Without it, a small report with long
	// tags and many lines could use up the server's memory. Lines past the bound have only their level as a tag.
	maxLogTagBytes = 32 << 20
	// bytesAroundTag is for the quotes and separators around a tag in YAML.
	bytesAroundTag = 8
)

// PuppetReport returns the report in YAML, as Puppet's last_run_report.yaml has it.
func (r *Report) PuppetReport() []byte {
	counts := r.Counts()
	y := &yamlWriter{out: make([]byte, 0, 4096+1024*len(r.Resources))}
	y.raw("--- !ruby/object:Puppet::Transaction::Report\n")
	y.text("host", r.Node)
	y.time("time", r.Started)
	y.version("configuration_version", r.CatalogVersion)
	y.text("transaction_uuid", r.TransactionUUID)
	y.text("catalog_uuid", r.CatalogUUID)
	y.number("report_format", puppetReportFormat)
	y.text("puppet_version", puppetVersion)
	y.text("status", string(r.Outcome()))
	y.flag("transaction_completed", r.Error == "")
	y.flag("noop", r.Noop)
	y.flag("noop_pending", counts.Pending > 0)
	y.text("environment", r.Environment)
	y.flag("corrective_change", counts.Corrective > 0)
	r.writeLogs(y)
	y.raw("metrics:\n")
	for _, group := range r.metrics() {
		y.raw("  " + group.name + ":\n")
		y.text("    name", group.name)
		y.text("    label", label(group.name))
		y.raw("    values:\n")
		for _, m := range group.values {
			y.raw("    - [" + strconv.Quote(m.name) + ", " + strconv.Quote(label(m.name)) + ", " + m.value + "]\n")
		}
	}
	y.open("resource_statuses", len(r.Resources), "{}")
	for _, status := range r.Resources {
		status.writePuppet(y)
	}
	return y.out
}

// PuppetSummary returns the counts and times in YAML, as Puppet's last_run_summary.yaml has them.
func (r *Report) PuppetSummary() []byte {
	y := &yamlWriter{}
	y.raw("---\nversion:\n")
	y.version("  config", r.CatalogVersion)
	y.text("  puppet", puppetVersion)
	y.raw("application:\n")
	y.text("  initial_environment", r.Environment)
	y.text("  converged_environment", r.Environment)
	for _, group := range r.metrics() {
		y.raw(group.name + ":\n")
		for _, m := range group.values {
			y.raw("  " + m.name + ": " + m.value + "\n")
		}
		if group.name == "time" {
			ended := r.Started.Add(r.Duration)
			y.number("  last_run", int(ended.Unix()))
		}
	}
	return y.out
}

// PuppetLog is a line of the log in Puppet's form of a report.
type PuppetLog struct {
	Time    time.Time
	Level   resource.Level
	Message string
	// Source names the resource, and perhaps its property. It is empty for a line about the run as a whole.
	Source string
	// ResourceTags are the tags of that resource, and must not be modified.
	ResourceTags []string
}

// PuppetLogs returns the log in order of time. It lists events among the messages, since tools that read Puppet's
// reports show only the log.
func (r *Report) PuppetLogs() []PuppetLog {
	tags := make(map[string][]string, len(r.Resources))
	for _, status := range r.Resources {
		tags[status.Ref().String()] = status.Tags
	}
	var lines []PuppetLog
	for _, entry := range r.Logs {
		lines = append(lines, PuppetLog{
			Time:         entry.Time,
			Level:        entry.Level,
			Message:      entry.Message,
			Source:       entry.Resource,
			ResourceTags: tags[entry.Resource],
		})
	}
	for _, status := range r.Resources {
		for _, event := range status.Events {
			lines = append(lines, status.puppetLog(event))
		}
	}
	if r.Error != "" {
		lines = append(lines, PuppetLog{Time: r.Started.Add(r.Duration), Level: resource.Err, Message: r.Error})
	}
	slices.SortStableFunc(lines, func(a, b PuppetLog) int { return a.Time.Compare(b.Time) })
	return lines
}

func (s *Status) puppetLog(event Event) PuppetLog {
	line := PuppetLog{
		Time:         s.Started.Add(s.Duration),
		Level:        cmp.Or(s.LogLevel, resource.Notice),
		Message:      event.Message,
		Source:       s.Ref().String(),
		ResourceTags: s.Tags,
	}
	if event.Status == EventFailure {
		line.Level = resource.Err
	}
	if event.Property != "" {
		line.Source += "/" + event.Property
	}
	return line
}

func (r *Report) writeLogs(y *yamlWriter) {
	lines := r.PuppetLogs()
	y.open("logs", len(lines), "[]")
	tagBytes := 0
	for _, line := range lines {
		y.text("- level", string(line.Level))
		y.text("  message", line.Message)
		y.text("  source", cmp.Or(line.Source, "Bunraku"))
		// Report processors such as tagmail choose lines by their tags, of which the level is one.
		var tags []string
		if tagBytes < maxLogTagBytes {
			tags = line.ResourceTags
		}
		for _, tag := range tags {
			tagBytes += len(tag) + bytesAroundTag
		}
		if !slices.Contains(tags, string(line.Level)) {
			tags = append([]string{string(line.Level)}, tags...)
		}
		y.list("  tags", tags)
		y.time("  time", line.Time)
	}
}

func (s *Status) writePuppet(y *yamlWriter) {
	ref := s.Ref().String()
	counts := s.counts()
	y.key(ref)
	y.text("    title", s.Title)
	y.text("    file", s.File)
	y.number("    line", s.Line)
	y.text("    resource", ref)
	y.text("    resource_type", s.Type)
	path := make([]string, 0, len(s.Containers)+1)
	for _, container := range s.Containers {
		// Puppet's reports name a class without the "Class[" and "]" around it.
		if class, isClass := strings.CutPrefix(container, "Class["); isClass && len(class) > 1 {
			container = strings.ToUpper(class[:1]) + class[1:len(class)-1]
		}
		path = append(path, container)
	}
	y.list("    containment_path", append(path, ref))
	y.seconds("    evaluation_time", s.Duration)
	y.list("    tags", s.Tags)
	y.time("    time", s.Started)
	y.flag("    failed", counts.Failed > 0)
	y.flag("    failed_to_restart", counts.FailedToRefresh > 0)
	y.flag("    changed", counts.Changed > 0)
	y.flag("    out_of_sync", counts.OutOfSync > 0)
	y.flag("    skipped", counts.Skipped > 0)
	y.flag("    corrective_change", counts.Corrective > 0)
	y.number("    change_count", counts.Changes)
	outOfSync := 0
	events := s.puppetEvents()
	y.open("    events", len(events), "[]")
	for _, event := range events {
		if event.Status != EventAudit {
			outOfSync++
		}
		y.text("    - property", event.Property)
		y.text("      name", event.puppetName())
		y.text("      status", string(event.Status))
		y.text("      message", event.Message)
		if event.Status == EventAudit {
			y.text("      historical_value", event.Previous)
			y.text("      previous_value", event.Desired)
		} else {
			y.text("      previous_value", event.Previous)
			y.text("      desired_value", event.Desired)
		}
		y.flag("      audited", event.Status == EventAudit)
		y.flag("      redacted", event.Redacted)
		y.flag("      corrective_change", event.Corrective)
		y.time("      time", s.Started.Add(s.Duration))
	}
	y.number("    out_of_sync_count", outOfSync)
}

// puppetEvents leaves out the failure of an unsuitable provider, which Puppet's report has only among its logs.
func (s *Status) puppetEvents() []Event {
	if s.Unsuitable {
		return nil
	}
	return s.Events
}

func (e *Event) puppetName() string {
	switch {
	case e.Property != "":
		return e.Property + "_changed"
	case e.Refresh && e.Status == EventSuccess:
		return "refresh"
	}
	return "resource_error"
}

type metricGroup struct {
	name   string
	values []metric
}

type metric struct{ name, value string }

func (r *Report) metrics() []metricGroup {
	count := func(name string, n int) metric { return metric{name: name, value: strconv.Itoa(n)} }
	spent := map[string]time.Duration{}
	events := map[EventStatus]int{}
	allEvents := 0
	for _, status := range r.Resources {
		spent[status.Type] += status.Duration
		for _, event := range status.puppetEvents() {
			allEvents++
			events[event.Status]++
		}
	}
	var times []metric
	for _, name := range slices.Sorted(maps.Keys(spent)) {
		times = append(times, metric{name: strings.ToLower(name), value: formatSeconds(spent[name])})
	}
	total := formatSeconds(r.Duration)
	times = append(times, metric{name: "catalog_application", value: total}, metric{name: "total", value: total})
	c := r.Counts()
	return []metricGroup{
		{"resources", []metric{
			count("changed", c.Changed), count("corrective_change", c.Corrective), count("failed", c.Failed),
			count("failed_to_restart", c.FailedToRefresh), count("out_of_sync", c.OutOfSync), count("restarted", c.Refreshed),
			count("scheduled", c.Total-c.Skipped), count("skipped", c.Skipped), count("total", c.Total),
		}},
		{"time", times},
		{"changes", []metric{count("total", c.Changes)}},
		{"events", []metric{
			count("audit", events[EventAudit]), count("failure", events[EventFailure]), count("noop", events[EventNoop]),
			count("success", events[EventSuccess]), count("total", allEvents),
		}},
	}
}

// label turns the name of a metric, such as out_of_sync, into its label, "Out of sync".
func label(name string) string {
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}
