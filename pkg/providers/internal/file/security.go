package file

import (
	"errors"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// onWindows is set where owner, group and mode stand for an access list.
const onWindows = runtime.GOOS == "windows"

func (f *instance) managesSecurity() bool {
	return onWindows && len(f.plan.owners)+len(f.plan.groups)+len(f.plan.modes) > 0
}

// appendSecurity is appendAccess for Windows. A link has the security of its target.
func (f *instance) appendSecurity(properties []resource.Property, entry *safefs.Entry, found safefs.Info) (_ []resource.Property, err error) {
	if !f.managesSecurity() && f.audit == nil || found.Kind == safefs.Link {
		return properties, nil
	}
	var current winacl.Descriptor
	if found.Kind != absent {
		if current, err = winacl.Read(entry.Path()); err != nil {
			return nil, err
		}
	}
	if f.plan.owners != nil || f.audits("owner") {
		properties = append(properties, sidProperty("owner", &f.plan.owners, current.Owner))
	}
	if f.plan.groups != nil || f.audits("group") {
		properties = append(properties, sidProperty("group", &f.plan.groups, current.Group))
	}
	if f.plan.modes == nil && !f.audits("mode") {
		return properties, nil
	}
	p := resource.Property{Name: "mode", Current: resource.Absent}
	kind := f.plan.ensure
	if found.Kind != absent {
		found.Mode = current.Mode()
		kind = found.Kind
		p.Current = value.String(octal(found.Mode))
	}
	if f.plan.modes != nil {
		wanted := winacl.Wanted{Mode: f.modeFor(kind, found)}
		// The current owner and group are used here, because a wrong one is reported by its own property.
		if f.plan.owners != nil {
			wanted.Owner = current.Owner
		}
		if f.plan.groups != nil {
			wanted.Group = current.Group
		}
		p.Desired = value.String(octal(wanted.Mode))
		isDir := kind == safefs.Directory
		isRight := found.Kind != absent && current.SameAccess(wanted.Apply(current, isDir))
		switch {
		case isRight:
			p.Current = p.Desired
		case p.Current == p.Desired:
			p.Current = value.String(octal(found.Mode) + " with other entries")
		}
	}
	return append(properties, p), nil
}

// sidProperty is accountProperty for Windows. The SID is empty if there is no file.
func sidProperty(name string, wanted *[]string, sid winacl.SID) resource.Property {
	p := resource.Property{Name: name, Current: resource.Absent}
	if sid != "" {
		p.Current = value.String(sid.Name())
	}
	for i, candidate := range *wanted {
		if found, err := winacl.Lookup(candidate); err == nil && found == sid {
			*wanted = (*wanted)[i : i+1]
			p.Current = value.String(candidate)
			break
		}
	}
	if len(*wanted) > 0 {
		p.Desired = value.String((*wanted)[0])
	}
	return p
}

// wantedSecurity returns the owner, group and mode for the file or directory at entry, or for the
// one that is to replace it. It returns nil if none of them is managed.
func (f *instance) wantedSecurity(entry *safefs.Entry, kind safefs.Kind, found safefs.Info) (*winacl.Wanted, error) {
	if !f.managesSecurity() || kind == safefs.Link || kind == absent {
		return nil, nil
	}
	if kind == found.Kind {
		current, err := winacl.Read(entry.Path())
		if err != nil {
			return nil, err
		}
		found.Mode = current.Mode()
	}
	wanted := &winacl.Wanted{Mode: winacl.NoMode}
	if f.plan.modes != nil {
		wanted.Mode = f.modeFor(kind, found)
	}
	var ownerErr, groupErr error
	if len(f.plan.owners) > 0 {
		wanted.Owner, ownerErr = winacl.Lookup(f.plan.owners[0])
	}
	if len(f.plan.groups) > 0 {
		wanted.Group, groupErr = winacl.Lookup(f.plan.groups[0])
	}
	return wanted, errors.Join(ownerErr, groupErr)
}

// secure sets owner, group and mode together, since each has a part in the access list.
func secure(entry *safefs.Entry, wanted *winacl.Wanted, kind safefs.Kind) error {
	if wanted == nil {
		return nil
	}
	current, err := winacl.Read(entry.Path())
	if err != nil {
		return err
	}
	return winacl.Write(entry.Path(), wanted.Apply(current, kind == safefs.Directory))
}

// windowsPathOf returns the path in a file: address, which may have a drive or a server.
func windowsPathOf(address string) string {
	_, rest, _ := strings.Cut(address, ":")
	rest = strings.TrimPrefix(rest, "//localhost/")
	if trimmed := strings.TrimLeft(rest, "/"); len(trimmed) > 1 && trimmed[1] == ':' {
		return trimmed
	} else if strings.HasPrefix(rest, "////") {
		return "//" + trimmed
	}
	return rest
}

// substituteQuoted replaces each token in a command line of Windows with a path, which can hold no quote.
func substituteQuoted(line, token, path string) string {
	parts := strings.Split(line, token)
	line = parts[0]
	for _, part := range parts[1:] {
		// After an even number of quotes, the token stands outside any and needs its own.
		if strings.Count(line, `"`)%2 == 0 {
			line += `"` + path + `"` + part
		} else {
			line += path + part
		}
	}
	return line
}
