package schedule

import (
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestDue(t *testing.T) {
	saturday := time.Date(2024, time.June, 1, 1, 30, 0, 0, time.UTC)
	for _, c := range []struct {
		attributes string
		since      time.Duration
		want       bool
	}{
		{`{"range": "1 - 2"}`, 0, true},
		{`{"range": ["0:00 - 1:29:59", "2-4"]}`, 0, false},
		{`{"weekday": ["Sat", 2]}`, 0, true},
		{`{"weekday": "Saturday", "range": "22 - 4"}`, 0, false},
		{`{"weekday": "fri", "range": "22 - 4"}`, 0, true},
		{`{"period": "daily"}`, 23 * time.Hour, false},
		{`{"period": "daily", "repeat": "2"}`, 12 * time.Hour, true},
		{`{"period": "daily", "periodmatch": "number"}`, 2 * time.Hour, true},
		{`{"period": "monthly", "periodmatch": "number"}`, time.Hour, false},
		{`{"period": "weekly", "periodmatch": "number"}`, 6 * day, false},
		{`{"period": "weekly", "periodmatch": "number"}`, 6*day + 2*time.Hour, true},
		{`{"period": "never"}`, 1000 * day, false},
	} {
		parameters := value.NewHash(0)
		if err := parameters.UnmarshalJSON([]byte(c.attributes)); err != nil {
			t.Fatal(err)
		}
		s, err := Parse(parameters)
		if err != nil || s.Due(saturday.Add(-c.since), saturday) != c.want {
			t.Errorf("%s after %v: want %v (%v)", c.attributes, c.since, c.want, err)
		}
	}
}
