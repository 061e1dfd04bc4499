package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// extendedOptions are those of the program "extended" in testdata/extended.txtar.
func extendedOptions() Options {
	shout := func(_ context.Context, call lang.Call) (value.Value, error) {
		return value.String(strings.ToUpper(call.Arg(0).String())), nil
	}
	schema := &resource.Schema{Name: "lamp", Attributes: []resource.Attribute{{Name: "name", Namevar: true}, {Name: "colour", Property: true}}}
	return Options{
		Types:     []resource.Type{{Schema: schema, NewProvider: func(*resource.Host) resource.Provider { return lamp{} }}},
		Functions: []lang.Function{{Name: "acme::shout", Signature: "String $text", Run: shout}},
	}
}

// lamp is a provider whose resources are always found dark, and which changes nothing on the host.
type lamp struct{ colour string }

func (lamp) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	given := attributes.Read(r.Parameters)
	colour := given.Text("colour", "dark")
	return lamp{colour}, given.Err()
}

func (l lamp) Read(context.Context) ([]resource.Property, error) {
	return []resource.Property{{Name: "colour", Current: value.String("dark"), Desired: value.String(l.colour)}}, nil
}

func (lamp) Change(context.Context, resource.Property) error { return nil }

func TestMalformedOptionsAreRefused(t *testing.T) {
	lamps := extendedOptions().Types
	named := func(name string) []resource.Type { return []resource.Type{{Schema: &resource.Schema{Name: name}}} }
	for complaint, options := range map[string]Options{
		"has no Schema":                    {Types: []resource.Type{{}}},
		"'Lamp' cannot name":               {Types: named("Lamp")},
		"type file is built in":            {Types: named("file")},
		"type class is built in":           {Types: named("class")},
		"type lamp is given twice":         {Types: append(lamps, lamps...)},
		"no attribute that is its Namevar": {Types: named("lamp")},
		"function include() is built in":   {Functions: []lang.Function{{Name: "include"}}},
	} {
		if err := options.check(); !strings.Contains(fmt.Sprint(err), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
}
