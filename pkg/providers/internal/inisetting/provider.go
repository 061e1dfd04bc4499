package inisetting

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/ini"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

// NewProvider returns the provider of settings.
func NewProvider(host *resource.Host) resource.Provider { return withQuirks(host, 0) }

func withQuirks(host *resource.Host, quirks resource.Quirks) resource.Provider {
	files := textfile.New(host)
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		s := &instance{
			Setting:     ini.Declare(files, a, quirks),
			values:      declaredValues(a, quirks),
			hasValue:    a.Has("value"),
			absent:      a.Choice("ensure", "present", "absent") == "absent",
			addsSection: a.Bool("force_new_section_creation", true),
		}
		if quirks.Has(originals.OneValue) && len(a.Texts("value")) == 0 {
			// An empty list has no first value, so no value is managed.
			s.hasValue = false
		}
		if s.Key == "" && s.hasValue {
			a.Fail("a value needs a setting")
		}
		s.refreshOnly = a.Bool("refreshonly", false)
		return s, a.Err()
	})
}

// declaredValues returns a value for each line that the key is to have.
func declaredValues(a *attributes.Reader, quirks resource.Quirks) []string {
	values := a.Texts("value")
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	switch {
	case !quirks.Has(originals.OneValue):
		return values
	case len(values) == 0:
		return []string{""}
	}
	return values[:1]
}

// instance is a setting or, if it has no key, a section.
type instance struct {
	ini.Setting
	values                                     []string
	hasValue, absent, addsSection, refreshOnly bool
}

// Relationships implements [resource.Related].
func (s *instance) Relationships() []resource.Relationship {
	return []resource.Relationship{{Kind: resource.Require, Target: catalog.Ref{Type: "File", Title: filepath.Dir(s.Path)}}}
}

func (s *instance) Read(ctx context.Context) ([]resource.Property, error) {
	document, err := s.Load(ctx)
	hasSection := document.HasSection(s.Section)
	mayNotAddSection := !hasSection && !s.addsSection
	isAbsentSection := s.Key == "" && s.absent
	switch {
	case err != nil || s.refreshOnly || mayNotAddSection || isAbsentSection:
		return nil, err
	case s.Key == "":
		const isWanted = true
		return []resource.Property{records.Ensure(hasSection, isWanted)}, nil
	}
	current := document.Get(s.Section, s.Key)
	exists := len(current) > 0
	if len(s.values) == 0 && !s.absent {
		// A key with no values has no lines, so its section is all that can be missing.
		exists = hasSection
	}
	properties := []resource.Property{records.Ensure(exists, !s.absent)}
	if s.hasValue {
		properties = append(properties, s.Value(current, s.values))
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
			document.Set(s.Section, s.Key, s.values...)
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
