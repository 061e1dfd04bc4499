package graph

import (
	"fmt"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
)

func TestContainmentAndRelationships(t *testing.T) {
	var c catalog.Catalog
	err := c.UnmarshalJSON([]byte(`{"name": "web", "resources": [
		{"type": "Stage", "title": "main"},
		{"type": "Class", "title": "Outer"},
		{"type": "Class", "title": "Inner"},
		{"type": "File", "title": "config", "parameters": {"path": "/etc/app/", "require": ["Package[app]", "Package[absent]"]}},
		{"type": "Package", "title": "app-1.2", "parameters": {"alias": "app"}},
		{"type": "Service", "title": "app", "parameters": {"subscribe": "File[/etc/app]", "before": "Class[Inner]"}}
	], "edges": [
		{"source": "Stage[main]", "target": "Class[Outer]"},
		{"source": "Stage[main]", "target": "Class[Inner]"},
		{"source": "Class[Outer]", "target": "Class[Inner]"},
		{"source": "Class[Inner]", "target": "Class[Outer]"},
		{"source": "Class[Inner]", "target": "File[config]"}
	]}`))
	if err != nil {
		t.Fatal(err)
	}
	g := Of(&c)
	var parents []int
	for _, v := range g.Vertices {
		parents = append(parents, v.Parent)
	}
	if got, want := fmt.Sprint(parents, g.Edges), "[-1 0 1 2 -1 -1] [{4 3 false} {5 2 false} {3 5 true}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
