package packages

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// manager is one package manager, such as apt or pip. Puppet calls it a provider, and this package also calls it a back end.
type manager interface {
	features() features
	// suitable returns an error that names anything that the manager needs and the machine lacks.
	suitable(ctx context.Context, p *instance) error
	// list maps the names of all installed packages to their versions, newest first.
	list(ctx context.Context, p *instance) (map[string][]string, error)
	query(ctx context.Context, p *instance) (state, error)
	// matches reports whether an installed version is the wanted one, or in the wanted range.
	matches(installed, wanted string) bool
	// latest returns the version that an installed package would be upgraded to, or "" if there is none.
	latest(ctx context.Context, p *instance) (string, error)
	// install takes present, latest, a version or a range.
	install(ctx context.Context, p *instance, wanted string) error
	remove(ctx context.Context, p *instance, purge bool) error
}

// holder is a manager that can keep a package at its version.
type holder interface {
	hold(ctx context.Context, p *instance, held bool) error
}

// features say which attributes and values mean something to a back end.
type features struct {
	purges, versions bool
	// virtual is the default of allow_virtual.
	virtual bool
	// hasCommand is set if the attribute "command" chooses among several installations of the manager.
	hasCommand bool
	// sourceOnly is set if there is no repository, and so no latest version.
	sourceOnly bool
}

// state is the state of one package, as a manager reports it.
type state struct {
	// name differs from the resource's name if that name is virtual.
	name string
	// versions is empty unless it is installed.
	versions []string
	// remains is set if dpkg has any trace of the package, such as its configuration files. held is set if it is on hold.
	remains, held bool
}

type provider struct {
	host     *resource.Host
	managers map[string]manager
	// defaultBackEnd is the back end of a package that names no provider.
	defaultBackEnd string
	// modules caches dnf's list of modules.
	modules *tool.Memo[map[string]moduleState]
}

// NewProvider returns the provider of packages.
func NewProvider(host *resource.Host) resource.Provider {
	debs := newDpkg(host)
	rpms := newRPM(host)
	modules := tool.NewMemo[map[string]moduleState](host)
	managers := map[string]manager{
		"dpkg":    debs,
		"apt":     newApt(host, debs),
		"rpm":     rpms,
		"dnf":     newYum(host, rpms, "dnf", "upgrade"),
		"yum":     newYum(host, rpms, "yum", "update"),
		"zypper":  newZypper(host, rpms),
		"pip":     newPip(host, "pip", "pip-python", "pip2", "pip-2"),
		"pip2":    newPip(host, "pip2"),
		"pip3":    newPip(host, "pip3"),
		"gem":     newGem(host),
		"windows": newInstallers(host),
	}
	return &provider{host: host, defaultBackEnd: DefaultProvider(host.Facts), modules: modules, managers: managers}
}

// DefaultProvider names the provider that Puppet would choose, whether or not it is implemented here.
func DefaultProvider(facts *value.Hash) string {
	// Puppet chooses before it applies anything, so the run's later changes to PATH do not count.
	ctx := context.Background()
	family := tool.Fact(facts, "os.family")
	if family == "redhat" {
		if major := tool.Fact(facts, "os.release.major"); tool.Has(ctx, "dnf") && major != "7" {
			return "dnf"
		}
		return "yum"
	}
	byFamily := map[string]string{
		"debian":    "apt",
		"suse":      "zypper",
		"archlinux": "pacman",
		"gentoo":    "portage",
		"darwin":    "pkgdmg",
		"freebsd":   "pkgng",
		"windows":   "windows",
	}
	if backEnd, known := byFamily[family]; known {
		return backEnd
	}
	for _, program := range []string{"apt-get", "dnf", "yum", "zypper", "apk", "dpkg", "rpm"} {
		if tool.Has(ctx, program) {
			return strings.TrimSuffix(program, "-get")
		}
	}
	return runtime.GOOS
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	pkg, err := p.declare(r)
	if err == nil && pkg.backEnd == moduleBackEnd {
		return p.declareModule(pkg, attributes.Read(r.Parameters))
	}
	return pkg, err
}

func (p *provider) declare(r *catalog.Resource) (*instance, error) {
	a := attributes.Read(r.Parameters)
	pkg := &instance{
		run:          tool.Runner{Log: p.host.Log, Secret: value.HasSensitive(r.Parameters), MustFinish: true},
		name:         a.Text("name", r.Title),
		backEnd:      a.Text("provider", p.defaultBackEnd),
		source:       a.Text("source", ""),
		responseFile: a.Text("responsefile", ""),
		adminFile:    a.Text("adminfile", ""),
		keepConfig:   a.Choice("configfiles", "keep", "replace") == "keep",
		allowCDROM:   a.Choice("allowcdrom", "false", "true") == "true",
		installOnly:  a.Bool("install_only", false),
	}
	quote := func(word string) string { return word }
	if pkg.backEnd == "windows" {
		quote = quoteSpaced
	}
	pkg.installOptions = readOptions(a, "install_options", quote)
	pkg.uninstallOptions = readOptions(a, "uninstall_options", quote)
	// These two are read only so that a wrong value is refused.
	a.Choice("reinstall_on_refresh", "false", "true")
	a.Bool("enable_only", false)
	if _, isText := a.Value("name").(value.String); a.Has("name") && !isText {
		a.Refuse("name", "a string")
	}
	pkg.manager = p.managers[pkg.backEnd]
	if pkg.manager == nil {
		pkg.command = a.Text("command", "")
		return pkg, a.Err()
	}
	can := pkg.manager.features()
	pkg.allowVirtual = a.Bool("allow_virtual", can.virtual)
	if can.hasCommand {
		pkg.command = a.Text("command", "")
	}
	pkg.readEnsure(a, can)
	if _, holds := pkg.manager.(holder); holds {
		pkg.mark = a.Choice("mark", "", "hold", "none")
		if pkg.mark != "" && pkg.isUnwanted() {
			a.Fail("a package that is %s cannot have a mark", pkg.ensure[0])
		}
	}
	aptManager, isApt := pkg.manager.(*apt)
	if isApt && slices.Contains(pkg.ensure, latest) && pkg.checkArguments() == nil {
		aptManager.tracked = append(aptManager.tracked, pkg.name)
	}
	return pkg, a.Err()
}

func (p *instance) readEnsure(a *attributes.Reader, can features) {
	p.ensure = a.Texts("ensure")
	if len(p.ensure) == 0 {
		p.ensure = []string{present}
	}
	for i, wanted := range p.ensure {
		switch wanted {
		case "installed", "true":
			p.ensure[i] = present
		case present, absent:
		case latest:
			if can.sourceOnly {
				a.Refuse("ensure", "present, absent or a version, since "+p.backEnd+" knows of no latest one")
			}
		case "":
			a.Refuse("ensure", "a word or a version")
		case purged, disabled:
			if wanted != purged || !can.purges {
				a.Fail("the provider %s cannot ensure that a package is %s", p.backEnd, wanted)
			}
		default:
			if !can.versions {
				a.Refuse("ensure", "present, absent, purged or latest, since "+p.backEnd+" cannot choose a version")
			}
		}
	}
}

// readOptions gives an argument for each string, and one of the form key=value for each entry of a hash.
func readOptions(a *attributes.Reader, name string, quote func(string) string) (args []string) {
	for _, option := range value.Flatten(a.Value(name)) {
		switch option := option.(type) {
		case value.Undef:
		case value.String:
			args = append(args, quote(string(option)))
		case *value.Hash:
			first := len(args)
			for key, setting := range option.All() {
				args = append(args, quote(key.String())+"="+quote(setting.String()))
			}
			slices.Sort(args[first:])
		default:
			a.Refuse(name, "strings or hashes")
		}
	}
	return args
}

// List returns the packages of the system's own package manager.
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	probe, err := p.declare(&catalog.Resource{})
	if err == nil {
		err = probe.Suitable(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("packages cannot be listed: %w", err)
	}
	installed, err := probe.manager.list(ctx, probe)
	var found []*catalog.Resource
	for _, name := range slices.Sorted(maps.Keys(installed)) {
		parameters := value.NewHash(2)
		parameters.Put("ensure", versionsValue(installed[name]))
		parameters.Put("provider", value.String(p.defaultBackEnd))
		found = append(found, &catalog.Resource{Ref: catalog.Ref{Type: "Package", Title: name}, Parameters: parameters})
	}
	return found, err
}

// ListedNames returns the DisplayName that an MSI's code stands for, so that a purge spares it.
func (p *provider) ListedNames(name string) (names []string, _ error) {
	windows, ok := p.managers[p.defaultBackEnd].(*installers)
	if !ok {
		return nil, nil
	}
	entries, err := windows.named(name)
	for _, entry := range entries {
		names = append(names, entry.name)
	}
	return names, err
}
