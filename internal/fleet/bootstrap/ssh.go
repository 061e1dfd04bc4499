package bootstrap

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/terminal"
)

// SSH says how to reach a machine with OpenSSH's client, whose own settings, agent and jump hosts apply.
type SSH struct {
	// Destination is [USER@]HOST.
	Destination string
	// Port, Identity, Config and KnownHosts are empty for the client's own choice.
	Port, Identity, Config, KnownHosts string
	// HostKey, if set, is the SHA256: fingerprint of the only host key to accept.
	HostKey string
	// SudoPassword is empty if sudo must not ask.
	SudoPassword string
}

// Machine is a machine on which scripts can be run as root.
type Machine struct {
	ssh SSH
	// options are the arguments that every call of ssh gets.
	options []string
	// sockets is the folder of the socket by which the calls share one connection. It is empty on Windows.
	sockets string
	// sudo is put before each command. It is empty for root.
	sudo string
	// system and processor are as uname gives them.
	system, processor string
	hasBunraku        bool
}

var errHostKey = errors.New("the machine's host key is not known to be its own: add it to known_hosts, or give its fingerprint as --host-key")

// Connect checks the host key, and that the user is root or may become it. The caller closes the machine.
func Connect(ctx context.Context, ssh SSH) (*Machine, error) {
	m := &Machine{ssh: ssh}
	err := m.chooseOptions()
	if err == nil {
		err = m.probe(ctx)
	}
	if err != nil {
		m.Close()
		return nil, fmt.Errorf("%s: %w", ssh.Destination, err)
	}
	return m, nil
}

// chooseOptions builds the options for ssh. The command line wins over the client's configuration files, so none of those can
// turn off the check of the host key.
func (m *Machine) chooseOptions() (err error) {
	s := m.ssh
	if s.Destination == "" || s.Destination[0] == '-' {
		return errors.New("give the machine as [USER@]HOST")
	}
	m.options = []string{"-T"}
	set := func(options ...string) {
		for _, option := range options {
			m.options = append(m.options, "-o", option)
		}
	}
	set("StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no", "VerifyHostKeyDNS=no", "UpdateHostKeys=no",
		"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none", "LogLevel=INFO",
		"ConnectTimeout=30", "ServerAliveInterval=15")
	for _, flag := range []struct{ name, value string }{{"-p", s.Port}, {"-i", s.Identity}, {"-F", s.Config}} {
		if flag.value != "" {
			m.options = append(m.options, flag.name, flag.value)
		}
	}
	if s.KnownHosts != "" {
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(s.KnownHosts)
		set(`UserKnownHostsFile="`+escaped+`"`, "GlobalKnownHostsFile=none")
	}
	if runtime.GOOS == "windows" {
		if s.HostKey != "" {
			return errors.New("--host-key is not available on Windows: use known_hosts")
		}
		return nil
	}
	if s.HostKey != "" {
		if !isFingerprint(s.HostKey) {
			return fmt.Errorf("%q is not a SHA256 fingerprint as `ssh-keygen -l` prints them", s.HostKey)
		}
		// ssh runs this command for the key that the server offers. The command prints a known_hosts line only if the key has the right
		// fingerprint.
		set("UserKnownHostsFile=none", "GlobalKnownHostsFile=none", "CheckHostIP=no",
			`KnownHostsCommand=/bin/sh -c 'test "$1" != `+s.HostKey+` || echo "$2 $3 $4"' sh %f %H %t %K`)
	}
	// One connection serves every step, so that a password is asked for only once. It is a new connection, since the key of an
	// existing one may not have been checked. The socket is in /tmp, since its path must be short.
	if m.sockets, err = os.MkdirTemp("/tmp", "bunraku-ssh-"); err != nil {
		return err
	}
	set("ControlMaster=auto", "ControlPersist=60", "ControlPath="+filepath.Join(m.sockets, "s"))
	return nil
}

// isFingerprint reports whether a text is "SHA256:" and a digest in base64. Such a text is safe to put in a shell command.
func isFingerprint(text string) bool {
	encoded, hasPrefix := strings.CutPrefix(text, "SHA256:")
	// The decoder would skip line breaks.
	if !hasPrefix || strings.ContainsAny(encoded, "\r\n") {
		return false
	}
	digest, err := base64.RawStdEncoding.DecodeString(encoded)
	return err == nil && len(digest) == sha256.Size
}

// Close ends the connection.
func (m *Machine) Close() {
	if m.sockets != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		args := slices.Concat(m.options, []string{"-O", "exit", "--", m.ssh.Destination})
		// This fails if there is no connection. A connection that stays open ends by itself.
		_ = exec.CommandContext(ctx, "ssh", args...).Run()
		_ = os.RemoveAll(m.sockets)
	}
}

// probe makes the first connection. It finds out what the machine is, how to become root on it, and whether it has Bunraku.
func (m *Machine) probe(ctx context.Context) error {
	const script = `printf '\n%s\n' "$(id -u) $(uname -s) $(uname -m)"`
	// A server offers only one of its keys, and a fingerprint does not say which type of key it belongs to. So each type is tried.
	kinds := []string{""}
	options := m.options
	if m.ssh.HostKey != "" {
		kinds = []string{"ssh-ed25519", "ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521", "rsa-sha2-512,rsa-sha2-256"}
	}
	var output string
	var err error
	for _, kind := range kinds {
		if kind != "" {
			m.options = slices.Concat(options, []string{"-o", "HostKeyAlgorithms=" + kind})
		}
		if output, _, err = m.run(ctx, script, nil); !errors.Is(err, errHostKey) {
			break
		}
	}
	if errors.Is(err, errHostKey) && m.ssh.HostKey != "" {
		return fmt.Errorf("none of the machine's host keys has the fingerprint %s", m.ssh.HostKey)
	} else if err != nil {
		return err
	}
	words := strings.Fields(lastLine(output))
	if len(words) != 3 {
		return fmt.Errorf("asked what it is, the machine said %.200q", output)
	}
	isRoot := words[0] == "0"
	m.system = words[1]
	m.processor = words[2]
	if m.system != "Linux" {
		return fmt.Errorf("only Linux is enrolled over SSH, and this is %.40q", m.system)
	}
	if !isRoot && m.ssh.SudoPassword != "" {
		m.sudo = "sudo -S -p '' "
		// The password is checked by itself first. After a wrong one, sudo would take the script's lines for two more tries, and three
		// failures can lock an account.
		if _, _, err := m.command(ctx, m.sudo+"sh -c :", strings.NewReader(m.ssh.SudoPassword+"\n")); err != nil {
			return fmt.Errorf("becoming root by sudo: %w", err)
		}
	} else if !isRoot {
		m.sudo = "sudo -n "
	}
	if output, _, err = m.run(ctx, "echo; if command -v bunraku >/dev/null; then echo present; fi", nil); err != nil {
		return fmt.Errorf("becoming root, which takes sudo, and --sudo-password if that asks for one: %w", err)
	}
	m.hasBunraku = lastLine(output) == "present"
	return nil
}

// lastLine returns the last line of some output, which skips whatever a login script prints.
func lastLine(text string) string {
	text = strings.TrimSuffix(text, "\n")
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// scriptReader is the whole remote command line, in a form that any login shell accepts. It skips a password that sudo did not read,
// and then runs the next line of its input. The shell's read consumes only its own line, so the rest is left for the script.
const scriptReader = `sh -c 'l=; until [ "$l" = bunraku-script ]; do read -r l || exit 1; done; IFS= read -r l; eval "$(printf %b "$l")"'`

// run sends a script, and then its input, over the connection. It returns what the script wrote to each output.
func (m *Machine) run(ctx context.Context, script string, input io.Reader) (output, messages string, err error) {
	oneLine := strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(shellStart + script)
	head := "bunraku-script\n" + oneLine + "\n"
	if m.sudo != "" && m.ssh.SudoPassword != "" {
		head = m.ssh.SudoPassword + "\n" + head
	}
	var stdin io.Reader = strings.NewReader(head)
	if input != nil {
		stdin = io.MultiReader(stdin, input)
	}
	return m.command(ctx, m.sudo+scriptReader, stdin)
}

// command runs a line in the remote login shell. The messages, also those in an error, are safe to show on a terminal.
func (m *Machine) command(ctx context.Context, line string, stdin io.Reader) (output, messages string, err error) {
	args := slices.Concat(m.options, []string{"--", m.ssh.Destination, line})
	cmd := exec.CommandContext(ctx, "ssh", args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin = stdin
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	err = cmd.Run()
	messages = strings.TrimSpace(strings.ReplaceAll(stderr.String(), "\r", ""))
	messages = strings.Join(terminal.EscapeLines(messages), "\n")
	switch {
	// ErrWaitDelay is not a failure, since a jump host's client may keep the pipes open.
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), messages, nil
	case strings.Contains(messages, "Host key verification failed") || strings.Contains(messages, "no matching host key type"):
		return "", "", fmt.Errorf("%w\n%s", errHostKey, messages)
	case messages != "":
		return "", "", errors.New(messages)
	}
	return "", "", fmt.Errorf("running ssh: %w", err)
}
