package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

// manyRules has so many rules of one kind, named r0, r1 and so on.
func manyRules(n int, when kind) string {
	text := "rules:\n"
	for i := range n {
		text += fmt.Sprintf("- {name: r%d, when: %s}\n", i, when)
	}
	return text
}

// JSON makes each "&" six times as long.
func TestLongTitlesDoNotFillANodesRow(t *testing.T) {
	w := newWorld(t, manyRules(10, resourceFailed))
	w.start()
	script := "web failed:A[a]"
	for i := range maxResources {
		script += fmt.Sprintf(" failed:A[%d%s]", i, strings.Repeat("&", maxRef))
	}
	w.play(script + "; db failed:A[a]; web ok")
	w.want("r9", "+web: A[a] and 100 more failed", "+db: A[a] failed", "-web: no such resource fails any more")
}

func TestResourcesThatStartAlikeAreToldApart(t *testing.T) {
	w := newWorld(t, "rules: [{name: it, when: corrected-repeatedly, runs: 2}]")
	w.start()
	w.play(fmt.Sprintf("web corrected:Exec[%[1]s1]; web corrected:Exec[%[1]s2]", strings.Repeat("a", maxRef)))
	w.want("it")
}

func TestANodeWhoseRowIsFullHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, manyRules(40, runFailed))
	w.start()
	report := events.Report{Node: "web", Environment: "production"}
	report.Status, report.Error = events.StatusFailed, &events.Problem{Message: strings.Repeat("&", 4000)}
	w.record(events.TypeReportStored, "web", "", report)
	w.play("db failed:A[a]")
	w.want("r39", "+web: "+strings.Repeat("&", maxMessage)+"…", "+db: A[a] failed")

	w = newWorld(t, manyRules(200, runFailed)+"- {name: it, when: resource-failed, nodes: db}")
	w.start()
	w.record(events.TypeReportStored, "web", "", report)
	w.play("db failed:A[a]")
	w.want("it", "+db: A[a] failed")
	if !strings.Contains(w.Logged(), "too many to store") {
		t.Error("the row was not full")
	}
}
