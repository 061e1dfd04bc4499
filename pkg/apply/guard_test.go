//go:build unix

package apply_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// bomb is a provider and its instance. It panics in the step that it names.
type bomb string

func (b bomb) step(name string) error {
	if string(b) == name {
		panic("boom in " + name)
	}
	return nil
}

func (b bomb) Declare(context.Context, *catalog.Resource) (resource.Instance, error) {
	return b, b.step("Declare")
}

func (b bomb) Read(context.Context) ([]resource.Property, error) {
	inSync := func(_, _ value.Value) bool { return b.step("InSync") != nil }
	return []resource.Property{{Name: "value", Current: value.String("1"), Desired: value.String("2"), InSync: inSync, NeedsRefresh: true}}, b.step("Read")
}

func (b bomb) Relationships() []resource.Relationship {
	_ = b.step("Relationships")
	return nil
}

func (b bomb) Generate(context.Context) ([]resource.Generated, error) { return nil, b.step("Generate") }
func (b bomb) Expand(context.Context) ([]resource.Generated, error)   { return nil, b.step("Expand") }
func (b bomb) Prefetch(context.Context) error                         { return b.step("Prefetch") }
func (b bomb) Suitable(context.Context) error                         { return b.step("Suitable") }
func (b bomb) Change(context.Context, resource.Property) error        { return b.step("Change") }
func (b bomb) Flush(context.Context) error                            { return b.step("Flush") }
func (b bomb) Refresh(context.Context) error                          { return b.step("Refresh") }

func TestAProvidersPanicFailsOnlyItsResource(t *testing.T) {
	for step := range strings.FieldsSeq("Declare Generate Relationships Suitable Expand Prefetch Read InSync Change Flush Refresh") {
		t.Run(step, func(t *testing.T) {
			declare := func(typeName, title string) *catalog.Resource {
				return &catalog.Resource{Ref: catalog.NewRef(typeName, title), Kind: catalog.KindNative, Parameters: value.NewHash(1)}
			}
			c := &catalog.Catalog{Resources: []*catalog.Resource{declare("bomb", "a"), declare("notify", "after"), declare("notify", "beside")}}
			c.Resources[1].Parameters.Put("require", value.String("Bomb[a]"))
			report, err := apply.Run(t.Context(), c, apply.Options{Types: append(providers.Types(), resource.Type{
				Schema:      &resource.Schema{Name: "bomb", Attributes: []resource.Attribute{{Name: "name", Namevar: true}}},
				NewProvider: func(*resource.Host) resource.Provider { return bomb(step) },
			})})
			if err != nil {
				t.Fatal(err)
			}
			got := map[string]string{}
			for _, status := range report.Resources {
				got[status.Title] = string(status.Outcome())
				if status.Title == "a" && !slices.ContainsFunc(status.Events, func(e apply.Event) bool { return strings.Contains(e.Message, "boom in "+step) }) {
					t.Errorf("its events are %+v", status.Events)
				}
			}
			if got["a"] != "failed" || got["after"] != "skipped" || got["beside"] != "changed" {
				t.Errorf("the outcomes are %v", got)
			}
		})
	}
}
