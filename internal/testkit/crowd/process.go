package crowd

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	// processVariable makes a test's program a process of agents.
	processVariable = "BUNRAKU_CROWD"
	// processSize keeps a process within the usual limit on descriptors, of which an agent at work holds five or more.
	processSize = 500
)

// order is the instruction that a process of agents reads from its input. The process ends when that input does.
type order struct {
	Agents Agents
	Names  []string
}

// StartProcesses enrols nodes and starts their agents in copies of the test's program, which end with the test. The
// test's TestMain must call [ServeIfAsked].
func (a Agents) StartProcesses(tb testing.TB, names []string, stderr io.Writer) {
	tb.Helper()
	for some := range slices.Chunk(names, processSize) {
		if err := startProcess(tb, order{Agents: a, Names: some}, stderr); err != nil {
			tb.Fatalf("starting a process of agents: %v", err)
		}
	}
}

func startProcess(tb testing.TB, o order, stderr io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), processVariable+"=1")
	cmd.Stderr = stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return err
	}
	tb.Cleanup(func() {
		// The process ends when its input does.
		_ = input.Close()
		_ = cmd.Wait()
	})
	if err := json.NewEncoder(input).Encode(o); err != nil {
		return err
	}
	// The process prints a line once all its agents have started.
	_, err = bufio.NewReader(output).ReadString('\n')
	return err
}

// ServeIfAsked returns at once, unless [Agents.StartProcesses] has started this program. It then runs agents that apply
// some types, and ends the program.
func ServeIfAsked(types func() []resource.Type) {
	if os.Getenv(processVariable) == "" {
		return
	}
	if err := serve(types()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(types []resource.Type) error {
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	if _, err := o.Agents.Start(context.Background(), o.Names, types); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
