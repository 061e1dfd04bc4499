package mount

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/attributes"
	"github.com/bunraku-project/bunraku/internal/command"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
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
	return &provider{host, records.InFiles(textfile.New(host), records.ByLine(parse), render)}
}

type instance struct {
	*records.Entry
	host *resource.Host
	// ensure is empty if it is not managed.
	ensure   value.String
	remounts bool
	// fresh is set once this run has mounted it.
	fresh bool
}

func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	m := &instance{host: p.Host, remounts: a.Bool("remounts", true)}
	m.ensure = value.String(strings.Replace(a.Choice("ensure", "", "mounted", "unmounted", "absent", "defined", "present"), "present", "defined", 1))
	// A mount's ensure has more values than an entry's.
	shared := attributes.Read(r.Parameters.Clone().Put("ensure", records.Present))
	m.Entry = records.Declare(p.table, shared, "parsed", mountPoint(a.Text("name", r.Title)), fstabFile)
	if m.Absent = m.ensure == resource.Absent; strings.HasPrefix(m.Key, "-") {
		a.Refuse("name", "a mount point")
	}
	m.Want(a, "device", "")
	m.Want(a, "fstype", " \t")
	m.Want(a, "options", " \t")
	for _, name := range []string{"dump", "pass"} {
		m.Wanted.Put(name, value.String(value.Integer(a.Int(name, 0, 0)).String()))
	}
	for name, v := range m.Wanted.All() {
		if v.String() == "" {
			a.Fail("%s cannot be empty", name)
		}
	}
	return m, cmp.Or(shared.Err(), a.Err())
}

// Identity implements [resource.Identified].
func (m *instance) Identity() string { return m.Key }

// Relationships puts a mount after those above it, and before the files on it.
func (m *instance) Relationships() []resource.Relationship {
	var all []resource.Relationship
	for below, dir := m.Key, filepath.Dir(m.Key); dir != below; below, dir = dir, filepath.Dir(dir) {
		all = append(all, resource.Relationship{Kind: resource.Require, Target: catalog.Ref{Type: "Mount", Title: dir}})
	}
	for _, file := range m.host.Catalog.OfType("File") {
		if strings.HasPrefix(filepath.Clean(attributes.Read(file.Parameters).Text("path", file.Title)), m.Key+"/") {
			all = append(all, resource.Relationship{Kind: resource.Before, Target: file.Ref})
		}
	}
	return all
}

func isMounted(point string) (bool, error) {
	table, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return false, fmt.Errorf("what is mounted cannot be told: %w", err)
	}
	if resolved, err := filepath.EvalSymlinks(point); err == nil {
		point = resolved
	}
	escaped := escape(strings.ReplaceAll(point, `\`, `\134`))
	for line := range strings.Lines(string(table)) {
		if words := strings.Fields(line); len(words) > 1 && words[1] == escaped {
			return true, nil
		}
	}
	return false, nil
}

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
	active, err := isMounted(m.Key)
	current := state(m.Found().Fields != nil, active)
	properties[0] = resource.Property{Name: "ensure", Current: current, InSync: func(_, _ value.Value) bool {
		return current == m.ensure || m.ensure == defined && m.Found().Fields != nil
	}}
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
	active, err := isMounted(m.Key)
	if err == nil && active && (m.Absent || m.ensure == unmounted) {
		err = m.run(ctx, "umount")
	}
	if err == nil && (m.Absent || m.Found().Fields == nil || !m.IsRight(m.Found()) || len(m.Elsewhere) > 0) {
		err = m.Entry.Flush(ctx)
	}
	if err == nil && !active && m.ensure == mounted {
		m.fresh, err = true, m.mount(ctx)
	}
	return err
}

// Refresh remounts what is mounted.
func (m *instance) Refresh(ctx context.Context) error {
	active, err := isMounted(m.Key)
	switch {
	case err != nil || !active || m.fresh:
		return err
	case m.remounts:
		return m.mount(ctx, "-o", "remount")
	}
	if err := m.run(ctx, "umount"); err != nil {
		return err
	}
	return m.mount(ctx)
}

func (m *instance) mount(ctx context.Context, options ...string) error {
	if m.Target != fstabFile {
		options = append(options, "--fstab", m.Target)
	}
	return m.run(ctx, "mount", options...)
}

func (m *instance) run(ctx context.Context, program string, options ...string) error {
	args := slices.Concat([]string{program}, options, []string{m.Key})
	result, err := command.Command{Args: args, OnLine: m.host.Log.Output}.Run(ctx)
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("%s failed: %s", program, strings.TrimSpace(result.Output))
	}
	return err
}

// List implements [resource.Lister].
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	mounts, err := p.table.List(ctx, "mount", fstabFile)
	for i := 0; i < len(mounts) && err == nil; i++ {
		var active bool
		active, err = isMounted(mounts[i].Title)
		mounts[i].Parameters.Put("ensure", state(true, active))
	}
	return mounts, err
}
