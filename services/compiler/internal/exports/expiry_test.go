package exports

import (
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestAnOutageIsNoSilence(t *testing.T) {
	b := bustest.Start(t)
	s, err := Open(b.Ctx, b.Service("compiler"), nil, Config{NoRuns: true})
	bustest.Check(t, err)
	exporter := record{Exports: packet{Count: 1}, Seen: s.now()}
	for uptime, want := range map[time.Duration]bool{DefaultExpiry / 2: false, 2 * DefaultExpiry: true} {
		_, err = s.clocks.Put(b.Ctx, clockKey, clock{Uptime: uptime, Ticked: time.Now().Add(-10 * DefaultExpiry)})
		bustest.Check(t, err)
		bustest.Check(t, s.tick(b.Ctx))
		if s.isSilent(exporter) != want {
			t.Errorf("after %s at work and a long outage, silent is %t", uptime, !want)
		}
	}
}
