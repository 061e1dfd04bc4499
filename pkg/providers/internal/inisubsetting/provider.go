package inisubsetting

import (
	"context"
	"slices"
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

// NewProvider returns the provider of the parts of settings.
func NewProvider(host *resource.Host) resource.Provider { return withQuirks(host, 0) }

func withQuirks(host *resource.Host, quirks resource.Quirks) resource.Provider {
	files := textfile.New(host)
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		s := &instance{
			Setting:        ini.Declare(files, a, quirks),
			name:           a.Text("subsetting", ""),
			value:          a.Text("value", ""),
			hasValue:       a.Has("value"),
			separator:      a.Text("subsetting_separator", " "),
			valueSeparator: a.Text("subsetting_key_val_separator", ""),
			quote:          a.Text("quote_char", ""),
			absent:         a.Choice("ensure", "present", "absent") == "absent",
			exact:          a.Bool("use_exact_match", false),
			// The module means the default to be false, but removes an emptied setting in every release that has the attribute.
			deletesEmpty: a.Bool("delete_if_empty", !quirks.Has(originals.EmptiedSettingStays)),
			place:        a.Choice("insert_type", "end", "start", "before", "after", "index"),
		}
		if s.place == "index" {
			s.index = a.Int("insert_value", 0, 0)
		}
		s.neighbour = a.Text("insert_value", "")
		switch {
		case s.Key == "" || !a.Has("subsetting") || s.separator == "":
			a.Fail("setting, subsetting and subsetting_separator cannot be empty")
		case s.quote != "" && s.quote != `"` && s.quote != "'":
			a.Refuse("quote_char", "a single or a double quote")
		}
		return s, a.Err()
	})
}

type instance struct {
	ini.Setting
	name, value string
	// separator stands between parts, valueSeparator between a part's name and its value, and quote around the whole.
	separator, valueSeparator, quote      string
	hasValue, absent, exact, deletesEmpty bool
	// place is insert_type. neighbour and index are insert_value, as a name and as a number.
	place, neighbour string
	index            int
}

// parts splits the setting's value, and returns the quote that is to stand around it.
func (s *instance) parts(document *ini.Document) (parts []string, quote string) {
	text := ""
	if values := document.Get(s.Section, s.Key); len(values) > 0 {
		text = values[0]
	}
	quote = s.quote
	last := len(text) - 1
	isQuoted := last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'')
	if isQuoted {
		quote = text[:1]
		text = text[1:last]
	}
	return s.group(s.split(text)), quote
}

// named returns a test for whether a part has the given name.
func (s *instance) named(name string) func(part string) bool {
	if s.valueIsSeparateWord() {
		return func(part string) bool { return part == name || strings.HasPrefix(part, name+s.valueSeparator) }
	}
	if s.exact {
		return func(part string) bool { return part == name }
	}
	return func(part string) bool { return strings.HasPrefix(part, name+s.valueSeparator) }
}

// isOurs reports whether a part is the one that this resource manages. With use_exact_match, that
// includes the name with the wanted value, as an earlier run wrote it.
func (s *instance) isOurs(part string) bool { return s.named(s.name)(part) || part == s.text() }

// text returns this resource's part as it is written.
func (s *instance) text() string {
	if s.value == "" && s.valueIsSeparateWord() {
		return s.name
	}
	return s.name + s.valueSeparator + s.value
}

func (s *instance) Read(ctx context.Context) ([]resource.Property, error) {
	document, err := s.Load(ctx)
	parts, _ := s.parts(document)
	i := slices.IndexFunc(parts, s.isOurs)
	properties := []resource.Property{records.Ensure(i >= 0, !s.absent)}
	if i >= 0 && s.hasValue {
		current := strings.TrimPrefix(parts[i][len(s.name):], s.valueSeparator)
		properties = append(properties, s.Value([]string{current}, []string{s.value}))
	}
	return properties, err
}

func (s *instance) Change(ctx context.Context, _ resource.Property) error {
	return s.Edit(ctx, func(document *ini.Document) {
		parts, quote := s.parts(document)
		switch {
		case s.absent:
			parts = slices.DeleteFunc(parts, s.isOurs)
		case !slices.ContainsFunc(parts, s.isOurs):
			parts = slices.Insert(parts, s.position(parts), s.text())
		default:
			for i, part := range parts {
				if s.isOurs(part) {
					parts[i] = s.text()
				}
			}
		}
		if len(parts) == 0 && quote == "" && s.deletesEmpty {
			document.Remove(s.Section, s.Key)
		} else {
			document.Set(s.Section, s.Key, quote+strings.Join(parts, s.separator)+quote)
		}
	})
}

// position returns the index at which a new part goes. If the neighbour that it names is missing, the part goes at the end.
func (s *instance) position(parts []string) int {
	neighbour := slices.IndexFunc(parts, s.named(s.neighbour))
	switch {
	case s.place == "start" || s.place == "index":
		return min(s.index, len(parts))
	case s.place == "before" && neighbour >= 0:
		return neighbour
	case s.place == "after" && neighbour >= 0 && s.valueIsSeparateWord():
		neighboursValue := valueOf(s.neighbour, parts[neighbour+1:], 1)
		return neighbour + 1 + len(neighboursValue)
	case s.place == "after" && neighbour >= 0:
		return neighbour + 1
	}
	return len(parts)
}
