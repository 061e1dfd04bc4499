package terminal

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain, größe 日本\t\"x\"": "plain, größe 日本\t\"x\"",
		"\x1b[2J\r\n\a":          `\x1b[2J\r\n\a`,
		"\u009b31m \x9b":         `\u009b31m \x9b`,
		"a\u202eb\u2028":         `a\u202eb\u2028`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func show(t *testing.T, v *View, node string, typ events.Type, payload any) {
	t.Helper()
	e, err := events.New(typ, "/test", payload)
	if err != nil {
		t.Fatal(err)
	}
	e.Node, e.RunID, e.Time = node, "run", time.Date(2026, 1, 2, 3, 4, 5, 0, v.zone)
	if err := v.Show(e); err != nil {
		t.Fatal(err)
	}
}

func showResource(t *testing.T, v *View, node string, r events.Resource) {
	t.Helper()
	show(t, v, node, r.Outcome.EventType(), r)
}

func TestRoomForLongerNames(t *testing.T) {
	var out strings.Builder
	v := NewView(Detect(&out))
	v.MakeRoom([]string{"node1", "node10"})
	show(t, v, "node1", events.TypeRunRequested, events.RunRequest{})
	if want := "03:04:05 node1   requested     a run\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestPlainLines(t *testing.T) {
	var out strings.Builder
	v := NewView(Detect(&out))
	show(t, v, "web", events.TypeRunStarted, events.RunStarted{Environment: "production", Total: 4})
	showResource(t, v, "web", events.Resource{Type: "File", Title: "/quiet", Outcome: events.OutcomeUnchanged})
	showResource(t, v, "web", events.Resource{
		Type: "File", Title: "/a\x1b[2J", Outcome: events.OutcomeChanged, Noop: true,
		Changes: []events.Change{{Property: "mode", Message: "0600 to 0644"}},
	})
	showResource(t, v, "web", events.Resource{
		Type: "Exec", Title: "x", File: "site.pp", Line: 3, Outcome: events.OutcomeFailed, Message: "exit 1\nno such user",
	})
	show(t, v, "web", "bunraku.future.thing.v1", 1)
	show(t, v, "web", events.TypeRunFinished, events.RunFinished{
		Status: events.StatusFailed, Seconds: 1.5, Counts: events.Counts{Total: 3, Unchanged: 1, Changed: 1, Failed: 1},
	})
	want := `03:04:05 web  started       4 resources from production
03:04:05 web  would change  File[/a\x1b[2J]
03:04:05 web                  mode: 0600 to 0644
03:04:05 web  failed        Exec[x] (site.pp:3)
03:04:05 web                  exit 1
03:04:05 web                  no such user
03:04:05 web  run failed    3 resources in 1.5s: 1 changed, 1 failed
`
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
}

// replay returns what a terminal would hold after the view's output.
func replay(output string) string {
	output = strings.NewReplacer(wrapOff, "", wrapOn, "").Replace(output)
	erase := regexp.MustCompile(`\r\x1b\[(\d+)A\x1b\[J`)
	for at := erase.FindStringSubmatchIndex(output); at != nil; at = erase.FindStringSubmatchIndex(output) {
		rows, _ := strconv.Atoi(output[at[2]:at[3]])
		lines := strings.SplitAfter(output[:at[0]], "\n")
		output = strings.Join(lines[:len(lines)-1-rows], "") + output[at[1]:]
	}
	return output
}

func TestBarsStayBelowTheLinesAndFitTheScreen(t *testing.T) {
	var out strings.Builder
	v := NewView(Screen{Out: &out, Size: func() (int, int) { return 50, 6 }})
	show(t, v, "n1", events.TypeRunStarted, events.RunStarted{Environment: "e", Total: 2})
	showResource(t, v, "n1", events.Resource{Type: "File", Title: "/a", Outcome: events.OutcomeChanged})
	v.mu.Lock()
	v.paint()
	v.mu.Unlock()
	show(t, v, "n1", events.TypeResourceStarted, events.ResourceStarted{Type: "Exec", Title: "a long migration"})
	showResource(t, v, "n4", events.Resource{Type: "File", Title: "/joined-late", Outcome: events.OutcomeUnchanged})
	show(t, v, "n2", events.TypeRunRequested, events.RunRequest{})
	show(t, v, "n3", events.TypeRunRequested, events.RunRequest{})
	if err := v.Close(); err != nil {
		t.Fatal(err)
	}
	want := `03:04:05 n1  started       2 resources from e
03:04:05 n1  changed       File[/a]
03:04:05 n1  applying      Exec[a long migration]
03:04:05 n2  requested     a run
03:04:05 n3  requested     a run

▸ n1 ██████░░░░░░     1/2  1 changed  Exec[a long…
▸ n4 ░░░░░░░░░░░░     1/?  no changes
and 2 more nodes
`
	if got := replay(out.String()); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
