package terminal

import (
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

func TestALocalRunIsPrintedByLevel(t *testing.T) {
	var out, errs strings.Builder
	printer := Printer{Out: Detect(&out), Err: Detect(&errs)}
	observer := printer.Observer()
	statuses := []*apply.Status{
		{Type: "File", Title: "/quiet"},
		{Type: "File", Title: "/a\x1b[2J", Events: []apply.Event{
			{Property: "content", Status: apply.EventSuccess, Corrective: true, Message: "replaced", Diff: "-old\n+new\n", PrivateDiff: true},
		}},
		{Type: "Exec", Title: "x", File: "site.pp", Line: 3, Events: []apply.Event{{Status: apply.EventFailure, Message: "exit 1\nno such user"}}},
	}
	observer.Drifted(apply.Drift{Policy: apply.DriftReport, Files: []apply.EditedFile{{Path: "/a", BackedUp: true}, {Path: "/b", Deleted: true}}})
	observer.Logged(apply.LogEntry{Level: resource.Info, Message: "only with --verbose"})
	for _, status := range statuses {
		observer.Finished(status)
	}
	printer.Summarise(&apply.Report{Duration: time.Second, Resources: statuses})

	wantOut := `corrected File[/a\x1b[2J] content: replaced
        | -old
        | +new
Finished in 1s: 1 failed, 1 changed, 1 unchanged
`
	wantErrs := `drift     2 files changed by hand; the policy is report
        | /a (the edit is in the bucket)
        | /b (deleted)
failed    Exec[x] (site.pp:3)
        | exit 1
        | no such user
`
	if out.String() != wantOut || errs.String() != wantErrs {
		t.Errorf("got:\n%s%swant:\n%s%s", &out, &errs, wantOut, wantErrs)
	}
}
