package packages

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// pip is the back end for Python's packages.
type pip struct {
	// programs are the names that it may have, the likeliest first.
	programs  []string
	installed *tool.Memo[map[string][]string]
}

func newPip(host *resource.Host, programs ...string) *pip {
	return &pip{programs: programs, installed: tool.NewMemo[map[string][]string](host)}
}

func (*pip) features() features { return features{versions: true, hasCommand: true} }

func (m *pip) program(ctx context.Context, p *instance) string {
	if p.command != "" {
		return p.command
	}
	for _, program := range m.programs {
		if tool.Has(ctx, program) {
			return program
		}
	}
	return m.programs[0]
}

func (m *pip) suitable(ctx context.Context, p *instance) error {
	return tool.Require(ctx, m.program(ctx, p))
}

func pipRunner(p *instance) tool.Runner {
	return p.run.With("PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1")
}

// projectName returns the normalised form of a Python project's name, without extras such as "[security]".
func projectName(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(name), "[")
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_. ", r) })
	return strings.Join(words, "-")
}

func parsePipList(output string) map[string][]string {
	installed := map[string][]string{}
	for line := range strings.Lines(output) {
		if name, number, found := strings.Cut(strings.TrimSpace(line), "=="); found {
			installed[projectName(name)] = []string{strings.TrimPrefix(number, "=")}
		}
	}
	return installed
}

// parsePipVersions reads the versions that pip lists when it cannot find the one that was asked for.
func parsePipVersions(output string) (versions []string, found bool) {
	_, rest, found := strings.Cut(output, "(from versions: ")
	if list, _, _ := strings.Cut(rest, ")"); list != "none" && list != "" {
		versions = strings.Split(list, ", ")
	}
	return versions, found
}

// list does not use pip freeze, which gives no version for a package that was installed from a file or an address.
func (m *pip) list(ctx context.Context, p *instance) (map[string][]string, error) {
	program := m.program(ctx, p)
	return m.installed.Get(program, func() (map[string][]string, error) {
		output, err := pipRunner(p).Read(ctx, program, "list", "--format=freeze")
		return parsePipList(output), err
	})
}

func (m *pip) query(ctx context.Context, p *instance) (state, error) {
	installed, err := m.list(ctx, p)
	return state{name: p.name, versions: installed[projectName(p.name)]}, err
}

func (*pip) matches(installed, wanted string) bool {
	// As in pip, a wanted version without a local part matches any: 1.0+cpu counts as 1.0.
	if !strings.Contains(wanted, "+") {
		installed, _, _ = strings.Cut(installed, "+")
	}
	return within(version.Python, installed, wanted)
}

// latest asks pip to install a version that cannot exist, and reads the available versions from the
// error. Unlike pip index, that works in every pip, and with any install_options.
func (m *pip) latest(ctx context.Context, p *instance) (string, error) {
	impossible := p.name + "==99999!0"
	args := slices.Concat([]string{m.program(ctx, p), "install"}, p.installOptions, []string{"--", impossible})
	answer, err := pipRunner(p).Ask(ctx, args...)
	versions, listed := parsePipVersions(answer.Stderr + answer.Stdout)
	if err != nil || !listed {
		return "", cmp.Or(err, answer.Err())
	}
	if len(versions) == 0 {
		p.run.Log.Log(resource.Warning, "pip finds no version to upgrade to")
	}
	if !slices.Contains(p.installOptions, "--pre") {
		versions = slices.DeleteFunc(versions, version.IsPythonPreview)
	}
	newer := version.Range{{Operator: ">", Version: p.found.versions[0]}}
	return newer.Newest(version.Python, versions), nil
}

// requirement returns the argument of pip install for a name, a source and a wanted version.
func requirement(name, source, wanted string) string {
	bounds := version.ParseRange(wanted)
	scheme, _, isAddress := strings.Cut(source, "://")
	switch {
	case isAddress && strings.Contains(scheme, "+") && isVersion(wanted):
		// With a scheme such as git+https, the version is a revision in version control.
		return source + "@" + wanted + "#egg=" + name
	case isAddress && !strings.Contains(source, "#"):
		return source + "#egg=" + name
	case source != "":
		return source
	case bounds != nil:
		for i := range bounds {
			if bounds[i].Operator == "=" {
				bounds[i].Operator = "=="
			}
		}
		return name + bounds.Join()
	case isVersion(wanted):
		return name + "==" + wanted
	}
	return name
}

func (m *pip) install(ctx context.Context, p *instance, wanted string) error {
	args := append([]string{m.program(ctx, p), "install"}, p.installOptions...)
	if wanted == latest {
		args = append(args, "--upgrade")
	}
	return pipRunner(p).Run(ctx, append(args, "--", requirement(p.name, p.source, wanted))...)
}

// remove checks its work, since pip succeeds when it leaves alone a package that the system installed.
func (m *pip) remove(ctx context.Context, p *instance, _ bool) error {
	args := slices.Concat([]string{m.program(ctx, p), "uninstall", "--yes"}, p.uninstallOptions, []string{"--", p.name})
	if err := pipRunner(p).Run(ctx, args...); err != nil {
		return err
	}
	m.installed.Forget()
	return p.confirm(ctx, absent)
}
