package gateway

import (
	"cmp"
	"mime"
	"net/http"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/services/gateway/internal/puppetreport"
)

const (
	maxReport     = 64 << 20
	eventsPerCall = 64
)

// latestRuns holds the latest runs of a node, which Bunraku's own agent would remember for itself.
type latestRuns struct {
	// Open is the run that has had a catalog, and has yet to report.
	Open     string      `json:"open,omitempty"`
	Version  string      `json:"version,omitempty"`
	Last     api.LastRun `json:"last,omitzero"`
	LastNoop api.LastRun `json:"last_noop,omitzero"`
}

// noteRun updates a node's latest runs, and sends the dispatcher a heartbeat for it. A failure is only logged.
func (s *Service) noteRun(r *request, version string, edit func(*latestRuns)) {
	latest, err := s.runs.Update(r.ctx, r.nodeKey(), func(latest *latestRuns, _ bool) (bool, error) {
		latest.Version = bus.ClipTo(cmp.Or(version, latest.Version), 32)
		edit(latest)
		return true, nil
	})
	if err == nil {
		_, err = api.Heartbeat.Call(r.ctx, r.caller, api.Presence{
			Once:        true,
			Running:     latest.Open != "",
			Version:     api.PuppetAgent + cmp.Or(latest.Version, "agent"),
			LastRun:     latest.Last,
			LastNoopRun: latest.LastNoop,
		})
	}
	if err != nil {
		s.cfg.Log.Warn().Err(err).Str("node", r.node).Msg("could not tell the dispatcher of a run")
	}
}

func (s *Service) putReport(r *request) error {
	if format, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); format != typeJSON {
		return fail(http.StatusUnsupportedMediaType, "reports are read only as JSON, not %.40q: leave preferred_serialization_format at json", format)
	}
	body, err := s.readBody(r, maxReport)
	if err != nil {
		return err
	}
	sent, err := puppetreport.Parse(body)
	if err != nil {
		return fail(http.StatusBadRequest, "the report cannot be read: %v", err)
	}
	if err := r.checkName("report", sent.Node); err != nil {
		return err
	}
	// The reporter drops a repeated report, but recognises repeated events for only two minutes. So the gateway remembers the runs
	// that it has passed on.
	key := rpc.Token(r.node + " " + sent.TransactionUUID)
	_, revision, err := s.reported.Get(r.ctx, key)
	isNew := revision == 0
	if err == nil && isNew {
		if err = s.ingest(r, sent); err == nil {
			err = s.reported.Create(r.ctx, key, rpc.Empty{})
		}
	}
	if err != nil {
		return err
	}
	// In Puppet's API, the reply lists the report processors that have handled the report.
	return r.replyJSON([]string{"bunraku"})
}

// ingest passes a report on as Bunraku's agent would have sent the run: as progress, as recorded events and as a report.
func (s *Service) ingest(r *request, sent *puppetreport.Report) error {
	s.maskDecrypted(r.node, &sent.Report)
	var recorded []events.Event
	// The batcher needs no flush, since the run's last event makes it send whatever it still holds.
	progress := s.progress.NewBatcher(s.cfg.Conn, r.node)
	report := runevents.Replay(&sent.Report, sent.Cached, func(e events.Event) {
		progress.Add(e)
		if e.Type.Recorded() {
			recorded = append(recorded, e)
		}
	})
	for batch := range slices.Chunk(recorded, eventsPerCall) {
		// A refused event must not keep the report from being stored, since the report lists every resource.
		if _, err := api.IngestEvents.Call(r.ctx, r.caller, batch); err != nil && !rpc.IsRefusal(err) {
			return err
		}
	}
	if _, err := api.IngestReport.Call(r.ctx, r.caller, report); err != nil {
		return err
	}
	s.noteRun(r, sent.PuppetVersion, func(latest *latestRuns) {
		last := &latest.Last
		if report.Noop {
			last = &latest.LastNoop
		}
		*last = api.LastRunOf(report)
		latest.Open = ""
	})
	return nil
}
