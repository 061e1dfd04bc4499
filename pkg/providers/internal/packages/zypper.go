package packages

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// zypper is the back end for SUSE's package manager. It reads rpm's database to find the installed packages.
type zypper struct {
	*rpm
	updates *tool.Memo[map[string][]string]
}

func newZypper(host *resource.Host, rpms *rpm) *zypper {
	return &zypper{rpm: rpms, updates: tool.NewMemo[map[string][]string](host)}
}

func (*zypper) suitable(ctx context.Context, _ *instance) error {
	return tool.Require(ctx, "zypper", "rpm")
}

// parseZypper maps names to versions, from the XML of list-updates or search.
func parseZypper(output string) (map[string][]string, error) {
	type item struct {
		Name    string `xml:"name,attr"`
		Edition string `xml:"edition,attr"`
	}
	var stream struct {
		Updates []item `xml:"update-status>update-list>update"`
		Found   []item `xml:"search-result>solvable-list>solvable"`
	}
	if err := xml.Unmarshal([]byte(output), &stream); err != nil {
		return nil, fmt.Errorf("the answer of zypper cannot be read: %w", err)
	}
	versions := map[string][]string{}
	for _, found := range slices.Concat(stream.Updates, stream.Found) {
		versions[found.Name] = append(versions[found.Name], found.Edition)
	}
	return versions, nil
}

// zypperError returns the error of a call of zypper. Three statuses are only advice: 102
// (reboot), 103 (run zypper again) and 106 (a repository was skipped).
func zypperError(result tool.Result, err error) error {
	if err != nil || slices.Contains([]int{102, 103, 106}, result.Status) {
		return err
	}
	return result.Err()
}

func askZypper(ctx context.Context, p *instance, args ...string) (map[string][]string, error) {
	answer, err := p.run.Ask(ctx, append([]string{"zypper", "--non-interactive", "--xmlout"}, args...)...)
	if err := zypperError(answer, err); err != nil {
		return nil, err
	}
	return parseZypper(answer.Stdout)
}

func (z *zypper) latest(ctx context.Context, p *instance) (string, error) {
	updates, err := z.updates.Get("", func() (map[string][]string, error) { return askZypper(ctx, p, "list-updates") })
	name, _ := cutArchitecture(p.found.name)
	return version.Range{}.Newest(version.RPM, updates[name]), err
}

// zypperInstall returns the command that installs, as far as its last option.
func zypperInstall(p *instance) []string {
	global := []string{"zypper", "--non-interactive"}
	options := []string{"install", "--auto-agree-with-licenses"}
	for _, option := range p.installOptions {
		// These count only before the command.
		if strings.HasPrefix(option, "--no-gpg-check") || option == "--gpg-auto-import-keys" {
			global = append(global, option)
		} else {
			options = append(options, option)
		}
	}
	switch {
	case isVersion(p.ensure[0]):
		options = append(options, "--oldpackage")
	case !p.allowVirtual:
		options = append(options, "--name")
	}
	return append(global, options...)
}

func (z *zypper) install(ctx context.Context, p *instance, wanted string) error {
	target := p.found.name
	if isVersion(wanted) {
		chosen, err := choose(wanted, version.RPM, func() ([]string, error) {
			name, _ := cutArchitecture(target)
			found, err := askZypper(ctx, p, "search", "--details", "--match-exact", "--type", "package", "--", name)
			return found[name], err
		})
		if err != nil {
			return err
		}
		target += "=" + chosen
	}
	args := append(zypperInstall(p), "--", cmp.Or(p.source, target))
	if err := zypperError(p.run.Try(ctx, args...)); err != nil {
		return err
	}
	z.database.Forget()
	return p.confirm(ctx, wanted)
}

func (z *zypper) query(ctx context.Context, p *instance) (state, error) {
	// To zypper, these signs turn an installation into a removal, or the reverse.
	if strings.ContainsAny(p.name[:1], "!~+") {
		return state{}, fmt.Errorf("'%s' cannot be the name of a package", p.name)
	}
	return z.rpm.query(ctx, p)
}

func (*zypper) remove(ctx context.Context, p *instance, _ bool) error {
	args := slices.Concat([]string{"zypper", "--non-interactive", "remove"}, p.uninstallOptions, []string{"--", p.found.name})
	return zypperError(p.run.Try(ctx, args...))
}
