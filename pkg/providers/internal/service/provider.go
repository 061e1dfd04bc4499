package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/winservice"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// manager is one service manager, such as systemd. Puppet calls it a provider, and this package also calls it
// a back end. Commands that the manifest gives take priority over the manager's.
type manager interface {
	// suitable returns an error that names anything that the manager needs and the machine lacks.
	suitable(ctx context.Context) error
	names(ctx context.Context) ([]string, error)
	running(ctx context.Context, s *instance) (bool, error)
	// control starts, stops or restarts a service. It calls [instance.perform] with its own command, if it has one.
	control(ctx context.Context, s *instance, verb string) error
}

// enabler is a manager that controls which services start at boot.
type enabler interface {
	enablement(ctx context.Context, s *instance) (enablement, error)
	// enable enables, disables or masks a service.
	enable(ctx context.Context, s *instance, wanted enablement) error
}

// enablement is a value of the enable property, or one of the two states that no command changes.
type enablement string

const (
	enabled  enablement = "true"
	disabled enablement = "false"
	masked   enablement = "mask"
	static   enablement = "static"
	indirect enablement = "indirect"
)

type provider struct {
	host      *resource.Host
	systemd   *systemd
	processes *tool.Memo[[]process]
	// defaultBackEnd is the back end of a service that names no provider.
	defaultBackEnd string
}

// NewProvider returns the provider of services.
func NewProvider(host *resource.Host) resource.Provider {
	return &provider{
		host:           host,
		systemd:        newSystemd(host),
		processes:      tool.NewMemo[[]process](host),
		defaultBackEnd: DefaultProvider(host.Facts),
	}
}

// DefaultProvider names the provider that Puppet would choose, whether or not it is implemented here.
func DefaultProvider(facts *value.Hash) string {
	// Puppet chooses before it applies anything, so the run's later changes to PATH do not count.
	ctx := context.Background()
	switch family := tool.Fact(facts, "os.family"); {
	case tool.ForWindows(facts):
		return "windows"
	case runtime.GOOS == "darwin":
		return "launchd"
	case runtime.GOOS != "linux":
		return runtime.GOOS
	case systemdIsRunning():
		return "systemd"
	case tool.Has(ctx, "openrc-run") && family != "debian":
		return "openrc"
	case (debian{}).suitable(ctx) == nil:
		return "debian"
	case (redhat{}).suitable(ctx) == nil:
		return "redhat"
	case family == "debian" || family == "redhat":
		return "base"
	}
	return "init"
}

func systemdIsRunning() bool {
	first, _ := os.ReadFile("/proc/1/comm")
	_, err := os.Stat("/run/systemd/system")
	return strings.Contains(string(first), "systemd") || err == nil
}

// manager returns nil for a back end that is not implemented.
func (p *provider) manager(backEnd string) manager {
	switch backEnd {
	case "systemd":
		return p.systemd
	case "debian":
		return debian{}
	case "redhat":
		return redhat{}
	case "init":
		return initScripts{}
	case "base":
		return base{}
	}
	return nil
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	if a.Text("provider", p.defaultBackEnd) == "windows" {
		return winservice.Declare(p.host, r)
	}
	s := &instance{
		provider:   p,
		run:        tool.Runner{Log: p.host.Log, KeepLocale: true, Secret: value.HasSensitive(r.Parameters)},
		name:       a.Text("name", r.Title),
		backEnd:    a.Text("provider", p.defaultBackEnd),
		binary:     a.Text("binary", ""),
		hasStatus:  a.Choice("hasstatus", "true", "false") == "true",
		hasRestart: a.Choice("hasrestart", "false", "true") == "true",
		audited:    a.Texts("audit"),
		commands:   map[string]string{},
	}
	s.manager = p.manager(s.backEnd)
	s.pattern = a.Text("pattern", a.Text("binary", s.name))
	switch a.Choice("ensure", "", "running", "stopped", "true", "false") {
	case "running", "true":
		s.ensure = running
	case "stopped", "false":
		s.ensure = stopped
	}
	// As in Puppet, enable means nothing to a back end that knows nothing of booting.
	if _, enables := s.manager.(enabler); enables {
		choices := []string{"", "true", "false"}
		if s.backEnd == "systemd" {
			choices = append(choices, "mask")
		}
		s.enable = enablement(a.Choice("enable", choices...))
	}
	for _, verb := range []string{"start", "stop", "restart", "status"} {
		// A command that is given as false counts as not given.
		if a.Has(verb) && !value.Identical(a.Value(verb), value.Boolean(false)) {
			s.commands[verb] = a.Text(verb, "")
		}
	}
	for _, dirs := range a.Texts("path") {
		s.path = append(s.path, filepath.SplitList(dirs)...)
	}
	if s.backEnd == "systemd" {
		p.systemd.expect(s.name)
	}
	return s, a.Err()
}

// List implements [resource.Lister].
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	names, err := p.names(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	found := make([]*catalog.Resource, len(names))
	instances := make([]resource.Instance, len(names))
	for i, name := range names {
		auditAll := value.NewHash(1).Put("audit", value.String("all"))
		found[i] = &catalog.Resource{Ref: catalog.Ref{Type: "Service", Title: name}, Parameters: auditAll}
		if instances[i], err = p.Declare(ctx, found[i]); err != nil {
			return nil, err
		}
	}
	for i, s := range instances {
		properties, err := s.Read(ctx)
		if err != nil {
			return nil, err
		}
		found[i].Parameters = value.NewHash(len(properties))
		for _, property := range properties {
			found[i].Parameters.Put(property.Name, property.Current)
		}
	}
	return found, nil
}

func (p *provider) names(ctx context.Context) ([]string, error) {
	if p.defaultBackEnd == "windows" {
		return winservice.Names()
	}
	if err := p.suitable(ctx, p.defaultBackEnd); err != nil {
		return nil, err
	}
	return p.manager(p.defaultBackEnd).names(ctx)
}

func (p *provider) suitable(ctx context.Context, backEnd string) error {
	if m := p.manager(backEnd); m != nil {
		return m.suitable(ctx)
	}
	return fmt.Errorf("the service provider '%s' is not implemented", backEnd)
}
