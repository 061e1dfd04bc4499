package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// rpm installs files, and reads the database for dnf, yum and zypper too.
type rpm struct{ database *tool.Memo[[]rpmPackage] }

func newRPM(host *resource.Host) *rpm { return &rpm{database: tool.NewMemo[[]rpmPackage](host)} }

// rpmFormat is the line that rpm is to print for each package. A missing epoch is printed as 0.
const rpmFormat = `%{NAME}\t%|EPOCH?{%{EPOCH}}:{0}|\t%{VERSION}\t%{RELEASE}\t%{ARCH}\n`

// rpmPackage is a line of rpmFormat.
type rpmPackage struct{ name, epoch, version, release, architecture string }

// parseRPMs returns the newest first.
func parseRPMs(listing string) (packages []rpmPackage) {
	for line := range strings.Lines(listing) {
		if f := strings.Split(strings.TrimSpace(line), "\t"); len(f) == 5 {
			packages = append(packages, rpmPackage{name: f[0], epoch: f[1], version: f[2], release: f[3], architecture: f[4]})
		}
	}
	slices.SortStableFunc(packages, func(a, b rpmPackage) int { return version.RPM(b.fullVersion(), a.fullVersion()) })
	return packages
}

func (r *rpmPackage) fullVersion() string {
	return strings.TrimPrefix(r.epoch+":"+r.version+"-"+r.release, "0:")
}

// isNamed accepts the same labels as rpm -q: a name, perhaps with a version, a release and an architecture.
func (r *rpmPackage) isNamed(label string) bool {
	rest, found := strings.CutPrefix(label, r.name)
	if !found {
		return false
	}
	rest = strings.TrimSuffix(rest, "."+r.architecture)
	rest = strings.Replace(rest, "-"+r.epoch+":", "-", 1)
	return rest == "" || rest == "-"+r.version || rest == "-"+r.version+"-"+r.release
}

// cutArchitecture splits off a suffix such as ".x86_64".
func cutArchitecture(text string) (rest, suffix string) {
	architectures := []string{
		".noarch", ".x86_64", ".i386", ".i586", ".i686", ".aarch64", ".armv7hl", ".ppc64", ".ppc64le", ".s390x", ".riscv64",
	}
	for _, architecture := range architectures {
		if rest, found := strings.CutSuffix(text, architecture); found {
			return rest, architecture
		}
	}
	return text, ""
}

func (*rpm) features() features { return features{versions: true, virtual: true} }

func (*rpm) suitable(ctx context.Context, _ *instance) error { return tool.Require(ctx, "rpm") }

func (*rpm) matches(installed, wanted string) bool {
	if bounds := version.ParseRange(wanted); bounds != nil {
		return bounds.Includes(version.RPM, installed)
	}
	wanted, _ = cutArchitecture(wanted)
	if version.IsPattern(wanted) {
		return version.FitsPattern(installed, wanted)
	}
	return version.RPMWanted(installed, wanted) == 0
}

func rpmQuery(args ...string) []string {
	return append([]string{"rpm", "--query", "--nosignature", "--nodigest", "--queryformat", rpmFormat}, args...)
}

func (r *rpm) read(ctx context.Context, p *instance) ([]rpmPackage, error) {
	return r.database.Get("", func() ([]rpmPackage, error) {
		listing, err := p.run.Read(ctx, rpmQuery("--all")...)
		return parseRPMs(listing), err
	})
}

func (r *rpm) list(ctx context.Context, p *instance) (map[string][]string, error) {
	packages, err := r.read(ctx, p)
	installed := map[string][]string{}
	for i := range packages {
		name := packages[i].name
		installed[name] = slices.Compact(append(installed[name], packages[i].fullVersion()))
	}
	return installed, err
}

// find returns the installed packages that a resource stands for.
func (r *rpm) find(ctx context.Context, p *instance) (found []rpmPackage, err error) {
	// rpm expands macros in its arguments, and a macro can run a command.
	sourceHasMacro := strings.Contains(p.source, "%(") || strings.Contains(p.source, "%{") || strings.Contains(p.source, "%[")
	if strings.Contains(p.name, "%") || sourceHasMacro {
		return nil, fmt.Errorf("the name or source of %s holds what rpm would take for a macro", p.name)
	}
	packages, err := r.read(ctx, p)
	for i := range packages {
		if packages[i].isNamed(p.name) {
			found = append(found, packages[i])
		}
	}
	if err != nil || found != nil || !p.allowVirtual {
		return found, err
	}
	answer, err := p.run.Ask(ctx, rpmQuery("--whatprovides", "--", p.name)...)
	found = parseRPMs(answer.Stdout)
	// If several packages provide the name, the first stands for the resource.
	if len(found) > 1 {
		first := found[0].name
		found = slices.DeleteFunc(found, func(other rpmPackage) bool { return other.name != first })
	}
	return found, err
}

func (r *rpm) query(ctx context.Context, p *instance) (state, error) {
	packages, err := r.find(ctx, p)
	found := state{name: p.name}
	for i := range packages {
		found.versions = slices.Compact(append(found.versions, packages[i].fullVersion()))
		if !packages[i].isNamed(p.name) {
			found.name = packages[i].name
		}
	}
	return found, err
}

func (*rpm) latest(ctx context.Context, p *instance) (string, error) {
	if err := p.requireSource(); err != nil {
		return "", err
	}
	listing, err := p.run.Read(ctx, rpmQuery("--package", "--", p.source)...)
	if packages := parseRPMs(listing); len(packages) > 0 {
		return packages[0].fullVersion(), err
	}
	return "", err
}

func (r *rpm) install(ctx context.Context, p *instance, wanted string) error {
	if err := p.requireSource(); err != nil {
		return err
	}
	args := []string{"rpm", "--install"}
	switch {
	case p.installOnly:
		args = append(args, "--oldpackage")
	case len(p.found.versions) > 0:
		args = []string{"rpm", "--upgrade", "--oldpackage"}
	}
	args = slices.Concat(args, p.installOptions, []string{"--", p.source})
	if err := p.run.Run(ctx, args...); err != nil {
		return err
	}
	return r.confirmVersion(ctx, p, wanted)
}

// confirmVersion checks the result only if a version was asked for. Otherwise the name may be the name of a group,
// which rpm's database never lists.
func (r *rpm) confirmVersion(ctx context.Context, p *instance, wanted string) error {
	if !isVersion(wanted) {
		return nil
	}
	r.database.Forget()
	return p.confirm(ctx, wanted)
}

// remove fails if another package needs this one. Several versions go only with install_only.
func (*rpm) remove(ctx context.Context, p *instance, _ bool) error {
	args := []string{"rpm", "--erase"}
	if p.installOnly || len(p.found.versions) == 1 {
		args = append(args, "--allmatches")
	}
	args = slices.Concat(args, p.uninstallOptions, []string{"--", p.found.name})
	return p.run.Run(ctx, args...)
}
