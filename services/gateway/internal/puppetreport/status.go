package puppetreport

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/apply"
)

const maxResources = 200_000

type statusJSON struct {
	Type            string      `json:"resource_type"`
	Title           string      `json:"title"`
	File            string      `json:"file"`
	Line            int         `json:"line"`
	Path            []string    `json:"containment_path"`
	Tags            []string    `json:"tags"`
	Time            time.Time   `json:"time"`
	Seconds         float64     `json:"evaluation_time"`
	Failed          bool        `json:"failed"`
	FailedToRestart bool        `json:"failed_to_restart"`
	Skipped         bool        `json:"skipped"`
	Events          []eventJSON `json:"events"`
}

type eventJSON struct {
	Name       string          `json:"name"`
	Property   string          `json:"property"`
	Status     string          `json:"status"`
	Previous   json.RawMessage `json:"previous_value"`
	Desired    json.RawMessage `json:"desired_value"`
	Message    string          `json:"message"`
	Redacted   bool            `json:"redacted"`
	Corrective bool            `json:"corrective_change"`
}

// statuses are in the order of the run, which a map would lose.
type statuses []statusJSON

func (all *statuses) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return errors.New("resource_statuses is not an object")
	}
	for decoder.More() {
		var one statusJSON
		name, err := decoder.Token()
		if err == nil {
			err = decoder.Decode(&one)
		}
		if err == nil {
			err = one.check()
		}
		if err != nil {
			return fmt.Errorf("the resource %.200q: %w", name, err)
		}
		*all = append(*all, one)
		if len(*all) > maxResources {
			return fmt.Errorf("it has more than %d resources", maxResources)
		}
	}
	return nil
}

func (s statusJSON) check() error {
	if s.Type == "" {
		return errors.New("it has no type")
	}
	for _, e := range s.Events {
		switch apply.EventStatus(e.Status) {
		case apply.EventSuccess, apply.EventFailure, apply.EventNoop, apply.EventAudit:
		default:
			return fmt.Errorf("%.40q is not the status of an event", e.Status)
		}
	}
	return nil
}

// builtIn reports whether the resource is one that an agent adds to every catalog.
func (s statusJSON) builtIn() bool {
	hasBuiltInType := s.Type == "Schedule" || s.Type == "Filebucket"
	isFromManifest := len(s.Path) > 1 || s.File != ""
	return hasBuiltInType && !isFromManifest && len(s.Events) == 0
}

func (s statusJSON) translate() *apply.Status {
	status := &apply.Status{
		Type:     s.Type,
		Title:    s.Title,
		File:     s.File,
		Line:     s.Line,
		Tags:     s.Tags,
		Started:  s.Time,
		Duration: duration(s.Seconds),
	}
	// The path ends with the resource itself, and has a class by its bare name.
	containers := s.Path[:max(len(s.Path)-1, 0)]
	for _, container := range containers {
		if !strings.Contains(container, "[") {
			container = "Class[" + container + "]"
		}
		status.Containers = append(status.Containers, container)
	}
	if s.Skipped {
		status.Skipped = "the Puppet agent skipped it"
	}
	for _, e := range s.Events {
		event := apply.Event{
			Property:   e.Property,
			Status:     apply.EventStatus(e.Status),
			Previous:   text(e.Previous),
			Desired:    text(e.Desired),
			Message:    e.Message,
			Redacted:   e.Redacted,
			Corrective: e.Corrective,
		}
		isFailedRestart := s.FailedToRestart && event.Status == apply.EventFailure
		isRefresh := e.Name == "refresh" || e.Name == "restart" || isFailedRestart
		event.Refresh = e.Property == "" && isRefresh
		if e.Redacted {
			event.Previous, event.Desired = "[redacted]", "[redacted]"
		}
		status.Events = append(status.Events, event)
	}
	// A status takes its outcome from its events, so a failure that has no event is given one.
	if (s.Failed || s.FailedToRestart) && status.Outcome() != apply.Failed {
		failure := apply.Event{Refresh: s.FailedToRestart, Status: apply.EventFailure, Message: "it failed; see the run's log"}
		status.Events = append(status.Events, failure)
	}
	return status
}

// text returns the content of a JSON string, "" for null, and the JSON itself for any other value.
func text(raw json.RawMessage) string {
	var s string
	if json.Unmarshal(raw, &s) != nil {
		return string(raw)
	}
	return s
}
