//go:build unix

package apply_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestOrderRefreshAndFailure(t *testing.T) {
	for _, c := range []struct{ name, code, want string }{
		{"declaration breaks ties", `
			exec { 'true z':; 'true needy': require => Exec['true late']; 'true m':; 'true late':; 'true first': before => Exec['true m'] }`, `
			Exec[true z] returns
			Exec[true late] returns
			Exec[true needy] returns
			Exec[true first] returns
			Exec[true m] returns`},
		{"an empty class keeps order and passes on no refresh", `
			class hollow { } include hollow
			mark { 'deaf': refreshonly => true; 'after': }
			notify { 'before': } ~> Class['hollow'] ~> Mark['deaf', 'after']`, `
			Notify[before] message
			Exec[after] returns`},
		{"many changes cross containers as one refresh, which is relayed", `
			class config { file { ['~/a', '~/b']: content => 'x' } }
			class held { mark { 'held': refreshonly => true } }
			class floating { mark { 'floating': refreshonly => true } }
			class run { contain held include floating }
			include config, run
			Class['config'] ~> Class['run'] ~> anchor { 'done': } ~> mark { 'relayed': refreshonly => true }`, `
			File[~/a] ensure
			File[~/b] ensure
			Exec[held] refresh
			Anchor[done] refresh
			Exec[relayed] refresh`},
		{"a failure skips only its dependents", `
			class broken { exec { 'false': } notify { 'sibling': } }
			include broken
			Class['broken'] -> notify { 'child': } -> notify { 'grandchild': }
			notify { 'unrelated': }`, `
			Exec[false] returns=failure
			Notify[sibling] message
			Notify[child] skipped
			Notify[grandchild] skipped
			Notify[unrelated] message`},
		{"an explicit relationship beats an implied one", `
			file { '~/d/f': ensure => absent, before => File['~/d']; '~/d/g': ensure => file; '~/d': ensure => directory }`, `
			File[~/d] ensure
			File[~/d/g] ensure`},
		{"stages", `
			notify { 'main': }
			stage { 'early': before => Stage['main'] }
			class prepare { notify { 'early': } } class { 'prepare': stage => 'early' }`, `
			Notify[early] message
			Notify[main] message`},
		{"noop travels as noop", `
			file { '~/dry': content => 'x', noop => true } ~> mark { 'a': refreshonly => true } ~> mark { 'b': refreshonly => true }`, `
			File[~/dry] ensure=noop
			Exec[a] refresh=noop
			Exec[b] refresh=noop`},
	} {
		t.Run(c.name, func(t *testing.T) { applytest.New(t).Apply(c.code, c.want) })
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	for code, want := range map[string]string{
		"notify { 'a': }\n-> notify { 'b': } -> Notify['a']": `
			-e:2: dependency cycle:
			Notify[a] (-e:2) comes before
			Notify[b] (-e:3) comes before
			Notify[a]`,
		"file { 'a': path => '~/x'; }\nfile { 'b': path => '~/y/../x' }": "-e:3: File[b]: it is the same resource as File[a] (-e:2)",
		"file { '~/x': mode => 644 }\nfile { 'relative': }": `
			-e:2: File[~/x]: mode must be a string such as '0644' or 'u=rw,go=r', not 644
			-e:3: File[relative]: path must be an absolute path`,
		"notify { 'a': schedule => 'none' }":               "-e:2: Notify[a]: its schedule 'none' is not declared",
		"schedule { 's': range => '25 - 26' }":             `-e:2: Schedule[s]: range must be two times of day, as '2:30 - 4', not "25 - 26"`,
		"file { '~/x': force => Sensitive('hunter2') }":    "-e:2: File[~/x]: force must be true or false",
		"file { '~/x': backup => 'nowhere' }":              "-e:2: File[~/x]: backup names the filebucket 'nowhere', which is not declared",
		"exec { 'ls': provider => posix, creates => 'x' }": "-e:2: Exec[ls]: creates must be absolute paths, not \"x\"",
	} {
		site := applytest.New(t)
		report, err := site.Run(t.Context(), "file { '~/first': ensure => file }\n"+code)
		if err == nil || report.DetailedExitCode() != 1 {
			t.Fatalf("%s was accepted", code)
		}
		site.Expect("the error", err.Error(), want)
		site.Expect("the site", site.Tree("."), "")
	}
}

func TestNoopAndItsOverrides(t *testing.T) {
	const code = `notify { 'insists': noop => false; 'obeys': }`
	site := applytest.New(t)
	site.Apply(`notify { 'real': }`, "Notify[real] message")
	site.Options.Noop = true
	site.Apply(code, "Notify[insists] message\nNotify[obeys] message=noop")
	site.Options.ForceNoop = true
	site.Apply(code, "Notify[insists] message=noop\nNotify[obeys] message=noop")
	last, err := os.ReadFile(filepath.Join(site.Options.VarDir, "state", "last_run_report.yaml"))
	if err != nil || !strings.Contains(string(last), "Notify[real]") {
		t.Errorf("the record of the real run is gone: %v", err)
	}
}

func TestTagsAndSchedules(t *testing.T) {
	site := applytest.New(t)
	site.Options.Tags, site.Options.SkipTags = []string{"WEB"}, []string{"slow"}
	site.Apply(`notify { 'other':; 'slow': tag => [web, slow] } -> notify { 'web': tag => web }`,
		"Notify[other] skipped\nNotify[slow] skipped\nNotify[web] message")

	const code = `schedule { 'rare': period => weekly } notify { 'weekly': schedule => rare; 'never': schedule => never }`
	site = applytest.New(t)
	site.Apply(code, "Notify[weekly] message\nNotify[never] skipped")
	site.Apply(code, "Notify[weekly] skipped\nNotify[never] skipped")
	site.Options.IgnoreSchedules = true
	site.Apply(code, "Notify[weekly] message\nNotify[never] message")
}

func TestDriftIsToldFromANewWish(t *testing.T) {
	site := applytest.New(t)
	corrective := func(content, want string) bool {
		return site.Apply(`file { '~/f': content => '`+content+`' }`, want).Counts().Corrective > 0
	}
	created := corrective("one", "File[~/f] ensure")
	site.Put("f=edited")
	reverted := corrective("one", "File[~/f] content")
	if updated := corrective("two", "File[~/f] content"); created || !reverted || updated {
		t.Errorf("corrective: created %v, reverted %v, updated %v", created, reverted, updated)
	}
}

func TestAudit(t *testing.T) {
	const code = `file { '~/f': audit => [content, mode] } ~> mark { 'told': refreshonly => true }`
	site := applytest.New(t)
	site.Put("f=one")
	site.Apply(code, "")
	site.Put("f=two")
	site.Converge(code, "File[~/f] content=audit\nExec[told] refresh")
}

func TestDeferred(t *testing.T) {
	const code = `
		exec { 'printf made >token': creates => '~/token' }
		-> file { '~/d/copy': content => Deferred('upcase', [Deferred('file', ['~/token'])]) }
		file { '~/d': ensure => directory }`
	site := applytest.New(t)
	if _, err := site.Run(t.Context(), code); err == nil || site.Tree(".") != "" {
		t.Fatalf("a call that fails before the run gave %v, and left %q", err, site.Tree("."))
	}
	site.Options.LazyDeferred = true
	site.Apply(code, "Exec[printf made >token] returns\nFile[~/d] ensure\nFile[~/d/copy] ensure")
	site.Expect("the copy", site.Read("d/copy"), "MADE")
}

func TestSecretsAppearNowhere(t *testing.T) {
	site := applytest.New(t)
	site.Put("old=hunter2 old", "quiet=hunter2 old", "checked=old", "shown=before\n")
	var heard strings.Builder
	site.Options.ShowDiff = true
	site.Options.Observer.Logged = func(entry apply.LogEntry) { heard.WriteString(entry.Message) }
	report := site.Apply(`
		$secret = Sensitive('hunter2')
		file {
		  '~/old': content => $secret;
		  '~/quiet': content => 'hunter2', show_diff => false;
		  '~/checked': content => 'hunter2', show_diff => false, validate_cmd => 'cat %; false';
		  '~/sourced': source => Sensitive('~/hunter2');
		  '~/shown': content => "after\n";
		}
		exec {
		  'prints': command => Sensitive('echo hunter2; false');
		  'missing': command => Sensitive('hunter2 now'), provider => posix;
		  'env': environment => [Sensitive('A=hunter2')], logoutput => true;
		}
		notify { 'tell': message => Deferred('sprintf', ['%s', $secret]) }`, `
		File[~/old] content
		File[~/quiet] content
		File[~/checked] content=failure
		File[~/sourced] resource=failure
		File[~/shown] content
		Exec[prints] returns=failure
		Exec[missing] returns=failure
		Exec[env] returns
		Notify[tell] message`)
	encoded, err := json.Marshal(report)
	site.Must(err)
	state := applytest.At(t, site.Options.VarDir, "").Tree("state")
	if all := heard.String() + string(encoded) + state; strings.Contains(all, "hunter2") {
		t.Errorf("a secret is in %s", all)
	}
	if diff := report.Resources[4].Events[0].Diff; !strings.HasSuffix(diff, "-before\n+after\n") {
		t.Errorf("the diff of a file that is no secret is %q", diff)
	}
}

func TestPuppetsFormats(t *testing.T) {
	site := applytest.New(t)
	site.Options.GraphDir = site.Path("graphs")
	title := strings.Repeat("é: \"long\" #\n", 150)
	site.Apply(`class app { notify { 'a': } ~> exec { 'false': refreshonly => true } } include app`, "Notify[a] message\nExec[false] refresh=failure")
	site.Expect("the relationships", strings.SplitAfter(site.Read("graphs/relationships.dot"), "\"Exec[false]\"\n")[1],
		`"Notify[a]" -> "Exec[false]" [style=dashed]`+"\n}")
	report, err := site.Run(t.Context(), `class app { notify { '`+title+`': } exec { 'false': } } include app`)
	site.Must(err)

	var read struct {
		Status   string
		Statuses map[string]struct {
			Failed bool
			Path   []string `yaml:"containment_path"`
			Events []struct{ Property, Status string }
		} `yaml:"resource_statuses"`
	}
	site.Must(yaml.Unmarshal(report.PuppetReport(), &read))
	failed := read.Statuses["Exec[false]"]
	site.Expect("the path", strings.Join(failed.Path, "/"), "Stage[main]/App/Exec[false]")
	if events := read.Statuses["Notify["+title+"]"].Events; read.Status != "failed" || !failed.Failed || len(events) != 1 || events[0].Status != "success" {
		t.Errorf("the report reads as %+v", read)
	}
	var summary struct{ Resources map[string]int }
	site.Must(yaml.Unmarshal(report.PuppetSummary(), &summary))
	if r := summary.Resources; r["total"] != 2 || r["changed"] != 1 || r["failed"] != 1 || report.DetailedExitCode() != 6 {
		t.Errorf("the summary reads as %v, and the exit code is %d", r, report.DetailedExitCode())
	}
}

func TestNewerStateIsRefused(t *testing.T) {
	site := applytest.New(t)
	applytest.At(t, site.Options.VarDir, "").Put("state/owed_refreshes=bunraku owed 2\n")
	if _, err := site.Run(t.Context(), `notify { 'a': }`); err == nil || !strings.Contains(err.Error(), "is in format 2") {
		t.Errorf("the error is %v", err)
	}
}
