package core

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// puppetPrograms returns the folder in which Puppet's own packages keep their Ruby and their Augeas.
func puppetPrograms() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("ProgramFiles"), `Puppet Labs\Puppet\puppet\bin`)
	}
	return "/opt/puppetlabs/puppet/bin"
}

// describeRuby has Ruby print the platform, the site folder and the version, one on each line.
const describeRuby = `puts RUBY_PLATFORM, RbConfig::CONFIG['sitelibdir'], RUBY_VERSION`

// resolveRuby describes Puppet's own Ruby, or else the one on the PATH. Starting Ruby takes as long as all
// other facts together, so it is started only if the facts cannot be read from its files, as on Windows.
func resolveRuby(ctx context.Context, m *machine, facts *value.Hash) {
	program := m.findProgram("ruby")
	if program == "" {
		return
	}
	about := readRubyFacts(program)
	if about == nil {
		about = strings.Split(m.run(ctx, program, "--disable-gems", "-W0", "-rrbconfig", "-e", describeRuby), "\n")
	}
	if len(about) == 3 {
		platform := strings.TrimSpace(about[0])
		siteDir := strings.TrimSpace(about[1])
		version := about[2]
		putHash(facts, "ruby", texts("version", version, "platform", platform, "sitedir", siteDir))
	}
}

// findProgram returns the path of a program, or "". A program that came with Puppet wins over the PATH, as it does for Facter.
func (m *machine) findProgram(name string) string {
	searchPath := filepath.SplitList(os.Getenv("PATH"))
	for _, dir := range append([]string{puppetPrograms()}, searchPath...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(m.root+dir, name))
		if err == nil {
			return path
		}
	}
	return ""
}

// readRubyFacts works out from Ruby's rbconfig.rb the lines that [describeRuby] would print. It returns nil if it cannot be sure.
func readRubyFacts(program string) []string {
	program, err := filepath.EvalSymlinks(program)
	if err != nil || !isELF(program) {
		return nil
	}
	config := configOf(program)
	version := config.expand("$(MAJOR).$(MINOR).$(TEENY)")
	about := []string{config.expand("$(arch)"), config.expand("$(sitelibdir)"), version}
	for _, text := range about {
		// These signs are left by a reference that was not expanded, or by Ruby's own interpolation and escapes.
		if text == "" || strings.ContainsAny(text, `$#\`) {
			return nil
		}
	}
	return about
}

// isELF tells Ruby itself from a script that chooses among several, such as a shim of rbenv.
func isELF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return string(start) == "\x7fELF"
}

// rubyConfig holds the settings of an rbconfig.rb, which refer to each other as $(name).
type rubyConfig map[string]string

// configOf returns the settings of the only installation that has this program, or nil.
func configOf(program string) rubyConfig {
	prefix := filepath.Dir(filepath.Dir(program))
	var found rubyConfig
	// These are the layouts of a build from source, of Debian and of Red Hat.
	for _, layout := range []string{"lib*/ruby/[0-9]*/*", "lib/*-linux-*/ruby/*", "lib*/ruby"} {
		// A prefix that spoils the pattern matches nothing, and then Ruby is asked.
		paths, _ := filepath.Glob(filepath.Join(prefix, layout, "rbconfig.rb"))
		for _, path := range paths {
			config := readRubyConfig(path)
			if config.expand("$(bindir)/$(ruby_install_name)") != program {
				continue
			}
			if found != nil {
				return nil
			}
			found = config
		}
	}
	return found
}

// readRubyConfig takes the settings that are plain strings, and the prefix, which follows from where the file is.
func readRubyConfig(path string) rubyConfig {
	// A file that cannot be read has no settings, so it matches no program.
	text, _ := os.ReadFile(path)
	config := rubyConfig{"DESTDIR": ""}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		// This line of rbconfig.rb names the path from the prefix down to the file's own folder.
		if below, found := strings.CutPrefix(line, `TOPDIR = File.dirname(__FILE__).chomp!("`); found {
			prefix, isBelow := strings.CutSuffix(filepath.Dir(path), strings.TrimSuffix(below, `")`))
			if isBelow {
				config["prefix"] = prefix
			}
		}
		assignment, isSetting := strings.CutPrefix(line, `CONFIG["`)
		name, setting, isText := strings.Cut(assignment, `"] = "`)
		// A quote before the end of the line means that the value is an expression, and not one string.
		if isSetting && isText && strings.Index(setting, `"`) == len(setting)-1 {
			config[name] = strings.TrimSuffix(setting, `"`)
		}
	}
	return config
}

// expand replaces each $(name) in a text, and stops at the first name that it does not
// know. The limit ends a loop of settings that refer to each other.
func (c rubyConfig) expand(text string) string {
	const mostReferences = 50
	for range mostReferences {
		before, rest, _ := strings.Cut(text, "$(")
		name, after, _ := strings.Cut(rest, ")")
		setting, known := c[name]
		if !known {
			break
		}
		text = before + setting + after
	}
	return text
}
