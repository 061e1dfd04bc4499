package packages

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// dpkg installs files, and reads the database for apt too.
type dpkg struct{ database *tool.Memo[[]deb] }

func newDpkg(host *resource.Host) *dpkg { return &dpkg{database: tool.NewMemo[[]deb](host)} }

// debFormat is the line that dpkg-query is to print for each package.
const debFormat = `${Status}\t${Package}\t${Architecture}\t${Version}\t${Provides}\n`

// deb is a line of debFormat.
type deb struct {
	selection, status                     string
	name, architecture, version, provides string
}

func parseDebs(listing string) (debs []deb) {
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if status := strings.Fields(fields[0]); len(fields) == 5 && len(status) == 3 {
			debs = append(debs, deb{
				selection:    status[0],
				status:       status[2],
				name:         fields[1],
				architecture: fields[2],
				version:      fields[3],
				provides:     fields[4],
			})
		}
	}
	return debs
}

// isInstalled is false for a package that is half there, so that installing it again finishes the job.
func (d *deb) isInstalled() bool {
	return d.status == "installed" || strings.HasPrefix(d.status, "triggers-")
}

// isNamed reports whether the package matches a name or a pattern, with or without an architecture.
func (d *deb) isNamed(wanted string) bool {
	name, architecture, qualified := strings.Cut(wanted, ":")
	if qualified && architecture != d.architecture && d.architecture != "all" {
		return false
	}
	if !strings.ContainsAny(name, "*?[") {
		return name == d.name
	}
	matches, _ := path.Match(name, d.name)
	return matches
}

// providesName reports whether the package provides a virtual name.
func (d *deb) providesName(virtual string) bool {
	for provided := range strings.SplitSeq(d.provides, ", ") {
		if name, _, _ := strings.Cut(provided, " "); name == virtual {
			return true
		}
	}
	return false
}

// findDeb returns the state of a package. With allowVirtual, a name that dpkg does not know is looked for among the virtual names that
// installed packages provide.
func findDeb(debs []deb, name string, allowVirtual bool) state {
	found := state{name: name}
	for i := range debs {
		if d := &debs[i]; d.isNamed(name) {
			found.held = found.held || d.selection == "hold"
			found.remains = found.remains || d.status != "not-installed"
			if d.isInstalled() && !slices.Contains(found.versions, d.version) {
				found.versions = append(found.versions, d.version)
			}
		}
	}
	if !allowVirtual || found.remains {
		return found
	}
	i := slices.IndexFunc(debs, func(d deb) bool { return d.isInstalled() && d.providesName(name) })
	if i >= 0 {
		const followVirtual = false
		return findDeb(debs, debs[i].name, followVirtual)
	}
	return found
}

// noninteractive returns a runner under which no package asks a question.
func noninteractive(p *instance) tool.Runner {
	return p.run.With("DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none")
}

// configOption returns the option that has dpkg keep or replace an edited configuration file.
func configOption(p *instance) string {
	if p.keepConfig {
		return "--force-confold"
	}
	return "--force-confnew"
}

func (*dpkg) features() features { return features{purges: true} }

func (*dpkg) suitable(ctx context.Context, _ *instance) error {
	return tool.Require(ctx, "dpkg", "dpkg-query", "dpkg-deb")
}

func (*dpkg) matches(installed, wanted string) bool { return within(version.Debian, installed, wanted) }

func (d *dpkg) read(ctx context.Context, p *instance) ([]deb, error) {
	return d.database.Get("", func() ([]deb, error) {
		listing, err := p.run.Read(ctx, "dpkg-query", "--show", "--showformat", debFormat)
		return parseDebs(listing), err
	})
}

func (d *dpkg) list(ctx context.Context, p *instance) (map[string][]string, error) {
	debs, err := d.read(ctx, p)
	installed := map[string][]string{}
	for i := range debs {
		if debs[i].isInstalled() {
			installed[debs[i].name] = []string{debs[i].version}
		}
	}
	return installed, err
}

func (d *dpkg) query(ctx context.Context, p *instance) (state, error) {
	// apt-get takes "name-" as an order to remove, and a leading ? or ~ as a search.
	if strings.HasSuffix(p.name, "-") || strings.ContainsAny(p.name[:1], "?~") || strings.Contains(p.name, " ") {
		return state{}, fmt.Errorf("'%s' cannot be the name of a Debian package", p.name)
	}
	debs, err := d.read(ctx, p)
	return findDeb(debs, p.name, p.allowVirtual), err
}

func (*dpkg) latest(ctx context.Context, p *instance) (string, error) {
	if err := p.requireSource(); err != nil {
		return "", err
	}
	shown, err := p.run.Read(ctx, "dpkg-deb", "--show", "--", p.source)
	name, newest, _ := strings.Cut(strings.TrimSpace(shown), "\t")
	if err == nil && !strings.HasPrefix(p.found.name, name) {
		p.run.Log.Log(resource.Warning, "the source holds the package "+name)
	}
	return newest, err
}

func (*dpkg) install(ctx context.Context, p *instance, _ string) error {
	if err := p.requireSource(); err != nil {
		return err
	}
	return noninteractive(p).Run(ctx, "dpkg", configOption(p), "--install", "--", p.source)
}

func (*dpkg) remove(ctx context.Context, p *instance, purge bool) error {
	action := "--remove"
	if purge {
		action = "--purge"
	}
	return noninteractive(p).Run(ctx, "dpkg", action, "--", p.found.name)
}

func (*dpkg) hold(ctx context.Context, p *instance, held bool) error {
	selection := "install"
	if held {
		selection = "hold"
	}
	run := p.run
	run.Stdin = strings.NewReader(p.found.name + " " + selection + "\n")
	return run.Run(ctx, "dpkg", "--set-selections")
}
