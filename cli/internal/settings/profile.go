package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Profile is a section [profile NAME] of bunraku.conf, which describes machines to create. Its reader checks the keys.
type Profile struct {
	Name string
	// Where is the place of its heading.
	Where diag.Location
	// Values are in the order of their lines.
	Values []Value
}

// Value is one setting of a [Profile].
type Value struct {
	Key, Text string
	Where     diag.Location
}

// profileName returns the name in the heading of a profile, or "" for any other section.
func profileName(section string) string {
	words := strings.Fields(section)
	if len(words) != 2 || words[0] != "profile" {
		return ""
	}
	return words[1]
}

// ReadProfile returns one profile of a file. Its values are as they are written, less quotes and comments.
func ReadProfile(path, name string) (Profile, error) {
	entries, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Profile{}, fmt.Errorf("%w; give --config the file that has the section [profile %s]", err, name)
	}
	if err != nil {
		return Profile{}, err
	}
	profile := Profile{Name: name}
	var others []string
	var problems []error
	for _, e := range entries {
		switch found := profileName(e.section); {
		case found != name && found != "":
			others = append(others, found)
		case found != name || found == "":
			// This section is not a profile.
		case e.key == "" && profile.Where.Line > 0:
			problems = append(problems, diag.ErrorAt(e.where, "the profile %s is already on line %d", name, profile.Where.Line))
		case e.key == "":
			profile.Where = e.where
		default:
			problems = append(problems, locate(e, profile.add(e)))
		}
	}
	if profile.Where.Line == 0 {
		return Profile{}, fmt.Errorf("%s has no section [profile %s]%s", path, name, diag.Suggest(name, others))
	}
	return profile, errors.Join(problems...)
}

func (p *Profile) add(e entry) error {
	key := keyName(e.key)
	if i := slices.IndexFunc(p.Values, func(v Value) bool { return v.Key == key }); i >= 0 {
		return fmt.Errorf("it is already set on line %d", p.Values[i].Where.Line)
	}
	text, err := unquote(e.value)
	p.Values = append(p.Values, Value{Key: key, Text: text, Where: e.where})
	return err
}
