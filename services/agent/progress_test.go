//go:build unix

package agent_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

func (s *server) absentFiles(count int) (resources []*catalog.Resource) {
	for i := range count {
		resources = append(resources, s.file(fmt.Sprint("absent", i), "ensure", "absent"))
	}
	return resources
}

func (s *server) hasWatchers(watchers api.Watchers) {
	service := s.Service("ca")
	answer(s, service, api.FindWatchers, func(rpc.Empty) api.Watchers { return watchers })
	bustest.Check(s.t, service.Ready())
}

func TestUnchangedResourcesGoInBatchesUnlessAWatcherCannotReadThem(t *testing.T) {
	for name, c := range map[string]struct {
		setUp     func(*server)
		isBatched bool
	}{
		"nobody watches": {func(s *server) { s.hasWatchers(api.Watchers{}) }, true},
		"a stock client": {func(s *server) { s.hasWatchers(api.Watchers{Any: true, Unbatched: true}) }, false},
		"no ca":          {func(*server) {}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			c.setUp(s)
			s.serve(s.absentFiles(50)...)
			raw, err := s.cfg.Conn.SubscribeSync(events.ProgressSubject("web"))
			bustest.Check(t, err)
			s.once()
			var types []events.Type
			var sequence uint64
			for !slices.Contains(types, events.TypeRunFinished) {
				msg, err := raw.NextMsgWithContext(s.Ctx)
				bustest.Check(t, err)
				sent, err := events.Decode(msg.Data)
				bustest.Check(t, err)
				types = append(types, sent.Type)
				held, err := sent.Unbatch()
				bustest.Check(t, err)
				for _, e := range held {
					sequence++
					if e.Sequence != sequence {
						t.Fatalf("event %d has the number %d", sequence, e.Sequence)
					}
				}
			}
			if sequence < 52 || slices.Contains(types, events.TypeResourceBatched) != c.isBatched {
				t.Errorf("%d events came as %v", sequence, types)
			}
		})
	}
}

func TestTheReportIsSentWholeOnlyIfTheServerNeedsThat(t *testing.T) {
	s := startServer(t)
	service := s.Service("reporter")
	shortReports := make(chan events.Report, 2)
	answer(s, service, api.IngestShortReport, func(short events.Report) api.ShortReportReply {
		shortReports <- short
		return api.ShortReportReply{NeedsWhole: len(shortReports) == 1}
	})
	bustest.Check(t, service.Ready())
	s.serve(s.absentFiles(50)...)
	s.once()
	s.once()
	if len(s.reports) != 1 || len(shortReports) != 2 {
		t.Fatalf("%d whole and %d short reports were sent", len(s.reports), len(shortReports))
	}
	whole := <-s.reports
	first := <-shortReports
	second := <-shortReports
	if len(whole.Resources) != 50 || len(first.Resources) != 0 || first.ResourceList.Content != second.ResourceList.Content {
		t.Errorf("%d resources, and then %+v and %+v", len(whole.Resources), first, second)
	}
}
