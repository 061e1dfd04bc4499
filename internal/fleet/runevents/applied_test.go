package runevents

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/events"
)

func TestLogLinesHaveTheTagsOfTheirResource(t *testing.T) {
	stored := events.Report{
		TagSets: [][]string{{"exec", "db"}},
		Resources: []events.Resource{
			{Type: "Exec", Title: "a[1]/b", Outcome: events.OutcomeUnchanged, TagSet: 1},
			{Type: "File", Title: "/a", Outcome: events.OutcomeChanged, Tags: []string{"file", "notice"},
				Changes: []events.Change{{Property: "mode", Status: events.ChangeSuccess}}},
			{Type: "User", Title: "app", Outcome: events.OutcomeFailed, Tags: []string{"user", "web"}},
		},
		Logs: []events.ResourceOutput{{Level: "warning", Type: "Exec", Title: "a[1]/b"}, {Level: "info"}},
	}
	var read struct {
		Logs []struct {
			Source string
			Tags   []string
		}
	}
	// The first line names a Ruby class.
	_, body, _ := strings.Cut(string(Applied(stored).PuppetReport()), "\n")
	if err := yaml.Unmarshal([]byte(body), &read); err != nil {
		t.Fatal(err)
	}
	const want = "[{Exec[a[1]/b] [warning exec db]} {Bunraku [info]} {File[/a]/mode [file notice]} {User[app] [err user web]}]"
	if got := fmt.Sprint(read.Logs); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTagsOnLogLinesCannotMultiplyAReport(t *testing.T) {
	stored := events.Report{Resources: []events.Resource{{Type: "Exec", Title: "a", Tags: []string{strings.Repeat("t", 1<<20)}}}}
	for range 200 {
		stored.Logs = append(stored.Logs, events.ResourceOutput{Level: "notice", Type: "Exec", Title: "a"})
	}
	if size := len(Applied(stored).PuppetReport()); size > 40<<20 {
		t.Errorf("a report of 1 MiB became %d MiB", size>>20)
	}
}
