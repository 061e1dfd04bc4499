package yumrepo

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// parse makes an entry of each section but main. A section runs up to the next.
func parse(text string) []records.Record {
	all := []records.Record{{}}
	for _, line := range textfile.Lines(text) {
		if name, _, closed := strings.Cut(line, "]"); closed && line[0] == '[' {
			all = append(all, records.Record{Key: name[1:]})
		}
		all[len(all)-1].Text += line
	}
	for i := range all[1:] {
		if r := &all[i+1]; r.Key != "main" {
			r.Fields = properties(settings(r.Text))
		}
	}
	return all
}

// setting is a line of a section, with the indented lines that continue it. Its key is empty if it sets nothing.
type setting struct{ key, value, text string }

// settings splits the text of a section into its settings.
func settings(section string) []setting {
	var all []setting
	for _, line := range textfile.Lines(section) {
		last := len(all) - 1
		isIndented := (line[0] == ' ' || line[0] == '\t') && strings.TrimSpace(line) != ""
		if isIndented && last >= 0 && all[last].key != "" {
			all[last].value += "\n" + strings.TrimRight(line, "\r\n")
			all[last].text += line
			continue
		}
		s := setting{text: line}
		if key, v, found := strings.Cut(line, "="); found && !strings.ContainsAny(line[:1], "#;[") {
			s.key = strings.TrimSpace(key)
			s.value = strings.TrimSpace(v)
		}
		all = append(all, s)
	}
	return all
}

// keyOf returns the key in the file for a property. Only descr differs, since name is the repository's id in a manifest.
func keyOf(property string) string {
	if property == "descr" {
		return "name"
	}
	return property
}

// properties returns the settings that the type has a property for, by the names of those properties.
func properties(all []setting) *value.Hash {
	fields := value.NewHash(len(all))
	for _, s := range all {
		if s.key == "name" {
			s.key = "descr"
		}
		if attribute, _ := Schema.Attribute(s.key); attribute.Property && s.key != "ensure" {
			fields.Put(s.key, value.String(s.value))
		}
	}
	return fields
}

// render changes only the settings that differ, and adds new ones after the last.
func render(r records.Record) (string, error) {
	all := settings(r.Text)
	if all == nil {
		all = []setting{{text: "[" + r.Key + "]\n"}}
	}
	current := records.Record{Fields: properties(all)}
	// end is the index after the last setting, or else after the header.
	end := 1
	for name, v := range r.Fields.All() {
		if value.Identical(current.Field(name.String()), v) {
			continue
		}
		changed := setting{key: keyOf(name.String())}
		if !value.Identical(v, resource.Absent) {
			changed.text = changed.key + "=" + v.String() + "\n"
		}
		replaced := false
		for i, s := range all {
			if s.key == changed.key {
				all[i] = changed
				replaced = true
			}
			if s.key != "" {
				end = i + 1
			}
		}
		if !replaced {
			all = slices.Insert(all, end, changed)
		}
	}
	var text strings.Builder
	for _, s := range all {
		text.WriteString(s.text)
	}
	return text.String(), nil
}
