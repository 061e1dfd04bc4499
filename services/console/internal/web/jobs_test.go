package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

func TestAPlanTooLongToListLeavesOutNamesThatItDidNotCount(t *testing.T) {
	var p plan
	for i := range 10_000 {
		p.all = append(p.all, fmt.Sprintf("web%05d.%s", i, strings.Repeat("x", 60)))
	}
	got := p.narrow(events.RunRequest{Nodes: []string{"web*", "mistyped", p.all[7]}})
	if want := []string{"web*", p.all[7]}; !slices.Equal(got.Nodes, want) {
		t.Errorf("the job's target is %.200q, want %q", got.Nodes, want)
	}
}
