package inisetting

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/attributes"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/ini"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// NewProvider returns the provider of settings.
func NewProvider(host *resource.Host) resource.Provider {
	files := textfile.New(host)
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		s := &instance{
			Setting: ini.Declare(files, a), value: strings.TrimSpace(a.Text("value", "")), hasValue: a.Has("value"),
			absent: a.Choice("ensure", "present", "absent") == "absent", addsSection: a.Bool("force_new_section_creation", true),
		}
		if s.Key == "" && s.hasValue {
			a.Fail("a value needs a setting")
		}
		s.refreshOnly = a.Bool("refreshonly", false)
		return s, a.Err()
	})
}

// instance is a setting or, if it has no key, a section.
type instance struct {
	ini.Setting
	value                                      string
	hasValue, absent, addsSection, refreshOnly bool
}

// Relationships implements [resource.Related].
func (s *instance) Relationships() []resource.Relationship {
	return []resource.Relationship{{Kind: resource.Require, Target: catalog.Ref{Type: "File", Title: filepath.Dir(s.Path)}}}
}

func (s *instance) Read(ctx context.Context) ([]resource.Property, error) {
	document, err := s.Load(ctx)
	hasSection := document.HasSection(s.Section)
	switch {
	case err != nil || s.refreshOnly || !hasSection && !s.addsSection || s.Key == "" && s.absent:
		return nil, err
	case s.Key == "":
		return []resource.Property{records.Ensure(hasSection, true)}, nil
	}
	current, exists := document.Get(s.Section, s.Key)
	properties := []resource.Property{records.Ensure(exists, !s.absent)}
	if s.hasValue {
		properties = append(properties, s.Value(current, s.value))
	}
	return properties, nil
}

func (s *instance) Change(ctx context.Context, _ resource.Property) error {
	return s.Edit(ctx, func(document *ini.Document) {
		switch {
		case s.absent:
			document.Remove(s.Section, s.Key)
		case s.Key == "":
			document.AddSection(s.Section)
		default:
			document.Set(s.Section, s.Key, s.value)
		}
	})
}

// Refresh implements [resource.Refresher]. It writes a setting that says refreshonly.
func (s *instance) Refresh(ctx context.Context) error {
	if !s.refreshOnly {
		return nil
	}
	return s.Change(ctx, resource.Property{})
}
