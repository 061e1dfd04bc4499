package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCommandGroup adds commands, which --help lists under a title.
func addCommandGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// flagGroup is a title in --help, and the names of the flags below it.
type flagGroup struct {
	title string
	names []string
}

// groupFlags makes the --help of a command list its flags by group. A flag that is in no group comes last.
func groupFlags(cmd *cobra.Command, groups []flagGroup) {
	plainUsage := cmd.UsageFunc()
	cmd.SetUsageFunc(func(asked *cobra.Command) error {
		// Subcommands inherit this function, and have flags of their own.
		if asked != cmd {
			return plainUsage(asked)
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), groupedUsage(cmd, groups))
		return err
	})
}

func groupedUsage(cmd *cobra.Command, groups []flagGroup) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage:\n  %s\n  %s [command]\n\nCommands:\n", cmd.UseLine(), cmd.CommandPath())
	for _, below := range cmd.Commands() {
		if below.IsAvailableCommand() {
			fmt.Fprintf(&text, "  %-*s %s\n", below.NamePadding(), below.Name(), below.Short)
		}
	}
	var grouped []string
	for _, group := range groups {
		usages := flagUsages(cmd, func(name string) bool { return slices.Contains(group.names, name) })
		fmt.Fprintf(&text, "\n%s:\n%s", group.title, usages)
		grouped = append(grouped, group.names...)
	}
	others := flagUsages(cmd, func(name string) bool { return !slices.Contains(grouped, name) })
	fmt.Fprintf(&text, "\nOther flags:\n%s", others)
	return text.String()
}

// flagUsages returns the lines of help for those flags of a command that are wanted.
func flagUsages(cmd *cobra.Command, isWanted func(name string) bool) string {
	wanted := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if isWanted(flag.Name) {
			wanted.AddFlag(flag)
		}
	})
	return wanted.FlagUsages()
}
