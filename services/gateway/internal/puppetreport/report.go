// Package puppetreport reads the report of a Puppet agent. It decodes JSON into fixed
// structs, so a report cannot choose which types of object are created.
package puppetreport

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	// newestFormat is the report_format of Puppet 7 and 8.
	newestFormat = 12
	// maxCommas is a cheap bound on the number of items in a report, each of which takes far more memory once it is decoded.
	maxCommas = 3_000_000
	// longestRun is a year in seconds. Longer times are cut to it, so that they cannot overflow a [time.Duration].
	longestRun = 365 * 24 * 60 * 60
)

// Report is a run as package apply would have reported it. Its TransactionUUID is always a UUID.
type Report struct {
	apply.Report
	Cached        bool
	PuppetVersion string
}

type reportJSON struct {
	Host        string    `json:"host"`
	Time        time.Time `json:"time"`
	Transaction string    `json:"transaction_uuid"`
	Format      int       `json:"report_format"`
	Version     string    `json:"puppet_version"`
	Status      string    `json:"status"`
	Completed   bool      `json:"transaction_completed"`
	Noop        bool      `json:"noop"`
	Environment string    `json:"environment"`
	Cached      string    `json:"cached_catalog_status"`
	Logs        []logJSON `json:"logs"`
	Statuses    statuses  `json:"resource_statuses"`
	// CatalogVersion is a number, unless the environment has a config_version.
	CatalogVersion json.RawMessage `json:"configuration_version"`
	CatalogUUID    string          `json:"catalog_uuid"`
	Metrics        struct {
		Time      metricsJSON `json:"time"`
		Resources metricsJSON `json:"resources"`
	} `json:"metrics"`
}

type logJSON struct {
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Source  string    `json:"source"`
	Time    time.Time `json:"time"`
}

// level returns the line's level. Puppet's levels above err, such as crit, count as err.
func (l logJSON) level() resource.Level {
	switch level := resource.Level(l.Level); level {
	case resource.Debug, resource.Info, resource.Notice, resource.Warning:
		return level
	default:
		return resource.Err
	}
}

// Parse reads a report.
func Parse(body []byte) (*Report, error) {
	if bytes.Count(body, []byte(",")) > maxCommas {
		return nil, fmt.Errorf("it has more than %d items", maxCommas)
	}
	var sent reportJSON
	if err := json.Unmarshal(body, &sent); err != nil {
		return nil, err
	}
	switch {
	case sent.Format > newestFormat:
		return nil, fmt.Errorf("it has format %d, and this release reads up to format %d", sent.Format, newestFormat)
	case sent.Time.IsZero():
		return nil, errors.New("it has no time")
	case !slices.Contains([]string{"unchanged", "changed", "failed"}, sent.Status):
		return nil, fmt.Errorf("%.40q is not the status of a run", sent.Status)
	}
	usedCachedCatalog := sent.Cached != "" && sent.Cached != "not_used"
	r := &Report{PuppetVersion: sent.Version, Cached: usedCachedCatalog, Report: apply.Report{
		Node:            sent.Host,
		Environment:     bus.ClipTo(sent.Environment, 255),
		Noop:            sent.Noop,
		Started:         sent.Time,
		TransactionUUID: bus.StableID(sent.Host, sent.Time.Format(time.RFC3339Nano)),
	}}
	r.CatalogVersion = text(sent.CatalogVersion)
	r.CatalogUUID = sent.CatalogUUID
	// The agent's own ID replaces the one that was derived above, if it is valid.
	if id, err := uuid.Parse(sent.Transaction); err == nil {
		r.TransactionUUID = id.String()
	}
	seconds, _ := sent.Metrics.Time.find("total")
	r.Duration = duration(seconds)
	// A line of the log names its resource by its containment path, such as /Stage[main]/Main/File[/etc/motd].
	bySource := map[string]*apply.Status{}
	for _, one := range sent.Statuses {
		if !one.builtIn() {
			status := one.translate()
			r.Resources = append(r.Resources, status)
			bySource["/"+strings.Join(one.Path, "/")] = status
		}
	}
	r.Unlisted = sent.countUnlisted(len(r.Resources))
	for _, line := range sent.Logs {
		r.addLog(line, bySource)
	}
	r.Error = r.problem(sent)
	return r, nil
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 0), longestRun) * float64(time.Second))
}

// addLog adds a line to the report's log, unless it repeats an event's message. A diff goes into its event instead.
func (r *Report) addLog(line logJSON, bySource map[string]*apply.Status) {
	entry := apply.LogEntry{Time: line.Time, Level: line.level(), Message: line.Message}
	status := bySource[line.Source]
	property := ""
	// The source may have the name of a property after the resource.
	if last := strings.LastIndexByte(line.Source, '/'); status == nil && last > 0 {
		status = bySource[line.Source[:last]]
		property = line.Source[last+1:]
	}
	if status != nil {
		entry.Resource = status.Ref().String()
		// Only the first events are searched. No real resource has more, and a forged report must not cost quadratic time.
		for i := range min(len(status.Events), 64) {
			e := &status.Events[i]
			if e.Message != "" && strings.HasPrefix(line.Message, e.Message) {
				return
			}
			if e.Property == property && strings.HasPrefix(line.Message, "\n--- ") {
				e.Diff = line.Message[1:]
				return
			}
		}
	}
	r.Logs = append(r.Logs, entry)
}
