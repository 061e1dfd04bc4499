//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	// killCommand, as a fault, kills the command that is running aws.
	killCommand = "kill -KILL $PPID; exit 1"
	killed      = -1
	createWeb   = "create web --role web --profile small"
	destroyWeb  = "destroy web --yes"
)

// cloud is a server, and the folder in which testdata/aws keeps its instances.
type cloud struct{ *single }

func startCloud(t *testing.T) cloud {
	t.Parallel()
	c := cloud{newSingle(t, "[profile small]\nprovider = ec2\nregion = eu-west-1\nimage = ami-01\nsize = t3.small\nnetwork = subnet-01")}
	c.write("cloud/account", "111")
	c.write("web/.keep", "")
	return c
}

func (c cloud) machineCommand(line string) *exec.Cmd {
	standIn, err := filepath.Abs("testdata")
	check(c.t, err)
	args := append(strings.Fields("machine "+line), "--credentials", c.path("a", "admin.pem"), "--config", c.path("bunraku.conf"))
	cmd := command(c.t, args...)
	cmd.Env = append(os.Environ(), "PATH="+standIn+":"+os.Getenv("PATH"), "CLOUD="+c.path("cloud"), "TMPDIR="+c.path("cloud"))
	return cmd
}

// machine runs `bunraku machine`, and checks how it ends and a part of what it prints.
func (c cloud) machine(status int, line, want string) string {
	c.t.Helper()
	return c.answer("", status, line, want)
}

func (c cloud) answer(input string, status int, line, want string) string {
	c.t.Helper()
	cmd := c.machineCommand(line)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
		c.t.Fatalf("machine %s: %v, want status %d and %q in:\n%s", line, err, status, want, output)
	}
	return string(output)
}

// instances returns the folders of the instances, and fails unless there are so many.
func (c cloud) instances(want int) []string {
	c.t.Helper()
	found, err := filepath.Glob(c.path("cloud", "i-*"))
	if err != nil || len(found) != want {
		c.t.Fatalf("the instances are %q (%v), want %d", found, err, want)
	}
	return found
}

// boot does one run with the token in the only instance's user data.
func (c cloud) boot(status int) {
	c.t.Helper()
	token := regexp.MustCompile(`bk1\.\w+\.\w+`).FindString(read(c.t, filepath.Join(c.instances(1)[0], "user-data")))
	c.runAgent(status, "--test", "--certname", "web", "--token", token, "--vardir", c.path("web", "var"))
}

// wantState checks the states of all machines, and the number of web's tokens that are still good.
func (c cloud) wantState(want string, wantTokens int) {
	c.t.Helper()
	var machines []struct{ State string }
	listed, _ := c.operate(0, "machine", "list", "--json")
	check(c.t, json.Unmarshal([]byte(listed), &machines))
	tokens, _ := c.operate(0, "ca", "token", "list")
	if got := strings.Trim(fmt.Sprint(machines), "[{}]"); got != want || len(regexp.MustCompile(` web +- `).FindAllString(tokens, -1)) != wantTokens {
		c.t.Fatalf("the state is %q, want %q and %d unused tokens in:\n%s", got, want, wantTokens, tokens)
	}
}

func TestAMachineIsCreatedAndDestroyedWhereverTheCommandsAreKilled(t *testing.T) {
	c := startCloud(t)
	for _, point := range []string{"before-describe-instances", "before-run-instances", "after-run-instances"} {
		c.write("cloud/"+point, killCommand)
		c.machine(killed, createWeb, "")
		if point == "before-run-instances" {
			c.machine(1, destroyWeb, "may yet appear")
		}
	}
	c.wantState("creating", 2)
	c.machine(1, "create web --role db --profile small", `already recorded with the role "web"`)
	creating := launch(t, c.machineCommand(createWeb))
	creating.await(creating.stdout, "created: i-")
	c.boot(2)
	creating.await(creating.stdout, "its first run succeeded: 1 changed")
	c.wantState("enrolled", 0)
	c.machine(0, createWeb, "its first run succeeded: 1 changed")

	c.answer("", 1, "destroy web", "nothing was done")
	c.answer("yes\n", 1, "destroy web", "nothing was done")
	c.write("cloud/account", "222")
	c.machine(1, destroyWeb, "now leads to the AWS account 222")
	c.write("cloud/account", "111")
	for _, point := range []string{"before-terminate-instances", "after-terminate-instances"} {
		c.write("cloud/"+point, killCommand)
		c.machine(killed, destroyWeb, "")
		c.machine(1, createWeb, "is being destroyed")
	}
	c.answer("web\n", 0, "destroy web", "Destroyed web")
	c.machine(0, destroyWeb, "already been destroyed")
	c.wantState("", 0)
	if nodes, _ := c.operate(0, "nodes", "--json"); strings.TrimSpace(nodes) != "[]" {
		t.Errorf("the nodes are %s", nodes)
	}
	recorded, _ := c.operate(0, "watch", "web", "--since", "1h", "--json")
	byName := decodeLines(t, recorded)
	for _, step := range []string{"requested", "created", "destroying", "destroyed"} {
		one(t, byName, "machine."+step)
	}

	// The name is free, and the next machine has a client token of its own.
	c.machine(0, createWeb+" --timeout 0", "is the instance")
	c.instances(2)
}

func TestTheCloudsErrorIsShownAndTheTokenWithdrawn(t *testing.T) {
	c := startCloud(t)
	c.write("cloud/before-run-instances", "echo 'An error occurred (Unsupported): no <such> size' >&2; exit 254")
	c.machine(1, createWeb, "\nAn error occurred (Unsupported): no <such> size\n")
	c.wantState("failed", 0)
	c.machine(0, destroyWeb, "Destroyed web")

	// Here the cloud has made the instance, and is then out of reach.
	c.write("cloud/after-run-instances", `echo 'exit 255' >"$CLOUD/before-describe-instances"; echo 'Read timeout' >&2; exit 255`)
	c.machine(1, createWeb, "Read timeout")
	c.wantState("failed", 0)
	c.boot(1)
	c.machine(1, createWeb+" --timeout 10ms", "no run of it has ended")
	c.write("code/environments/production/manifests/site.pp", "fail('no such role')")
	c.boot(1)
	if said := c.machine(1, createWeb, "its first run failed"); !strings.Contains(said, "no such role") {
		t.Errorf("it does not say why:\n%s", said)
	}
}

func TestACallWithNoClearAnswerMayYetMakeAnInstance(t *testing.T) {
	c := startCloud(t)
	for name, said := range map[string]string{"web": "Read timeout on endpoint URL", "db": "An error occurred (InternalError) when calling"} {
		c.write("cloud/before-run-instances", "echo '"+said+"' >&2; exit 255")
		c.machine(1, "create "+name+" --role web --profile small", said)
		c.machine(1, "destroy --yes "+name, "may yet appear")
	}
}

func TestTwoOperatorsCreateOneMachine(t *testing.T) {
	c := startCloud(t)
	// The second command runs from start to end while the first is on its way to the cloud.
	second := c.machineCommand(createWeb + " --timeout 0")
	c.write("cloud/before-run-instances", "'"+strings.Join(second.Args, "' '")+"' >&2")
	c.machine(0, createWeb+" --timeout 0", "is the instance")
	c.wantState("created", 2)
	c.boot(2)
	c.wantState("enrolled", 0)
}

func TestOnlyWhatBunrakuCreatedIsDestroyed(t *testing.T) {
	c := startCloud(t)
	c.machine(0, createWeb+" --timeout 0", "is the instance")
	check(t, os.WriteFile(filepath.Join(c.instances(1)[0], "state"), []byte("terminated"), 0o600))
	c.machine(1, createWeb, "has been ended outside Bunraku")

	// Another machine takes the name.
	join := strings.Fields(c.server.await(c.server.stdout, "bunraku agent "))
	c.runAgent(2, append(join, "--test", "--certname", "web", "--vardir", c.path("web", "var"))...)
	c.machine(0, destroyWeb, "did not enrol with this machine's token, so it is kept")
	c.machine(1, createWeb, "the name web is taken by a node")
	c.machine(1, "destroy db --yes", "was created or installed by Bunraku")
	c.runAgent(0, "--test", "--vardir", c.path("web", "var"))
	c.instances(1)

	c.machine(0, "create db --role db --profile small --timeout 0", "is the instance")
	c.machine(0, "destroy db --forget --yes", "Forgot db")
	c.wantState("", 0)
	c.answer("", 1, "destroy db", "db was destroyed or forgotten, but its instance")
}

func TestNetbootIsDrivenFromTheCommandLine(t *testing.T) {
	t.Parallel()
	files := environment(t, map[string]string{
		"debian.cfg": "",
		"wrong.yaml": "machines:\n  - match: {}\n    installer: debian\n    name: db\n    role: db",
		"policy.yaml": `installers: {debian: {kernel: "http://example.com/k", initrd: "http://example.com/i", preseed: debian.cfg}}
machines: [{match: {mac: "52:54:00:00:00:01"}, installer: debian, name: db, role: db}]`,
	})
	run(t, 0, "validate", filepath.Join(files, "policy.yaml"))
	if _, said := run(t, 1, "validate", filepath.Join(files, "wrong.yaml")); !strings.Contains(said, "wrong.yaml:2:12: an empty match") {
		t.Errorf("validate said %q", said)
	}
	address := freeAddresses(t, 1)[0]
	s := newSingle(t, fmt.Sprintf("netboot = %s\nnetboot_policy = %s/policy.yaml", address, files))
	boot := func() (answersURL string) {
		_, script := fetch(t, "http://"+address+"/boot?mac=52-54-00-00-00-01&serial=1b5b324a")
		return regexp.MustCompile(`http://\S+/answers/\S+`).FindString(script)
	}
	fetch(t, boot())
	s.operate(0, "ca", "credentials", "viewer", "--role", "watch", "--out", s.path("viewer.pem"))
	listed, _ := run(t, 0, "machine", "list", "--credentials", s.path("viewer.pem"))
	if !regexp.MustCompile(`db installing db netboot 52:54:00:00:00:01 .* serial �\[2J$`).MatchString(oneLine(listed)) {
		t.Errorf("the list is\n%s", listed)
	}
	run(t, 1, "machine", "reinstall", "db", "--yes", "--credentials", s.path("viewer.pem"))
	s.operate(1, "machine", "destroy", "db", "--yes")
	s.operate(1, "machine", "reinstall", "db")
	if boot() != "" {
		t.Error("it is installed again with no confirmation")
	}
	s.operate(0, "machine", "reinstall", "52-54-00-00-00-01", "--yes")
	if boot() == "" {
		t.Error("it is not installed again")
	}
}
