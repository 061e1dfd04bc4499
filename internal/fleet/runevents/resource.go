package runevents

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

const (
	// maxData leaves room in an event for its envelope.
	maxData = store.MaxEventSize * 3 / 4
	// maxName is the longest type or title that an event gives whole.
	maxName = 1 << 10
)

// translate converts a resource's result into the payload of its event. It leaves out diffs that must stay on the node.
func translate(status *apply.Status) events.Resource {
	r := events.Resource{
		Type:          status.Type,
		Title:         status.Title,
		File:          status.File,
		Line:          status.Line,
		Containers:    status.Containers,
		Outcome:       events.Outcome(status.Outcome()),
		Refreshed:     status.RefreshPending,
		Seconds:       status.Duration.Seconds(),
		SkippedByTags: status.ByTags,
	}
	var messages []string
	if status.Skipped != "" {
		messages = append(messages, status.Skipped)
	}
	heldBack := false
	for _, e := range status.Events {
		if e.Status == apply.EventNoop && !e.Refresh {
			heldBack = true
		}
		if e.Refresh && e.Status != apply.EventFailure {
			r.Refreshed = true
		}
		if e.Property == "" {
			messages = append(messages, e.Message)
			continue
		}
		if e.PrivateDiff {
			e.Diff = ""
		}
		r.Changes = append(r.Changes, events.Change{
			Property:   e.Property,
			Status:     events.ChangeStatus(e.Status),
			From:       e.Previous,
			To:         e.Desired,
			Message:    e.Message,
			Diff:       e.Diff,
			Corrective: e.Corrective,
		})
	}
	r.Message = strings.Join(messages, "\n")
	if status.Outcome() == apply.Pending {
		r.Noop = true
		r.Outcome = events.OutcomeRefreshed
		if heldBack {
			r.Outcome = events.OutcomeChanged
		}
	}
	return r
}

// truncate cuts each text of a resource to at most limit bytes, and each list to at most limit items.
func truncate(r events.Resource, limit int) events.Resource {
	ref := clipRef(catalog.Ref{Type: r.Type, Title: r.Title})
	r.Type = ref.Type
	r.Title = ref.Title
	r.Truncated = true
	r.Containers = slices.Clone(r.Containers[:min(len(r.Containers), limit)])
	r.Changes = slices.Clone(r.Changes[:min(len(r.Changes), limit)])
	r.Tags = slices.Clone(r.Tags[:min(len(r.Tags), limit)])
	texts := []*string{&r.File, &r.Message}
	for i := range r.Tags {
		texts = append(texts, &r.Tags[i])
	}
	for i := range r.Containers {
		texts = append(texts, &r.Containers[i])
	}
	for i := range r.Changes {
		c := &r.Changes[i]
		texts = append(texts, &c.From, &c.To, &c.Message, &c.Diff)
	}
	for _, text := range texts {
		*text = bus.ClipTo(*text, limit)
	}
	return r
}

func clipRef(ref catalog.Ref) catalog.Ref {
	return catalog.Ref{Type: bus.ClipTo(ref.Type, maxName), Title: bus.ClipTo(ref.Title, maxName)}
}
