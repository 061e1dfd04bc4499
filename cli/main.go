// Package cli is the program `bunraku`. Another module can call [Main] to build a Bunraku with more
// resource types and functions.
//
// main.go lists the commands. Each has a file of its own, which declares its flags and connects the packages
// that do its work; cli/internal has the larger parts. Flags that several commands share are in environment.go
// (where the code is), operator.go (how to reach the bus), target.go (which nodes) and settings.go (the files of settings).
//
// An operator is a person or a program that uses the bus with credentials, as opposed to a node or a service.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Main runs the command that the arguments of the process name, and ends the process with its status.
// Every command knows the types and functions of extra, and none runs if one of them is malformed or has a name that is taken.
func Main(extra Options) {
	// Sampling allocations is slow on the deep stacks of a compile, and only --metrics-profiles has a use for the samples.
	runtime.MemProfileRate = 0
	os.Exit(run(extra))
}

// exitStatus is an error that only sets the exit status. The command has already printed its own messages.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func run(extra Options) int {
	ctx, stop := signal.NotifyContext(context.Background(), endingSignals()...)
	defer stop()
	// The first signal asks for a clean stop, and a later one kills the process. A signal that comes within a second is ignored, since
	// timeout(1) signals both its child and the child's group.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })

	err := extra.check()
	if err == nil {
		err = executeRoot(ctx, newRootCommand(extra))
	}
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprint(os.Stderr, diag.Render(err))
	return 1
}

// endingSignals returns the signals that stop a command. SIGHUP is among them, since a closed terminal would not otherwise stop
// the programs that a run has started. Under nohup it stays ignored.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func newRootCommand(extra Options) *cobra.Command {
	root := &cobra.Command{
		Use:           "bunraku",
		Short:         "Keep machines in the state that Puppet code describes",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Puppet's flags are spelled with either _ or -.
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	addCommandGroup(root, "Manage this machine",
		newAgentCommand(extra),
		newApplyCommand(extra),
		newConfigCommand(),
		newDriftCommand(),
		newFactsCommand(extra),
		newResourceCommand(extra),
	)
	addCommandGroup(root, "Work on code",
		newCompileCommand(extra),
		newDescribeCommand(extra),
		newDevCommand(extra),
		newEPPCommand(extra),
		newEyamlCommand(),
		newImpactCommand(extra),
		newLookupCommand(extra),
		newRSpecCommand(extra),
		newMigrateCommand(extra),
		newValidateCommand(),
	)
	addCommandGroup(root, "Control runs on a fleet",
		newDeployCommand(extra),
		newHoldsCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newRunCommand(),
		newWatchCommand(),
	)
	addCommandGroup(root, "Look at a fleet",
		newActionsCommand(),
		newAlertsCommand(),
		newBucketCommand(),
		newConsoleCommand(),
		newExportsCommand(),
		newNodesCommand(),
		newReportsCommand(),
	)
	addCommandGroup(root, "Set up and maintain a fleet",
		newBootstrapCommand(),
		newBusCommand(),
		newCACommand(),
		newMachineCommand(),
		newServerCommand(extra),
		newStoresCommand(),
	)
	root.AddCommand(newVersionCommand())
	addNegations(root)
	return root
}

// surviveBrokenPipes makes a write to a closed pipe an error, and not the end of the process.
// Unlike ignoring the signal, catching it is not inherited by the commands of a run.
func surviveBrokenPipes() (restore func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGPIPE)
	return func() { signal.Stop(caught) }
}
