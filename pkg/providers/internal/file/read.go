package file

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// plan is the state that the resource wants at its path, once its source and the present file have been looked at.
type plan struct {
	ensure safefs.Kind
	target string
	// origin is the source that was found, if one has been looked for.
	origin *origin
	// following is set if the path is a link, and the resource manages the link's target.
	following bool
	// The content must have this digest, if it is compared by one.
	checksum, digest string
	// owners, groups and modes list the acceptable values. If the file has none of the values in a list, the first is set.
	owners, groups []string
	modes          []mode
}

// Read implements [resource.Instance].
func (f *instance) Read(ctx context.Context) ([]resource.Property, error) {
	if err := f.makePlan(ctx); err != nil {
		return nil, err
	}
	entry, found, err := f.observe()
	if err != nil {
		return nil, err
	}
	if entry != nil {
		defer entry.Close()
	}
	f.planAccess(found)
	ensure := f.ensureProperty(found)
	properties := append(make([]resource.Property, 0, 4), ensure)
	// If ensure has to change, the other properties matter only as a record of the state to come.
	existing := found
	if ensure.Desired != nil && ensure.Current != ensure.Desired && !f.audits("content") {
		existing.Kind = absent
	}
	if properties, err = f.appendContent(ctx, properties, entry, existing); err != nil {
		return nil, err
	}
	f.claim(ctx, entry, found, properties)
	if properties, err = f.appendTarget(properties, entry, found); err != nil {
		return nil, err
	}
	switch {
	case f.plan.ensure == absent && f.audit == nil:
	case onWindows:
		properties, err = f.appendSecurity(properties, entry, found)
	default:
		properties = f.appendAccess(ctx, properties, found)
		properties, err = f.appendLabel(properties, entry, found)
	}
	return f.appendAudited(properties, found), err
}

// makePlan decides whether a file, a directory or a link belongs at the path. If there is a source, the source's kind decides.
func (f *instance) makePlan(ctx context.Context) error {
	f.plan = plan{ensure: f.ensure, target: f.target, origin: f.plan.origin}
	switch {
	case f.ensure == absent || f.sources == nil:
	case f.checksumValue != "":
		// The source is not needed while the file is right.
		if f.ensure == "" {
			f.plan.ensure = safefs.File
		}
	default:
		if err := f.findOrigin(ctx); err != nil {
			return err
		}
		f.plan.ensure = f.plan.origin.kind()
		f.plan.target = f.plan.origin.Target
	}
	return nil
}

func (f *instance) findOrigin(ctx context.Context) error {
	if f.plan.origin != nil {
		return nil
	}
	const findAll = false
	origins, err := f.findOrigins(ctx, f.sources, findAll)
	if err == nil {
		f.plan.origin = origins[0]
	}
	return err
}

// observe finds the file, directory or link at the path. The entry is nil if its directory is missing.
func (f *instance) observe() (*safefs.Entry, safefs.Info, error) {
	wanted := f.plan.ensure
	if f.follow && wanted != absent && f.plan.target == "" {
		// A link to the wrong kind of thing is itself replaced, and its target is left alone.
		info, err := safefs.Stat(f.path, safefs.Follow)
		if err != nil && !safefs.IsMissing(err) {
			return nil, info, err
		}
		f.plan.following = err == nil && (wanted == info.Kind || wanted == present || wanted == "")
	}
	entry, err := safefs.Locate(f.path, f.plan.following)
	if safefs.IsMissing(err) {
		return nil, safefs.Info{Kind: absent}, nil
	}
	if err != nil {
		return nil, safefs.Info{}, err
	}
	info, err := statOrAbsent(entry)
	if err != nil {
		entry.Close()
		return nil, info, err
	}
	return entry, info, nil
}

func statOrAbsent(entry *safefs.Entry) (safefs.Info, error) {
	info, err := entry.Stat()
	if safefs.IsMissing(err) {
		return safefs.Info{Kind: absent}, nil
	}
	return info, err
}

func (f *instance) ensureProperty(found safefs.Info) resource.Property {
	wanted := f.plan.ensure
	p := resource.Property{Name: "ensure", Current: value.String(found.Kind), Action: f.purged}
	switch {
	case wanted == "":
		return p
	case found.Kind == absent:
		p.Message = "created"
	case wanted == present:
		p.Current = value.String(present)
	case !f.replace:
		wanted = found.Kind
	case wanted == absent && found.Kind == safefs.Directory && !f.force:
		wanted = found.Kind
		if !f.purged {
			f.Log.Log(resource.Warning, "it is a directory, which only force => true removes")
		}
	case wanted == absent:
		p.Message = "removed"
	}
	p.Desired = value.String(wanted)
	return p
}

func (f *instance) appendTarget(properties []resource.Property, entry *safefs.Entry, found safefs.Info) ([]resource.Property, error) {
	managed := f.plan.target != "" && f.replace && (f.plan.ensure == safefs.Link || f.plan.ensure == present)
	if !managed && !f.audits("target") {
		return properties, nil
	}
	p := resource.Property{Name: "target", Current: value.String("notlink")}
	if managed {
		p.Desired = value.String(f.plan.target)
	}
	if found.Kind == safefs.Link {
		target, err := entry.Readlink()
		if err != nil {
			return nil, err
		}
		p.Current = value.String(target)
		if onWindows && managed && safefs.Key(target) == safefs.Key(f.plan.target) {
			p.Current = p.Desired
		}
	}
	return append(properties, p), nil
}

// planAccess fills in the owner, group and mode that source_permissions takes from the source.
func (f *instance) planAccess(found safefs.Info) {
	p := &f.plan
	if p.ensure == absent {
		return
	}
	p.owners = f.owners
	p.groups = f.groupNames
	p.modes = f.modes
	if onWindows || p.origin == nil || p.origin.web != nil {
		return
	}
	if f.sourcePermissions == "ignore" || f.sourcePermissions == "use_when_creating" && found.Kind != absent {
		return
	}
	if p.owners == nil && f.isRoot {
		p.owners = []string{strconv.Itoa(p.origin.UID)}
	}
	if p.groups == nil && f.isRoot {
		p.groups = []string{strconv.Itoa(p.origin.GID)}
	}
	if p.modes == nil {
		p.modes = []mode{modeOf(p.origin.Mode)}
	}
}

// appendAccess adds the properties owner, group and mode, where they are managed or audited.
func (f *instance) appendAccess(ctx context.Context, properties []resource.Property, found safefs.Info) []resource.Property {
	exists := found.Kind != absent
	if f.plan.owners != nil || f.audits("owner") {
		p := accountProperty(ctx, "owner", f.users, &f.plan.owners, found.UID, exists)
		if !f.isRoot && p.Desired != nil && p.Desired != p.Current {
			uid, err := f.users.ID(ctx, f.plan.owners[0])
			// A new file will belong to this process's user anyway.
			getsOwnerAnyway := !exists && err == nil && uid == os.Geteuid()
			if !getsOwnerAnyway {
				f.Log.Log(resource.Warning, "only root can set the owner")
			}
			p.Desired = nil
			f.plan.owners = nil
		}
		properties = append(properties, p)
	}
	if f.plan.groups != nil || f.audits("group") {
		properties = append(properties, accountProperty(ctx, "group", f.groups, &f.plan.groups, found.GID, exists))
	}
	if (f.plan.modes == nil || found.Kind == safefs.Link) && !f.audits("mode") {
		return properties
	}
	p := resource.Property{Name: "mode", Current: resource.Absent}
	if exists {
		p.Current = value.String(octal(found.Mode))
	}
	if f.plan.modes != nil && found.Kind != safefs.Link {
		kind := found.Kind
		if !exists {
			kind = f.plan.ensure
		}
		bits := f.modeFor(kind, found)
		p.Desired = value.String(octal(bits))
	}
	return append(properties, p)
}

// accountProperty compares an owner or a group. If the file already has one of the wanted accounts, wanted is reduced to that one. An
// account that does not exist is out of sync, and not an error, since in a noop run it may be about to be made.
func accountProperty(ctx context.Context, name string, table *account.Table, wanted *[]string, id int, exists bool) resource.Property {
	p := resource.Property{Name: name, Current: resource.Absent}
	for i, candidate := range *wanted {
		if !exists {
			break
		}
		if candidateID, err := table.ID(ctx, candidate); err == nil && candidateID == id {
			*wanted = (*wanted)[i : i+1]
			p.Current = value.String(candidate)
			p.Desired = p.Current
			return p
		}
	}
	if exists {
		p.Current = value.String(table.Name(ctx, id))
	}
	if len(*wanted) > 0 {
		p.Desired = value.String((*wanted)[0])
	}
	return p
}

// modeFor returns the mode that the file, directory or link should have. A symbolic mode starts
// from the mode that was found, or from the default if the kind changes.
func (f *instance) modeFor(kind safefs.Kind, found safefs.Info) int {
	if f.plan.modes == nil {
		return safefs.Keep
	}
	directory := kind == safefs.Directory
	current := found.Mode
	switch {
	case kind == found.Kind:
		for _, m := range f.plan.modes {
			if bits, _ := m.apply(current, directory); bits == current {
				return bits
			}
		}
	case directory:
		current = 0o755
	default:
		current = 0o644
	}
	bits, _ := f.plan.modes[0].apply(current, directory)
	return bits
}

// access returns the owner, group and mode for the file, directory or link that is to replace the existing entry.
func (f *instance) access(ctx context.Context, kind safefs.Kind, found safefs.Info) (safefs.Access, error) {
	if onWindows {
		access := safefs.KeepAccess()
		if kind == safefs.Directory && f.plan.modes != nil {
			// The directory is private until it has its access list.
			access.Mode = 0o700
		}
		return access, nil
	}
	uid, ownerErr := firstID(ctx, f.users, f.plan.owners)
	gid, groupErr := firstID(ctx, f.groups, f.plan.groups)
	return f.withMode(safefs.Access{UID: uid, GID: gid}, kind, found), errors.Join(ownerErr, groupErr)
}

// withMode adds the wanted mode to an owner and a group. A symbolic mode does not carry setuid and
// setgid bits over to a new owner, since the old owner could have set them.
func (f *instance) withMode(access safefs.Access, kind safefs.Kind, found safefs.Info) safefs.Access {
	if found.Kind == safefs.File && access.Reassigns(found.Access) {
		const setuidAndSetgid = 0o6000
		found.Mode &^= setuidAndSetgid
	}
	access.Mode = f.modeFor(kind, found)
	return access
}

// firstID returns the ID of the first of the accounts, or Keep if there are none.
func firstID(ctx context.Context, table *account.Table, names []string) (int, error) {
	if len(names) == 0 {
		return safefs.Keep, nil
	}
	return table.ID(ctx, names[0])
}

func (f *instance) audits(property string) bool {
	return slices.Contains(f.audit, property) || slices.Contains(f.audit, "all")
}

func (f *instance) appendAudited(properties []resource.Property, found safefs.Info) []resource.Property {
	if f.audit == nil {
		return properties
	}
	stamp := func(instant time.Time) value.Value {
		if found.Kind == absent {
			return resource.Absent
		}
		return value.String(instant.UTC().Format(time.RFC3339Nano))
	}
	return append(properties,
		resource.Property{Name: "type", Current: value.String(found.Kind)},
		resource.Property{Name: "mtime", Current: stamp(found.Modified)},
		resource.Property{Name: "ctime", Current: stamp(found.Changed)},
	)
}
