//go:build linux

package windows

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// linux is bunraku for this system, with a server's data.
type linux struct {
	t             *testing.T
	program, data string
}

// start runs a command until the test ends, and returns its output.
func (l linux) start(args ...string) *bufio.Scanner {
	cmd := exec.CommandContext(deadline(l.t), l.program, args...)
	var log strings.Builder
	out, err := cmd.StdoutPipe()
	check(l.t, err)
	cmd.Stderr = cmd.Stdout
	check(l.t, cmd.Start())
	l.t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if l.t.Failed() {
			l.t.Logf("%s:\n%.5000s", args[0], &log)
		}
	})
	lines := bufio.NewScanner(io.TeeReader(out, &log))
	lines.Buffer(nil, 2<<20)
	return lines
}

func (l linux) admin() string { return "--credentials=" + filepath.Join(l.data, "admin.pem") }

// serve starts a server, and returns the flags that enrol a node with it.
func serve(t *testing.T, data string) (linux, []string) {
	l := linux{t, filepath.Join(t.TempDir(), "bunraku"), data}
	if output, err := finish(exec.CommandContext(deadline(t), "go", "build", "-buildvcs=false", "-o", l.program, moduleRoot+"/cmd/bunraku")); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	lines := l.start("server", "--config", os.DevNull, "--confdir", data, "--datadir", data, "--codedir", data, "--listen", "127.0.0.1:0")
	return l, strings.Fields(awaitLine(t, lines, "bunraku agent "))
}

// awaitLine returns the rest of the next line that holds some text.
func awaitLine(t *testing.T, lines *bufio.Scanner, text string) string {
	t.Helper()
	for lines.Scan() {
		if _, rest, found := strings.Cut(lines.Text(), text); found {
			return rest
		}
	}
	t.Fatalf("the command ended without printing %q", text)
	return ""
}

// awaitRun reads the events that a watcher prints up to the end of a run, and returns the resources that changed or failed on the way.
func awaitRun(t *testing.T, lines *bufio.Scanner) (outcomes []string) {
	t.Helper()
	for lines.Scan() {
		var e struct {
			Type string
			Data struct{ Type, Title string }
		}
		check(t, json.Unmarshal(lines.Bytes(), &e))
		switch e.Type {
		case "bunraku.run.finished.v1":
			return outcomes
		case "bunraku.resource.changed.v1":
			outcomes = append(outcomes, e.Data.Type+" "+e.Data.Title)
		case "bunraku.resource.failed.v1":
			outcomes = append(outcomes, lines.Text())
		}
	}
	t.Fatal("the watcher ended before the run")
	return nil
}

// It is not parallel, since it uses the prefix's only settings and state.
func TestAnAgentOfALinuxServer(t *testing.T) {
	const node, home = "win01.example.com", `C:\ProgramData\Bunraku`
	dir := folder(t, map[string]string{"depot/docs/read me.txt": "hello"})
	buildMSI(t, dir+"/depot/product.msi", "Fleet Product", "1.0.0")
	buildInstaller(t, dir+"/setup.exe", "Fleet Tool", "2.0") // It logs beside where it is built, which must be outside the tree.
	check(t, os.Rename(hostPath(dir+"/setup.exe"), hostPath(dir+"/depot/setup.exe")))
	installService(t, dir+"/worker.exe", "Worker")
	code := standIns(map[string]string{"registry": "registry_key registry_value"})
	code["modules/base/files/tree/motd.txt"] = "from a module"
	code["environments/production/manifests/site.pp"] = fmt.Sprintf(`
		file { '%[1]s/packages': ensure => directory, source => '%[2]s', recurse => true }
		-> package { 'Fleet Product': source => '%[1]s/packages/product.msi' }
		-> package { 'Fleet Tool': source => '%[1]s/packages/setup.exe' }
		-> registry_key { 'HKLM\Software\Fleet': ensure => present }
		-> registry_value { 'HKLM\Software\Fleet\Family': data => $facts['os']['family'] }
		-> service { 'Worker': ensure => running }
		-> file { '%[1]s\tree': source => 'puppet:///modules/base/tree', recurse => true }`, dir, winePath(hostPath(dir+"/depot")))
	server, join := serve(t, hostPath(folder(t, code)))
	check(t, os.RemoveAll(hostPath(home)))
	t.Cleanup(func() { check(t, os.RemoveAll(hostPath(home))) })

	t.Cleanup(func() {
		apply(t, 2, `package { ['Fleet Product', 'Fleet Tool']: ensure => absent } service { 'Worker': ensure => stopped }`)
		wine(t, 0, "reg", "delete", `HKLM\Software\Fleet`, "/f")
	})

	t.Log("the node enrols, and a noop run changes nothing")
	wine(t, 0, append([]string{bunraku, "agent", "--onetime", "--noop", "--certname", node}, join...)...)
	wantNames(t, dir, "depot worker.exe")
	events := server.start("watch", "--json", server.admin())
	awaitLine(t, events, "Watching")

	t.Log("a run streams its changes")
	wine(t, 2, bunraku, "agent", "--test")
	changed := awaitRun(t, events)
	for _, want := range []string{
		"File " + dir + "/packages/docs/read me.txt", "Package Fleet Product", "Package Fleet Tool", `Registry_value HKLM\Software\Fleet\Family`, "Service Worker",
	} {
		if !slices.Contains(changed, want) {
			t.Errorf("no event says that %s changed: %q", want, changed)
		}
	}
	mentions(t, wine(t, 0, "reg", "query", `HKLM\Software\Fleet`), "windows")

	t.Log("as a service, it runs on request and mends only what is wrong")
	check(t, os.MkdirAll(hostPath(home+`\etc`), 0o755))
	check(t, os.WriteFile(hostPath(home+`\etc\bunraku.conf`), []byte("[agent]\r\nruninterval = never\r\n"), 0o600))
	wine(t, 0, "net", "stop", "Worker")
	wine(t, 0, "sc", "create", "bunraku", "binpath=", bunraku+" agent")
	t.Cleanup(func() { wine(t, 0, "sc", "delete", "bunraku") })
	wine(t, 0, "net", "start", "bunraku")
	server.start("run", node, "--wait", "0", server.admin())
	if changed := awaitRun(t, events); !slices.Equal(changed, []string{"Service Worker"}) {
		t.Errorf("the second run changed %q", changed)
	}
	wantFiles(t, dir, map[string]string{"packages/docs/read me.txt": "hello", "tree/motd.txt": "from a module", "setup.exe.log": "setup\n"})

	apply(t, 2, `service { 'bunraku': ensure => stopped }`)
	mentions(t, read(t, home+`\var\log\agent.log`), "the agent is running", "Worker", "the service has stopped")
}
