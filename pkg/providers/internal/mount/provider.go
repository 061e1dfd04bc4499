package mount

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/declared"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const fstabFile = "/etc/fstab"

// The states of a mount. A ghost is mounted, and not in fstab.
const (
	mounted   = value.String("mounted")
	unmounted = value.String("unmounted")
	defined   = value.String("defined")
	ghost     = value.String("ghost")
)

type provider struct {
	*resource.Host
	table *records.Table
}

// NewProvider returns the provider of mounts.
func NewProvider(host *resource.Host) resource.Provider {
	return &provider{Host: host, table: records.InFiles(textfile.New(host), records.ByLine(parse), render)}
}

type instance struct {
	*records.Entry
	host *resource.Host
	// ensure is empty if it is not managed.
	ensure   value.String
	remounts bool
	// justMounted is set once this run has mounted it, which makes a refresh needless.
	justMounted bool
}

func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	m := &instance{host: p.Host, remounts: a.Bool("remounts", true)}
	m.ensure = value.String(a.Choice("ensure", "", "mounted", "unmounted", "absent", "defined", "present"))
	if m.ensure == "present" {
		m.ensure = defined
	}
	// records.Declare accepts only present and absent, so it is given a copy with ensure => present.
	shared := attributes.Read(r.Parameters.Clone().Put("ensure", records.Present))
	m.Entry = records.Declare(p.table, shared, "parsed", mountPoint(a.Text("name", r.Title)), fstabFile)
	m.Absent = m.ensure == resource.Absent
	if strings.HasPrefix(m.Key, "-") {
		a.Refuse("name", "a mount point")
	}
	if a.Has("device") {
		m.Excludes = m.isOtherSwapArea
	}
	m.Want(a, "device", "")
	m.Want(a, "fstype", " \t")
	m.Want(a, "options", " \t")
	for _, name := range []string{"dump", "pass"} {
		number := value.Integer(a.Int(name, 0, 0))
		m.Wanted.Put(name, value.String(number.String()))
	}
	for name, v := range m.Wanted.All() {
		if v.String() == "" {
			a.Fail("%s cannot be empty", name)
		}
	}
	return m, cmp.Or(shared.Err(), a.Err())
}

// isOtherSwapArea reports whether an entry of the same name is a different swap area. Swap areas all have a name such as "none",
// so only their devices tell them apart. If just one entry has the name, it is this resource's, and its device may be changed.
func (m *instance) isOtherSwapArea(r records.Record, namesakes int) bool {
	device, _ := m.Wanted.Lookup("device")
	return isSwap(r) && r.Join("device", "") != device.String() && (m.Absent || namesakes > 1)
}

func isSwap(r records.Record) bool {
	return r.Join("fstype", "") == "swap" || !filepath.IsAbs(r.Key)
}

// Identity implements [resource.Identified].
func (m *instance) Identity() string { return m.Key }

// Relationships puts a mount after the mounts above it, and before the files on it. If two nested mounts are both to be unmounted, the
// inner one goes first, since it keeps the outer one busy.
func (m *instance) Relationships() []resource.Relationship {
	var all []resource.Relationship
	for below, dir := m.Key, filepath.Dir(m.Key); dir != below; below, dir = dir, filepath.Dir(dir) {
		outer := resource.Relationship{Kind: resource.Require, Target: catalog.Ref{Type: "Mount", Title: dir}}
		if m.isToBeUnmounted() && declared.Ensures(m.host.Catalog, outer.Target, "absent", "unmounted") {
			outer.Kind = resource.Before
			outer.Weak = true
		}
		all = append(all, outer)
	}
	for _, file := range m.host.Catalog.OfType("File") {
		path := attributes.Read(file.Parameters).Text("path", file.Title)
		if strings.HasPrefix(filepath.Clean(path), m.Key+"/") {
			all = append(all, resource.Relationship{Kind: resource.Before, Target: file.Ref})
		}
	}
	return all
}

func (m *instance) isToBeUnmounted() bool { return m.Absent || m.ensure == unmounted }

func state(inFstab, isMounted bool) value.String {
	switch {
	case inFstab && isMounted:
		return mounted
	case inFstab:
		return unmounted
	case isMounted:
		return ghost
	}
	return resource.Absent
}

func (m *instance) Read(ctx context.Context) ([]resource.Property, error) {
	properties, err := m.Entry.Read(ctx)
	if err != nil {
		return nil, err
	}
	active, err := findMounted(ctx, m.Key)
	current := state(m.Found().Fields != nil, active != nil)
	inSync := func(_, _ value.Value) bool {
		return current == m.ensure || m.ensure == defined && m.Found().Fields != nil
	}
	// The entry's ensure knows only of fstab, so it is replaced.
	properties[0] = resource.Property{Name: "ensure", Current: current, InSync: inSync}
	if m.ensure != "" {
		properties[0].Desired = m.ensure
	} else if current == ghost {
		return properties[:1], err
	}
	for i := range properties {
		properties[i].NeedsRefresh = !m.Absent
	}
	return properties, err
}

// Flush unmounts before it removes an entry, and mounts after it has written one.
func (m *instance) Flush(ctx context.Context) error {
	active, err := findMounted(ctx, m.Key)
	if err == nil && active != nil && m.isToBeUnmounted() {
		err = m.unmount(ctx, *active)
	}
	if err == nil && m.fstabMustChange() {
		err = m.Entry.Flush(ctx)
	}
	if err == nil && active == nil && m.ensure == mounted {
		err = m.mount(ctx)
		m.justMounted = true
	}
	return err
}

// fstabMustChange reports whether the entry has to be removed, added, corrected or moved.
func (m *instance) fstabMustChange() bool {
	return m.Absent || m.Found().Fields == nil || !m.IsRight(m.Found()) || len(m.Elsewhere) > 0
}

// Refresh remounts the file system, if it is mounted.
func (m *instance) Refresh(ctx context.Context) error {
	active, err := findMounted(ctx, m.Key)
	if err != nil || active == nil || m.justMounted {
		return err
	}
	if m.remounts {
		return m.remount(ctx, *active)
	}
	if err := m.unmount(ctx, *active); err != nil {
		return err
	}
	return m.mount(ctx)
}

// List implements [resource.Lister].
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	mounts, err := p.table.List(ctx, "mount", fstabFile)
	if err != nil {
		return nil, err
	}
	entries, err := p.table.Entries(ctx, fstabFile)
	if err != nil {
		return nil, err
	}
	swapAreas := map[string]int{}
	for _, r := range entries {
		if isSwap(r) {
			swapAreas[r.Key]++
		}
	}
	for _, listed := range mounts {
		active, err := findMounted(ctx, listed.Title)
		if err != nil {
			return nil, err
		}
		const inFstab = true
		listed.Parameters.Put("ensure", state(inFstab, active != nil))
		if swapAreas[listed.Title] > 1 {
			// Several swap areas have this name. With a device given, a purge would remove only one of them.
			listed.Parameters.Delete(value.String("device"))
		}
	}
	return mounts, nil
}

// ClaimListed claims the file that a purge would edit.
func (p *provider) ClaimListed(ctx context.Context) error {
	p.table.Claim(ctx, fstabFile)
	return nil
}
