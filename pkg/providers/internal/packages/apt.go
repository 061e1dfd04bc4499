package packages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// apt is the back end for apt-get. It reads dpkg's database to find the installed packages.
type apt struct {
	*dpkg
	// tracked are the packages with ensure => latest. One call of apt-cache reads the candidates of them all.
	tracked    []string
	candidates *tool.Memo[map[string]string]
}

func newApt(host *resource.Host, debs *dpkg) *apt {
	return &apt{dpkg: debs, candidates: tool.NewMemo[map[string]string](host)}
}

func (*apt) features() features { return features{purges: true, versions: true} }

func (*apt) suitable(ctx context.Context, _ *instance) error {
	return tool.Require(ctx, "apt-get", "apt-cache", "apt-mark", "dpkg", "dpkg-query")
}

// query also finds the package that apt-get would install in place of a name that is only virtual.
// apt-get does that whatever allow_virtual says, so the name would otherwise be installed in every run.
func (a *apt) query(ctx context.Context, p *instance) (state, error) {
	found, err := a.dpkg.query(ctx, p)
	if err != nil || len(found.versions) > 0 || !p.takesAnyVersion() || p.source != "" {
		return found, err
	}
	debs, err := a.read(ctx, p)
	isProvided := slices.ContainsFunc(debs, func(d deb) bool { return d.isInstalled() && d.providesName(p.name) })
	if err != nil || !isProvided {
		return found, err
	}
	args := slices.Concat([]string{"apt-get"}, p.installOptions, []string{"--simulate", "-o", "quiet=0", "install", "--", p.name})
	answer, err := p.run.Ask(ctx, args...)
	// The line of interest is "Note, selecting 'REAL' instead of 'NAME'".
	for line := range strings.Lines(answer.Stdout) {
		note, isAboutName := strings.CutSuffix(line, "' instead of '"+p.name+"'\n")
		if isAboutName {
			realName := note[strings.LastIndexByte(note, '\'')+1:]
			const allowVirtual = false
			standIn := findDeb(debs, realName, allowVirtual)
			if len(standIn.versions) > 0 {
				return standIn, nil
			}
		}
	}
	return found, err
}

// parsePolicy maps the packages in the output of apt-cache policy to their candidates, or to "" if they have none.
func parsePolicy(output string) map[string]string {
	candidates := map[string]string{}
	name := ""
	for line := range strings.Lines(output) {
		if heading, found := strings.CutSuffix(line, ":\n"); found && line[0] != ' ' {
			name = heading
		} else if candidate, found := strings.CutPrefix(strings.TrimSpace(line), "Candidate: "); found {
			candidates[name] = strings.TrimPrefix(candidate, "(none)")
		}
	}
	return candidates
}

// parseMadison returns the versions of binary packages in the output of apt-cache madison.
func parseMadison(output string) (versions []string) {
	for line := range strings.Lines(output) {
		columns := strings.Split(line, "|")
		isSource := strings.HasSuffix(strings.TrimSpace(line), " Sources")
		if len(columns) >= 3 && !isSource {
			versions = append(versions, strings.TrimSpace(columns[1]))
		}
	}
	return versions
}

func (a *apt) latest(ctx context.Context, p *instance) (string, error) {
	if p.source != "" {
		return a.dpkg.latest(ctx, p)
	}
	policy := func(names ...string) (map[string]string, error) {
		output, err := p.run.Read(ctx, append([]string{"apt-cache", "policy", "--"}, names...)...)
		return parsePolicy(output), err
	}
	candidates, err := a.candidates.Get("", func() (map[string]string, error) { return policy(a.tracked...) })
	if candidate, found := candidates[p.found.name]; found && err == nil {
		return candidate, nil
	}
	// The name is missing from that answer if it is virtual, or if apt spells its architecture otherwise.
	if candidates, err = policy(p.found.name); err != nil {
		return "", err
	}
	if len(candidates) == 1 {
		for _, candidate := range candidates {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("apt knows %d packages by the name %s", len(candidates), p.found.name)
}

// aptGet returns apt-get with its options for installing. The caller adds "install" and the names.
func aptGet(p *instance) ([]string, error) {
	if sources, _ := os.ReadFile("/etc/apt/sources.list"); !p.allowCDROM && usesCDROM(string(sources)) {
		return nil, errors.New("/etc/apt/sources.list names a CD-ROM, which apt might wait for: set allowcdrom to go ahead")
	}
	args := []string{"apt-get", "-q", "-y", "-o", "DPkg::Options::=" + configOption(p)}
	if p.ensure[0] != present {
		// The latest version can be older than the installed one, if a pin says so.
		args = append(args, "--allow-downgrades", "--allow-change-held-packages")
	}
	return append(args, p.installOptions...), nil
}

func (a *apt) install(ctx context.Context, p *instance, wanted string) error {
	args, err := aptGet(p)
	if err != nil {
		return err
	}
	target := p.found.name
	if p.source != "" {
		target = p.source
	} else if isVersion(wanted) {
		chosen, err := choose(wanted, version.Debian, func() ([]string, error) {
			output, err := p.run.Read(ctx, "apt-cache", "madison", "--", target)
			return parseMadison(output), err
		})
		if err != nil {
			return err
		}
		target += "=" + chosen
		if strings.HasSuffix(chosen, "-") {
			return fmt.Errorf("'%s' cannot be the version of a Debian package", chosen)
		}
	}
	if err := preseed(ctx, p); err != nil {
		return err
	}
	before, err := a.unfinished(ctx, p)
	if err != nil {
		return err
	}
	err = noninteractive(p).Run(ctx, append(args, "install", "--", target)...)
	a.database.Forget()
	switch {
	case err != nil:
		return a.ignoreUnrelatedFailure(ctx, p, before, err)
	case p.source == "" || wanted == present:
		return nil
	}
	return p.confirm(ctx, wanted)
}

// unfinished names the packages that dpkg has begun to install and not finished.
func (a *apt) unfinished(ctx context.Context, p *instance) (names []string, _ error) {
	debs, err := a.read(ctx, p)
	for i := range debs {
		if d := &debs[i]; d.status == "unpacked" || strings.HasPrefix(d.status, "half-") {
			names = append(names, d.name)
		}
	}
	return names, err
}

// ignoreUnrelatedFailure returns nil if apt-get installed the new package and failed only because of other packages.
// Every call of apt-get tries again to configure the packages that were left unfinished, and fails if any of them
// fails. The argument before lists those packages.
func (a *apt) ignoreUnrelatedFailure(ctx context.Context, p *instance, before []string, failure error) error {
	after, err := a.unfinished(context.WithoutCancel(ctx), p)
	isOwn := func(name string) bool {
		return !slices.Contains(before, name) || p.share != nil && slices.Contains(p.share.adds, name)
	}
	if err != nil || len(p.found.versions) > 0 {
		return failure
	}
	if len(after) == 0 || slices.ContainsFunc(after, isOwn) {
		return failure
	}
	if p.confirm(ctx, p.ensure[0]) != nil {
		return failure
	}
	p.run.Log.Log(resource.Warning, "it is installed, but apt-get still cannot configure "+strings.Join(after, ", "))
	return nil
}

func usesCDROM(sources string) bool {
	for line := range strings.Lines(sources) {
		if active, _, _ := strings.Cut(line, "#"); strings.Contains(active, "cdrom:") {
			return true
		}
	}
	return false
}

// preseed gives debconf the answers in the package's responsefile.
func preseed(ctx context.Context, p *instance) error {
	if p.responseFile == "" {
		return nil
	}
	answers, err := os.Open(p.responseFile)
	if errors.Is(err, os.ErrNotExist) {
		p.run.Log.Log(resource.Warning, "there is no responsefile "+p.responseFile+", so the package gets its default answers")
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = answers.Close() }()
	// The error messages of debconf quote the answers, which may include passwords.
	run := noninteractive(p)
	run.Stdin = answers
	run.Secret = true
	return run.Run(ctx, "debconf-set-selections")
}

func (*apt) remove(ctx context.Context, p *instance, purge bool) error {
	if err := preseed(ctx, p); err != nil {
		return err
	}
	args := []string{"apt-get", "-q", "-y"}
	if p.found.held {
		args = append(args, "--allow-change-held-packages")
	}
	if purge {
		args = append(args, "--purge")
	}
	return noninteractive(p).Run(ctx, append(args, "remove", "--", p.found.name)...)
}

// hold holds or releases a package. It also marks it as manually installed, so that autoremove leaves it.
func (a *apt) hold(ctx context.Context, p *instance, held bool) error {
	if err := a.dpkg.hold(ctx, p, held); err != nil || len(p.found.versions) == 0 {
		return err
	}
	return p.run.Run(ctx, "apt-mark", "manual", "--", p.found.name)
}
