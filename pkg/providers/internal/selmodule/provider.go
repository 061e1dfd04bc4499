package selmodule

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const present = value.String("present")

type provider struct {
	run tool.Runner
	// loaded maps the name of each module in the policy to its version, which is empty if semodule does not show it.
	loaded *tool.Memo[map[string]string]
}

// NewProvider returns the provider that works through the program semodule.
func NewProvider(host *resource.Host) resource.Provider {
	return &provider{run: tool.Runner{Log: host.Log, MustFinish: true}, loaded: tool.NewMemo[map[string]string](host)}
}

type module struct {
	*provider
	name, path string
	// ensure is empty if it is not managed.
	ensure      value.String
	syncVersion bool
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	a.Choice("provider", "semodule")
	m := &module{
		provider:    p,
		name:        a.Text("name", r.Title),
		ensure:      value.String(a.Choice("ensure", "", "present", "absent")),
		syncVersion: a.Bool("syncversion", false),
	}
	dir := a.Text("selmoduledir", "/usr/share/selinux/targeted")
	m.path = a.Text("selmodulepath", dir+"/"+m.name+".pp")
	// As in Puppet, ensure has a default only if another property is managed.
	if m.ensure == "" && a.Has("syncversion") {
		m.ensure = present
	}
	if m.name == "" {
		a.Refuse("name", "the name of an SELinux module")
	}
	return m, a.Err()
}

// Relationships requires the module's file.
func (m *module) Relationships() []resource.Relationship {
	return []resource.Relationship{{Kind: resource.Require, Target: catalog.Ref{Type: "File", Title: m.path}}}
}

// Suitable implements [resource.Conditional].
func (*module) Suitable(ctx context.Context) error { return tool.Require(ctx, "semodule") }

func (p *provider) list(ctx context.Context) (map[string]string, error) {
	return p.loaded.Get("", func() (map[string]string, error) {
		output, err := p.run.Read(ctx, "semodule", "--list-modules")
		versions := map[string]string{}
		for line := range strings.Lines(output) {
			switch words := strings.Fields(line); len(words) {
			case 0:
			case 1:
				versions[words[0]] = ""
			default:
				versions[words[0]] = words[1]
			}
		}
		return versions, err
	})
}

// Read implements [resource.Instance].
func (m *module) Read(ctx context.Context) ([]resource.Property, error) {
	versions, err := m.list(ctx)
	if err != nil {
		return nil, err
	}
	loadedVersion, isLoaded := versions[m.name]
	ensure := resource.Property{Name: "ensure", Current: resource.Absent, Message: "created"}
	if isLoaded {
		ensure.Current = present
		ensure.Message = "removed"
	}
	if m.ensure != "" {
		ensure.Desired = m.ensure
	}
	if !isLoaded || !m.syncVersion || m.ensure == resource.Absent {
		return []resource.Property{ensure}, nil
	}
	sync := resource.Property{Name: "syncversion", Current: value.Boolean(false), Desired: value.Boolean(true)}
	wantedVersion, err := readVersion(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return []resource.Property{ensure, sync}, fmt.Errorf("%s %w", m.path, resource.ErrNotThere)
	}
	if err != nil {
		return nil, err
	}
	if loadedVersion == "" {
		loadedVersion = storedVersion(m.name)
	}
	sync.Current = value.Boolean(loadedVersion == wantedVersion)
	return []resource.Property{ensure, sync}, nil
}

// Change implements [resource.Instance].
func (m *module) Change(ctx context.Context, _ resource.Property) error {
	if m.ensure == resource.Absent {
		return m.run.Run(ctx, "semodule", "--remove="+m.name)
	}
	return m.run.Run(ctx, "semodule", "--install="+m.path)
}
