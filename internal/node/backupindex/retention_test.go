package backupindex

import (
	"strings"
	"testing"
	"time"
)

func TestWhichRuleWins(t *testing.T) {
	const day, each = 24 * time.Hour, 1000 + entryCost
	// Each is a path and its content, a day after the one before.
	history, now := strings.Fields("a1 b2 b3 c3 b4"), time.Now()
	var entries []Entry
	for i, name := range history {
		entries = append(entries, Entry{Path: name[:1], SHA256: name[1:], Size: 1000, Time: now.Add(time.Duration(i-len(history)) * day)})
	}
	for name, c := range map[string]struct {
		limits       Retention
		pinned, kept string
	}{
		"no limits":                     {Retention{}, "", "a1 b2 b3 c3 b4"},
		"the latest outlives age":       {Retention{MaxAge: time.Hour}, "", "a1 c3 b4"},
		"age":                           {Retention{MaxAge: 3 * day}, "", "a1 b3 c3 b4"},
		"versions":                      {Retention{MaxVersions: 2}, "", "a1 b3 c3 b4"},
		"shared content counts once":    {Retention{MaxSize: 4*each + entryCost}, "", "a1 b2 b3 c3 b4"},
		"size takes earlier ones first": {Retention{MaxSize: 3 * each}, "", "a1 c3 b4"},
		"size takes the latest too":     {Retention{MaxSize: 2 * each}, "", "c3 b4"},
		"a pin beats all":               {Retention{time.Hour, 1, 1}, "2", "b2"},
	} {
		var kept []string
		for i, expired := range c.limits.Expired(entries, now, func(e Entry) bool { return e.SHA256 == c.pinned }) {
			if !expired {
				kept = append(kept, history[i])
			}
		}
		if got := strings.Join(kept, " "); got != c.kept {
			t.Errorf("%s: kept %s, not %s", name, got, c.kept)
		}
	}
}
