// Package cloud creates and destroys virtual machines, by running the providers' own programs. So the operator's credentials and
// settings for those programs apply.
//
// profile.go reads a profile, and ec2.go and libvirt.go each drive one provider.
package cloud

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
)

// Driver acts on the machines of one provider. It finds a machine by the ID in its record, and never by its name. That ID is
// stored with the instance when it is created, and is called the machine's mark.
type Driver interface {
	// Place identifies the account or host that the profile reaches with the current credentials. It is the same text for every operator
	// who reaches the same machines.
	Place(ctx context.Context) (string, error)
	// Find returns the machine's instance, which is zero if there is none. It fails for one that does not carry the machine's mark.
	Find(ctx context.Context, m api.Machine) (Instance, error)
	// Create starts the machine, and returns the ID of its instance. If it is repeated, it makes no second one.
	Create(ctx context.Context, m api.Machine, userData string) (string, error)
	// Destroy ends whatever is left of the machine, if it carries the mark.
	Destroy(ctx context.Context, m api.Machine) error
}

// Instance is the provider's view of a machine.
type Instance struct {
	ID    string
	State State
}

// State says whether an instance runs.
type State int

// The states of an [Instance].
const (
	// Absent is an instance that has not been made, or of which no trace is left.
	Absent State = iota
	Running
	Stopped
	// Ended is an instance that will never run again.
	Ended
)

// UnsureError is a failure of Create that may have made an instance all the same, which the provider does not list yet.
type UnsureError struct{ error }

func (e UnsureError) Unwrap() error { return e.error }

func errNoMark(m api.Machine, instance string) error {
	return fmt.Errorf("the instance %s does not carry the mark of %s, so Bunraku leaves it alone; `bunraku machine destroy --forget %[2]s` drops the record", instance, m.Name)
}

// run runs a program with no shell, and returns its output. The error includes the program's own message.
func run(ctx context.Context, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// A helper that the program has started, such as ssh, may keep its output open.
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		// The program's error output, if any, goes on lines of its own.
		said := strings.TrimRight("\n"+strings.TrimSpace(stderr.String()), "\n")
		return "", fmt.Errorf("%s failed: %w%s", program, err, said)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// withPrivateFiles calls use with a folder that holds some files, by name, and then removes it. A token is handed over in this way,
// since a command line is open to every user.
func withPrivateFiles(files map[string]string, use func(dir string) error) error {
	dir, err := os.MkdirTemp("", "bunraku-machine-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return use(dir)
}
