package file

import (
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/selinux"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// readLabel returns the parts of the SELinux label that a resource gives.
func readLabel(a *attributes.Reader) selinux.Label {
	read := func(name string) string {
		// If the value is a list, Puppet sets only its first element.
		texts := a.Texts(name)
		if len(texts) == 0 {
			return ""
		}
		if strings.ContainsFunc(texts[0], unicode.IsControl) {
			a.Refuse(name, "a part of an SELinux label")
		}
		return texts[0]
	}
	return selinux.Label{User: read("seluser"), Role: read("selrole"), Type: read("seltype"), Range: read("selrange")}
}

// wantedLabel returns the managed parts of the label for a kind of file at a path. It is empty where SELinux does not apply.
func (f *instance) wantedLabel(path string, kind safefs.Kind) (selinux.Label, error) {
	covered, err := f.labeler.Covers(path)
	if !covered || kind == absent {
		return selinux.Label{}, err
	}
	wanted := f.label
	wanted.Range, err = f.labeler.RawRange(wanted.Range)
	if err != nil || f.ignoresDefaultLabel {
		return wanted, err
	}
	fallback, err := f.labeler.Default(path, kind)
	return wanted.Or(fallback), err
}

// appendLabel adds a property for each part of the SELinux label that is managed or audited.
func (f *instance) appendLabel(properties []resource.Property, entry *safefs.Entry, found safefs.Info) ([]resource.Property, error) {
	if entry == nil || !f.labeler.IsEnabled() {
		return properties, nil
	}
	covered, err := f.labeler.Covers(entry.Path())
	if !covered {
		return properties, err
	}
	wanted, err := f.wantedLabel(entry.Path(), f.finalKind(found))
	if err != nil {
		return nil, err
	}
	var current selinux.Label
	if found.Kind != absent {
		current, err = selinux.Of(entry)
		if err != nil {
			return nil, err
		}
	}
	merged := selinux.Merge(current, wanted)
	add := func(name, current, wanted, merged string) {
		if wanted == "" && !f.audits(name) {
			return
		}
		p := resource.Property{Name: name, Current: resource.Absent}
		if current != "" {
			p.Current = value.String(current)
		}
		if wanted != "" {
			p.Desired = value.String(merged)
		}
		properties = append(properties, p)
	}
	add("seluser", current.User, wanted.User, merged.User)
	add("selrole", current.Role, wanted.Role, merged.Role)
	add("seltype", current.Type, wanted.Type, merged.Type)
	add("selrange", current.Range, wanted.Range, merged.Range)
	return properties, nil
}

// finalKind returns the kind of file that the resource leaves at its path, or absent if it wants none.
func (f *instance) finalKind(found safefs.Info) safefs.Kind {
	switch wanted := f.plan.ensure; {
	case wanted == absent:
		return absent
	case wanted == "" || found.Kind != absent && (wanted == present || !f.replace):
		return found.Kind
	case wanted == present && f.plan.target != "":
		return safefs.Link
	case wanted == present:
		return safefs.File
	default:
		return wanted
	}
}

// replacementLabel returns the label for the file, directory or link that is to replace the existing entry.
func (f *instance) replacementLabel(entry *safefs.Entry, found safefs.Info, kind safefs.Kind) (selinux.Label, error) {
	wanted, err := f.wantedLabel(entry.Path(), kind)
	if err != nil || kind != safefs.Link || found.Kind != safefs.Link {
		return wanted, err
	}
	// A regular file gets the old label with its other extended attributes. A link does not, so it is passed on here.
	covered, err := f.labeler.Covers(entry.Path())
	if !covered {
		return wanted, err
	}
	old, err := selinux.Of(entry)
	return wanted.Or(old), err
}

// labelTemporary labels a finished file before it takes its name.
func labelTemporary(path string, label selinux.Label) error {
	if label.IsEmpty() {
		return nil
	}
	temporary, err := safefs.Locate(path, safefs.NoFollow)
	if err != nil {
		return err
	}
	defer temporary.Close()
	return selinux.Set(temporary, label)
}
