//go:build unix

package ruby_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// refused is an expression that only real Ruby can evaluate. Its value is 1.
const refused = "Fiber.new { 1 }.resume"

// The ways in which facts can be run.
const (
	noRuby     = "no-ruby"
	withRuby   = "with-ruby"
	workerOnly = "worker-only"
)

// factCase is a module's files of facts, and what each fact should come to. An absent fact is left out.
type factCase struct {
	name  string
	modes []string
	files map[string]string
	want  string
	// commands is what the program `note` was given, in order.
	commands string
}

func everyMode() []string { return []string{noRuby, withRuby, workerOnly} }

func TestFactsFollowFacter(t *testing.T) {
	runFactCases(t, []factCase{
		{name: "weights", want: "a=2 b=false c=1", files: oneFile(`
Facter.add(:a) { has_weight 1; setcode { 1 } }
Facter.add(:a) { confine kernel: :linux; confine { true }; setcode { 2 } }
Facter.add(:b, weight: 9) { setcode { nil } }
Facter.add(:b) { setcode { false } }
Facter.add(:c) { setcode { 1 } }
Facter.add(:c) { setcode { 2 } }`)},
		{name: "confines", want: "list=1 block=1 dotted=1", files: oneFile(`
Facter.add(:list) { confine kernel: %w[SunOS Linux]; setcode { 1 } }
Facter.add(:block) { confine(:kernel) { |name| name == 'linux' }; setcode { 1 } }
Facter.add(:dotted) { confine 'os.family': /deb/; setcode { 1 } }
Facter.add(:other) { confine kernel: 'windows'; setcode { 1 } }
Facter.add(:raising) { confine { Facter.value(:none)['key'] }; setcode { 1 } }`)},
		{name: "aggregates", want: "merged={list => [1, 2]} summed=3", files: oneFile(`
Facter.add(:merged, type: :aggregate) do
  chunk(:second, require: :first) { |first| { 'list' => [first['list'][0] + 1] } }
  chunk(:first) { { 'list' => [1] } }
end
Facter.add(:summed, type: :aggregate) { chunk(:a) { 1 }; chunk(:b) { 2 }; aggregate { |chunks| chunks.values.sum } }`)},
		{name: "other-sources", want: "kernel=Linux timezone=CET root_home=/home/root rack=outer reader=outer", files: oneFile(`
Facter.add(:kernel) { setcode { 'ignored' } }
Facter.add(:timezone) { has_weight 1; setcode { 'CET' } }
Facter.add(:root_home) { setcode { '/home/root' } }
Facter.add(:rack) { has_weight 999; setcode { 'inner' } }
Facter.add(:reader) { setcode { Facter.value(:rack) } }`)},
		{name: "raising", want: "good=1 early=1", files: map[string]string{
			"a.rb": `
Facter.add(:raises) { has_weight 1; setcode { raise 'no luck' } }
Facter.add(:raises) { setcode { 'lighter' } }
Facter.add(:misspelled) { setcode { no_such_method } }
Facter.add(:circular) { setcode { Facter.value(:circular) } }
Facter.add(:good) { setcode { 1 } }`,
			"b.rb": "Facter.add(:early) { setcode { 1 }; raise 'no luck' }\nFacter.add(:late) { setcode { 1 } }",
		}},
		{name: "commands", want: "status=3 fallback=none line=a b", commands: "a b", files: oneFile(`
Facter.add(:status) { setcode { Facter::Core::Execution.execute('sh -c "exit 3"') && $?.exitstatus } }
Facter.add(:fallback) { setcode { Facter::Core::Execution.execute('no-such-program', on_fail: 'none') } }
Facter.add(:line) { setcode 'note a b' }`)},
		{name: "nil-inside", want: "holder=[] length=0 seen=true", files: oneFile(`
Facter.add(:holder) { setcode { [nil] } }
Facter.add(:length) { setcode { Facter.value(:holder).compact.size } }
Facter.add(:seen) { setcode { Facter.value(:holder)[0].nil? } }`)},
		{name: "added-late", want: "outer=2", files: oneFile("Facter.add(:outer) { setcode { Facter.add(:inner) { setcode { 2 } }.value } }")},
		{name: "windows-text", want: "a=1", files: oneFile("\ufeffFacter.add(:a) do\r\n  setcode { 1 }\r\nend\r\n")},
		{name: "missing-gem", want: "a=without", files: oneFile(`
Facter.add(:a) { setcode { begin; require 'no_such_gem'; rescue LoadError; 'without'; end } }`)},
		{name: "not-a-script", want: "a=1", files: oneFile("Facter.add(:a) { setcode { 1 } } unless $PROGRAM_NAME == __FILE__")},
	})
}

func TestAFactThatIsNotGatheredIsUnknown(t *testing.T) {
	const good = "\nFacter.add(:good) { setcode { 1 } }\n"
	const reader = "\nFacter.add(:reader) { setcode { Facter.value(:bad) rescue 'rescued' } }"
	runFactCases(t, []factCase{
		{name: "no-ruby", modes: []string{noRuby}, want: "bad=unknown reader=unknown good=1", files: oneFile(
			"Facter.add(:bad) { setcode { " + refused + " } }" + reader + good)},
		{name: "missing-api", want: "bad=unknown reader=unknown good=1", files: oneFile(
			"Facter.add(:bad) { setcode { Facter::Resolvers::Uname.resolve(:machine) } }" + reader + good)},
		{name: "endless-recursion", want: "bad=unknown good=1", files: oneFile(
			"def again; again; end\nFacter.add(:bad) { setcode { again } }" + good)},
		{name: "large-number", want: "disk={wwn => unknown, size => 1} good=1", files: oneFile(
			"Facter.add(:disk) { setcode { { 'wwn' => 2**65, 'size' => 1 } } }" + good)},
		{name: "dead-worker", modes: []string{withRuby, workerOnly}, want: "first=a bad=unknown good=1 last=a", commands: "a", files: oneFile(`
def noted; $noted ||= Facter::Core::Execution.execute('note a'); end
Facter.add(:first) { setcode { noted } }
Facter.add(:bad) { setcode { ` + refused + `; exit!(1) } }` + good + `Facter.add(:last) { setcode { noted } }
raise 'no luck'`)},
		{name: "unloaded-file", modes: []string{noRuby}, want: "bad=unknown caller=unknown confined=unknown good=1", files: map[string]string{
			"a.rb": refused + "\ndef shared; 1; end\nFacter.add(:bad) { setcode { 1 } }",
			"b.rb": `
Facter.add(:caller) { setcode { shared } }
Facter.add(:confined) { confine { shared }; setcode { 1 } }
Facter.add(:raising) { setcode { nil.size } }` + good,
		}},
		{name: "half-set-variable", modes: []string{noRuby}, want: "bad=unknown sibling=unknown good=1", files: map[string]string{
			"a.rb": "found = []\nFacter.add(:bad) { setcode { found << " + refused + " } }\nFacter.add(:sibling) { setcode { found.size } }",
			"b.rb": good,
		}},
	})
}

func TestTheWorkerTakesOverWithoutRepeatingCommands(t *testing.T) {
	modes := []string{withRuby}
	runFactCases(t, []factCase{
		{name: "midway", modes: modes, want: "a=[x, 1, 0, y]", commands: "load,x,y", files: oneFile(`
Facter::Core::Execution.execute('note load')
Facter.add(:a, timeout: 3600) do
  setcode { [Facter::Core::Execution.execute('note x'), ` + refused + `, $?.exitstatus, Facter::Core::Execution.execute('note y')] }
end`)},
		{name: "shared-methods", modes: modes, want: "a=x b=[1, x] c=2", commands: "x", files: map[string]string{
			"a.rb": "def noted; $noted ||= Facter::Core::Execution.execute('note x'); end\nFacter.add(:a) { setcode { noted } }",
			"b.rb": "Facter.add(:b) { setcode { Object.define_method(:late) { 2 }; [" + refused + ", noted] } }",
			"c.rb": "Facter.add(:c) { confine { late }; setcode { late } }",
		}},
		{name: "file-in-the-worker", modes: modes, want: "a=2", files: map[string]string{
			"a.rb": "Facter.add(:a) { confine { defined?(shared) }; setcode { shared } }",
			"b.rb": refused + "\ndef shared; 2; end",
		}},
		{name: "inner-fact-in-the-worker", modes: modes, want: "outer=[x, 1] inner=true", commands: "x", files: oneFile(`
found = nil
Facter.add(:outer) { setcode { [Facter::Core::Execution.execute('note x'), Facter.value(:inner) && found] } }
Facter.add(:inner) { setcode { found = ` + refused + `; true } }`)},
	})
}

func TestGatheringFailsIfTheMissingFactsHaveNoNames(t *testing.T) {
	custom, _ := setUpFacts(t, noRuby, oneFile(refused+"\n%w[a b].each { |name| Facter.add(name) { setcode { 1 } } }"))
	_, err := custom.Gather(t.Context(), value.NewHash(0), value.NewHash(0))
	if err == nil || !strings.Contains(err.Error(), "no telling which they are") {
		t.Errorf("got %v, want a failure", err)
	}
}

func oneFile(text string) map[string]string { return map[string]string{"site.rb": text} }

func runFactCases(t *testing.T, cases []factCase) {
	t.Helper()
	for _, c := range cases {
		if c.modes == nil {
			c.modes = everyMode()
		}
		for _, mode := range c.modes {
			t.Run(c.name+"/"+mode, func(t *testing.T) { checkFacts(t, c, mode) })
		}
	}
}

func checkFacts(t *testing.T, c factCase, mode string) {
	t.Helper()
	custom, notesPath := setUpFacts(t, mode, c.files)
	builtIn := value.NewHash(4).
		Put("kernel", value.String("Linux")).
		Put("timezone", value.String("UTC")).
		Put("root_home", value.String("/root")).
		Put("os", value.NewHash(1).Put("family", value.String("Debian")))
	found, err := custom.Gather(t.Context(), builtIn, value.NewHash(1).Put("rack", value.String("outer")))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for name, v := range found.All() {
		got = append(got, name.String()+"="+describe(v))
	}
	if strings.Join(got, " ") != c.want {
		t.Errorf("got %s, want %s; the unknown ones are %v", got, c.want, value.Unknowns(found))
	}
	// There is no file if no command ran.
	notes, _ := os.ReadFile(notesPath)
	if commands := strings.ReplaceAll(strings.TrimSpace(string(notes)), "\n", ","); commands != c.commands {
		t.Errorf("the commands were %q, want %q", commands, c.commands)
	}
}

func describe(v value.Value) string {
	switch v := v.(type) {
	case value.Unknown:
		return "unknown"
	case *value.Hash:
		var entries []string
		for key, element := range v.All() {
			entries = append(entries, key.String()+" => "+describe(element))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return v.String()
}

// setUpFacts writes a module, and a PATH that has only sh, perhaps ruby, and a program `note` that prints and records its arguments.
func setUpFacts(t *testing.T, mode string, files map[string]string) (custom ruby.Facts, notesPath string) {
	t.Helper()
	bin := t.TempDir()
	linkProgram(t, bin, "sh")
	if mode != noRuby {
		linkProgram(t, bin, "ruby")
	}
	notesPath = filepath.Join(bin, "notes")
	writeFile(t, filepath.Join(bin, "note"), fmt.Sprintf("#!/bin/sh\necho \"$*\"\necho \"$*\" >>'%s'\n", notesPath))
	t.Setenv("PATH", bin)
	lib := filepath.Join(t.TempDir(), "site", "lib")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		writeFile(t, filepath.Join(lib, "facter", name), files[name])
	}
	log := func(level, message string) { t.Log(level, message) }
	return ruby.Facts{LibDirs: []string{lib}, RealRuby: mode == workerOnly, Log: log}, notesPath
}

func linkProgram(t *testing.T, dir, name string) {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s", name)
	}
	if err := os.Symlink(path, filepath.Join(dir, name)); err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}
