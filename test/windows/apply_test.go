//go:build linux

package windows

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// standIns returns the files of some modules by their types, which are just enough for the built-in types to be used.
func standIns(types map[string]string) map[string]string {
	files := map[string]string{}
	for module, names := range types {
		files["modules/"+module+"/metadata.json"] = `{"name": "puppetlabs-` + module + `", "version": "1.0.0"}`
		for name := range strings.FieldsSeq(names) {
			files["modules/"+module+"/lib/puppet/type/"+name+".rb"] = ""
		}
	}
	return files
}

// converge applies code twice, and wants changes only from the first run.
func converge(t *testing.T, dir, code string) {
	t.Helper()
	code = fmt.Sprintf("$dir = '%s'\n%s", dir, code)
	modules := folder(t, standIns(map[string]string{"stdlib": "file_line", "inifile": "ini_setting", "concat": "concat_file concat_fragment", "host_core": "host"}))
	flags := []string{"--vardir", dir + "/var", "--modulepath", modules + "/modules"}
	apply(t, 2, code, flags...)
	if second := apply(t, 0, code, flags...); strings.Contains(second, "by hand") {
		t.Errorf("the second run found an edit:\n%s", second)
	}
}

func wantFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got := read(t, dir+"/"+name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func wantNames(t *testing.T, dir, want string) {
	t.Helper()
	entries, err := os.ReadDir(hostPath(dir))
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("%s has %q, want %q", dir, got, want)
	}
}

func TestFacts(t *testing.T) {
	dir := folder(t, map[string]string{"a.bat": "@echo role=web\r\n", "notes.md": "no=fact"})
	var facts struct {
		Kernel, OSFamily, System32, Role, No string
		ProcessorCount                       int
		Identity                             struct{ Privileged bool }
		OS                                   struct{ Architecture string }
	}
	output := wine(t, 0, bunraku, "facts", "--json", "--external-dir", dir)
	check(t, json.Unmarshal([]byte(output), &facts))
	got := fmt.Sprint(facts.Kernel, facts.OSFamily, facts.OS, facts.Identity, facts.ProcessorCount > 0, facts.System32, facts.Role, facts.No)
	if got != `windowswindows{x64} {true} trueC:\windows\system32web` {
		t.Errorf("got %s from:\n%s", got, output)
	}
}

func TestRubyFact(t *testing.T) {
	dir := folder(t, map[string]string{"tools/.keep": ""})
	rubyFact := func() string {
		var facts struct {
			Ruby        struct{ Platform, SiteDir string }
			RubyVersion string
		}
		line := fmt.Sprintf(`set PATH=%s\tools&& %s facts --json`, dir, bunraku)
		check(t, json.Unmarshal([]byte(wine(t, 0, "cmd", "/c", line)), &facts))
		return strings.TrimSpace(facts.RubyVersion + " " + facts.Ruby.Platform + " " + facts.Ruby.SiteDir)
	}
	if got := rubyFact(); got != "" {
		t.Errorf("with no Ruby the fact is %q", got)
	}
	compile(t, dir+"/tools/ruby.exe", "testdata/ruby.c")
	mentions(t, rubyFact(), "3.2.5 x64-mingw-ucrt ", `\tools\ruby.exe`)

	const puppetLabs = `C:\Program Files\Puppet Labs`
	check(t, os.MkdirAll(hostPath(puppetLabs+`\Puppet\puppet\bin`), 0o755))
	t.Cleanup(func() { check(t, os.RemoveAll(hostPath(puppetLabs))) })
	compile(t, puppetLabs+`\Puppet\puppet\bin\ruby.exe`, "testdata/ruby.c")
	mentions(t, rubyFact(), `\puppet\bin\ruby.exe`)
}

func TestFiles(t *testing.T) {
	dir := folder(t, map[string]string{
		"depot/Readme.txt": "new", "depot/sub/b.txt": "b", "copy/README.TXT": "old", "copy/stray.txt": "", "copy/kept.txt": "kept", "copy/X.LOG": "",
		"locked.txt": "old", "gone.txt": "", "crlf.txt": "a=1\r\nb=2\r\n", "app.ini": "[main]\r\nx = 1\r\n",
	})
	check(t, os.Chmod(hostPath(dir+"/locked.txt"), 0o444))
	check(t, os.Chmod(hostPath(dir+"/gone.txt"), 0o444))
	converge(t, dir, fmt.Sprintf(`
		file { "${dir}\\NEW\\inner.txt": content => "one\ntwo\n" }
		file { "${dir}/new/": ensure => directory }
		file { "${dir}/copy": ensure => directory, source => '%s', recurse => true, purge => true, ignore => '*.log' }
		file { "${dir.upcase}\\COPY\\KEPT.TXT": }
		file { "${dir}/url.txt": source => "file:///${dir}/depot/sub/b.txt" }
		file { "${dir}/unc.txt": source => "\\\\?\\${dir}/depot/sub/b.txt" }
		file { "${dir}/locked.txt": content => 'new', validate_cmd => 'cmd.exe /c type %%' }
		file { "${dir}/gone.txt": ensure => absent }
		file_line { 'b': path => "${dir}/CRLF.txt", line => 'b=3', match => '^b=\d$' }
		file_line { 'c': path => "${dir}/crlf.txt", line => 'c=4' }
		ini_setting { 'y': path => "${dir}/app.ini", section => 'main', setting => 'y', value => '2' }
		host { 'db': ip => '192.0.2.1', target => "${dir}/hosts" }
		concat_file { "${dir}/whole.txt": }
		concat_fragment { 'part': target => "${dir}/whole.txt", content => 'part' }
	`, winePath(hostPath(dir+"/depot"))))
	wantFiles(t, dir, map[string]string{
		"new/inner.txt": "one\ntwo\n", "copy/README.TXT": "new", "copy/sub/b.txt": "b", "url.txt": "b", "unc.txt": "b", "locked.txt": "new",
		"crlf.txt": "a=1\r\nb=3\r\nc=4\r\n", "app.ini": "[main]\r\nx = 1\r\ny = 2\r\n", "hosts": "192.0.2.1\tdb\r\n", "whole.txt": "part",
	})
	wantNames(t, dir+"/copy", "README.TXT X.LOG kept.txt sub")
	wantNames(t, dir, "app.ini copy crlf.txt depot hosts locked.txt new unc.txt url.txt var whole.txt")
	if info, err := os.Stat(hostPath(dir + "/locked.txt")); err != nil || info.Mode()&0o222 != 0 {
		t.Errorf("the file is no longer read-only: %v, %v", info, err)
	}
}

func TestWhatCannotBeDoneFailsByName(t *testing.T) {
	dir := folder(t, map[string]string{"twins/a.txt": "", "twins/A.txt": ""})
	mentions(t, apply(t, 1, `file { ['C:/Twice', 'c:\twice']: }`), "the same resource as File[C:/Twice]")
	mentions(t, apply(t, 6, "$dir = '"+dir+`'
		file { ["${dir}/nul.txt", "${dir}/a:b"]: content => '' }
		file { "${dir}/copy": source => "${dir}/twins", recurse => true }
		file { "${dir}/owned": content => '', owner => 'nobody here' }
		file { "${dir}/secret": content => 's', owner => 'Administrators', group => 'Users', mode => '0600' }
		file { "${dir}/closed": ensure => directory, mode => '0750' }
		exec { 'true': provider => shell }
		exec { 'C:/windows/system32/cmd.exe': user => 'bob' }
		cron { 'job': command => 'x' }
	`), "stands for a device", `"a:b" cannot be a name`, "one name on Windows", "'nobody here': there is no such account",
		"provider shell is not implemented", "user, group and umask are not implemented", "cron is not implemented on Windows")
	wantNames(t, dir, "closed secret twins")
}

// Wine shows a file's mode as its access list, and turns a list that is set into a mode.
func TestNewContentKeepsTheAccessList(t *testing.T) {
	dir := folder(t, map[string]string{"secret": "old"})
	check(t, os.Chmod(hostPath(dir+"/secret"), 0o600))
	apply(t, 2, fmt.Sprintf(`file { '%s/secret': content => new }`, dir), "--vardir", dir+"/var")
	info, err := os.Stat(hostPath(dir + "/secret"))
	check(t, err)
	if info.Mode()&0o007 != 0 {
		t.Errorf("the file has been opened to everyone: %v", info.Mode())
	}
}

func TestALineIsAddedBesideANUL(t *testing.T) {
	dir := folder(t, map[string]string{"odd.txt": "a\x00\x00b\r\n"})
	converge(t, dir, `file_line { c: path => "${dir}/odd.txt", line => c }`)
	mentions(t, read(t, dir+"/odd.txt"), "b\r\nc")
}

func TestFilesInUse(t *testing.T) {
	dir := folder(t, map[string]string{"shared.txt": "old", "held.txt": "old", "site.pp": ""})
	compile(t, dir+"/hold.exe", "testdata/hold.c")
	check(t, os.WriteFile(hostPath(dir+"/site.pp"), fmt.Appendf(nil, `file { ['%[1]s/shared.txt', '%[1]s/held.txt']: content => 'new' }`, dir), 0o644))
	output := wine(t, 6, dir+"/hold.exe", dir+"/shared.txt", dir+"/held.txt", fmt.Sprintf("%s apply --detailed-exitcodes --vardir %[2]s/var %[2]s/site.pp", bunraku, dir))
	mentions(t, output, "held.txt, which another program has in use")
	wantFiles(t, dir, map[string]string{"shared.txt": "new", "held.txt": "old"})
	wantNames(t, dir, "held.txt hold.exe shared.txt site.pp var")
}

func TestExec(t *testing.T) {
	dir := folder(t, map[string]string{"job.bat": "@echo %1 %WORD%> made.txt\r\n"})
	compile(t, dir+"/powershell.exe", "testdata/powershell.c")
	check(t, os.Link(hostPath(dir+"/powershell.exe"), hostPath(dir+"/pwsh.exe")))
	output := apply(t, 6, "$dir = '"+dir+`'
		Exec { path => "${dir};C:/windows/system32", logoutput => true }
		exec { 'job one': cwd => $dir, environment => 'WORD=two', unless => 'cmd /c exit 127' }
		exec { 'C:/windows/system32/cmd.exe /c echo "a  b"& exit 3010': returns => 3010 }
		exec { 'guarded': command => 'cmd /c exit 9', creates => "${dir}/JOB.bat" }
		exec { 'Write-Output "é"': provider => powershell }
		exec { 'Get-Date': provider => pwsh }
		exec { 'slow': command => "cmd /c ${dir}\\powershell.exe --hang", timeout => 0.5 }
	`)
	const options = "-NoProfile -NonInteractive -NoLogo -ExecutionPolicy Bypass -File"
	mentions(t, output, `"a  b"`, "powershell.exe "+options, "pwsh.exe "+options, `Write-Output "é"`, "exit $LASTEXITCODE", "timed out")
	if strings.Contains(output, "status") {
		t.Errorf("a command failed:\n%s", output)
	}
	wantFiles(t, dir, map[string]string{"made.txt": "one two\r\n"})
}
