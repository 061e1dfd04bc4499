package packages

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// gem is the back end for Ruby's gems.
type gem struct {
	installed *tool.Memo[map[string][]string]
}

func newGem(host *resource.Host) *gem {
	return &gem{installed: tool.NewMemo[map[string][]string](host)}
}

func (*gem) features() features { return features{versions: true, hasCommand: true} }

func gemProgram(p *instance) string { return cmp.Or(p.command, "gem") }

func (*gem) suitable(ctx context.Context, p *instance) error { return tool.Require(ctx, gemProgram(p)) }

// gemRunner keeps HOME, where gem has its settings.
func gemRunner(ctx context.Context, p *instance) tool.Runner {
	if home := command.Getenv(ctx, "HOME"); home != "" {
		return p.run.With("HOME=" + home)
	}
	return p.run
}

// parseGemList reads lines such as "json (2.7.1 ruby java, default: 2.6.1)".
func parseGemList(output string) map[string][]string {
	gems := map[string][]string{}
	for line := range strings.Lines(output) {
		name, versions, found := strings.Cut(strings.TrimSpace(line), " (")
		if !found || strings.Contains(name, " ") {
			continue
		}
		for entry := range strings.SplitSeq(strings.TrimSuffix(versions, ")"), ", ") {
			number, _, _ := strings.Cut(strings.TrimPrefix(entry, "default: "), " ")
			gems[name] = append(gems[name], number)
		}
	}
	return gems
}

func (g *gem) list(ctx context.Context, p *instance) (map[string][]string, error) {
	return g.installed.Get(gemProgram(p), func() (map[string][]string, error) {
		output, err := gemRunner(ctx, p).Read(ctx, gemProgram(p), "list", "--local")
		return parseGemList(output), err
	})
}

func (g *gem) query(ctx context.Context, p *instance) (state, error) {
	installed, err := g.list(ctx, p)
	return state{name: p.name, versions: installed[p.name]}, err
}

func (*gem) matches(installed, wanted string) bool { return within(version.Gem, installed, wanted) }

// gemSource tells a file from the address of a repository.
func gemSource(source string) (file string, options []string, err error) {
	switch scheme, rest, isAddress := strings.Cut(source, "://"); {
	case !isAddress:
		return source, nil, nil
	case scheme == "file":
		return rest, nil, nil
	case scheme == "puppet":
		return "", nil, fmt.Errorf("a gem cannot be installed from %s: copy it with a file resource first", source)
	}
	return "", []string{"--source", source}, nil
}

func (*gem) latest(ctx context.Context, p *instance) (string, error) {
	file, options, err := gemSource(p.source)
	if err != nil {
		return "", err
	}
	if file != "" {
		output, err := gemRunner(ctx, p).Read(ctx, gemProgram(p), "specification", file, "version")
		_, number, _ := strings.Cut(output, "\nversion: ")
		return strings.Trim(number, "'\"\n"), err
	}
	if slices.Contains(p.installOptions, "--clear-sources") {
		options = append([]string{"--clear-sources"}, options...)
	}
	exactName := `\A` + regexp.QuoteMeta(p.name) + `\z`
	args := slices.Concat([]string{gemProgram(p), "list", "--remote"}, options, []string{exactName})
	output, err := gemRunner(ctx, p).Read(ctx, args...)
	if versions := parseGemList(output)[p.name]; len(versions) > 0 {
		return versions[0], nil
	}
	return "", cmp.Or(err, fmt.Errorf("no source has the gem %s", p.name))
}

func (*gem) install(ctx context.Context, p *instance, wanted string) error {
	file, options, err := gemSource(p.source)
	if err != nil {
		return err
	}
	if isVersion(wanted) {
		requirement := cmp.Or(version.ParseRange(wanted).Join(), wanted)
		options = append(options, "--version", requirement)
	}
	// Options after a "--" are for the build, and so come last.
	own := p.installOptions
	build := []string(nil)
	if i := slices.Index(own, "--"); i >= 0 {
		build = own[i:]
		own = own[:i]
	}
	target := cmp.Or(file, p.name)
	args := slices.Concat([]string{"install", "--no-document"}, own, options, []string{target}, build)
	return runGem(ctx, p, args)
}

func (g *gem) remove(ctx context.Context, p *instance, _ bool) error {
	args := append([]string{"uninstall", "--executables", "--all", p.name}, p.uninstallOptions...)
	if err := runGem(ctx, p, args); err != nil {
		return err
	}
	// The result is checked, because gem succeeds without removing a gem that is part of Ruby.
	g.installed.Forget()
	return p.confirm(ctx, absent)
}

func runGem(ctx context.Context, p *instance, args []string) error {
	return gemRunner(ctx, p).Run(ctx, append([]string{gemProgram(p)}, args...)...)
}
