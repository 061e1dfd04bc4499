package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// BenchmarkMarshal compares the package's own writer with encoding/json, on the resources of a large catalog.
func BenchmarkMarshal(b *testing.B) {
	var large Catalog
	for i := range 6000 {
		large.Resources = append(large.Resources, &Resource{
			Ref: NewRef("file", fmt.Sprintf("/etc/app/%d.conf", i)), File: "/etc/puppet/modules/app/manifests/config.pp", Line: i + 1,
			Tags:       []string{"file", "class", "app::config", "app", "config"},
			Parameters: value.NewHash(2).Put("mode", value.String("0644")).Put("content", value.String(strings.Repeat("key = value\n", 20))),
		})
	}
	b.Run("own writer", func(b *testing.B) {
		for b.Loop() {
			if _, err := large.MarshalJSON(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		for b.Loop() {
			resources := make([]resourceJSON, len(large.Resources))
			for i, r := range large.Resources {
				resources[i] = resourceJSON{Type: r.Type, Title: r.Title, Tags: r.Tags, File: r.File, Line: r.Line, Parameters: r.Parameters}
			}
			if _, err := json.Marshal(resources); err != nil {
				b.Fatal(err)
			}
		}
	})
}
