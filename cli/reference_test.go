//go:build unix

// On Windows the default folders depend on the machine, so the references are not generated there.

package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/testkit/golden"
)

const commandsIntroduction = "# Commands\n\n" +
	"This page is generated from the code by `task docs`. `bunraku COMMAND --help` prints the same text.\n\n" +
	"- A flag may be spelled with `_` or `-`, as in `--show_diff` and `--show-diff`.\n" +
	"- Every boolean flag also has Puppet's negative form, so `--no-show_diff` means `--show-diff=false`. " +
	"A flag whose name starts with `no-` has no second negative.\n" +
	"- A span of time is a number of seconds, or a number with `s`, `m`, `h`, `d` or `y`. `1h30m` also works.\n" +
	"- The default folders are those of Linux. [Windows](../guides/windows.md#folders) has its own.\n"

const settingsIntroduction = "# Settings\n\n" +
	"This page is generated from the code by `task docs`. It lists the keys of `bunraku.conf`. " +
	"Each is also a flag: `show_diff = true` in the file is `--show_diff` on the command line.\n" +
	"[Configuration](../operating/configuration.md) explains the file, and which settings are also read from `puppet.conf`.\n"

func TestTheCommandReferenceIsUpToDate(t *testing.T) {
	root := newRootCommand(Options{})
	var page strings.Builder
	page.WriteString(commandsIntroduction)
	page.WriteString("\n| Command | Purpose |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "| %s | %s |\n", commandLink(cmd), escapeMarkdown(cmd.Short))
	}
	for _, cmd := range root.Commands() {
		writeCommand(&page, cmd, "##")
	}
	golden.Check(t, "../docs/reference/commands.md", page.String())
}

func TestTheSettingsReferenceIsUpToDate(t *testing.T) {
	var page strings.Builder
	page.WriteString(settingsIntroduction)
	page.WriteString("\n## Agent\n\nThese keys go in `[agent]` or `[main]`.\n")
	writeSettings(&page, visibleFlags(newAgentCommand(Options{}).LocalFlags()))

	page.WriteString("\n## Server\n\nThese keys go in `[server]` or `[main]`.\n")
	server := newServerCommand(Options{}).LocalFlags()
	for _, group := range serverFlagGroups() {
		fmt.Fprintf(&page, "\n### %s\n", group.title)
		var flags []*pflag.Flag
		for _, name := range group.names {
			flags = append(flags, server.Lookup(name))
		}
		writeSettings(&page, flags)
	}
	golden.Check(t, "../docs/reference/settings.md", page.String())
}

// writeCommand writes the section of a command, and then those of the commands below it.
func writeCommand(page *strings.Builder, cmd *cobra.Command, level string) {
	if cmd.Hidden {
		return
	}
	fmt.Fprintf(page, "\n%s %s\n\n```text\n%s\n\n", level, cmd.CommandPath(), cmp.Or(cmd.Long, cmd.Short+"."))
	fmt.Fprintf(page, "Usage:\n  %s %s\n", cmd.Parent().CommandPath(), cmd.Use)
	if cmd.Example != "" {
		fmt.Fprintf(page, "\nExamples:\n%s\n", cmd.Example)
	}
	page.WriteString("```\n")

	flags := visibleFlags(cmd.LocalFlags())
	if path := cmd.CommandPath(); path == "bunraku agent" || path == "bunraku server" {
		fmt.Fprintf(page, "\nEach of [the %[1]s's settings](settings.md#%[1]s) is also a flag. The flags below are for the command line only.\n", cmd.Name())
		flags = slices.DeleteFunc(flags, settings.IsSetting)
	}
	writeFlags(page, flags)
	var inherited []string
	for _, flag := range visibleFlags(cmd.InheritedFlags()) {
		inherited = append(inherited, "`--"+flag.Name+"`")
	}
	if len(inherited) > 0 {
		fmt.Fprintf(page, "\nIt also takes these flags of %s: %s.\n", commandLink(cmd.Parent()), strings.Join(inherited, ", "))
	}
	for _, below := range cmd.Commands() {
		writeCommand(page, below, "###")
	}
}

func writeFlags(page *strings.Builder, flags []*pflag.Flag) {
	if len(flags) == 0 {
		return
	}
	page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	for _, flag := range flags {
		argument, _ := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(argument))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", name, flagMeaning(flag))
	}
}

func writeSettings(page *strings.Builder, flags []*pflag.Flag) {
	page.WriteString("\n| Key | Value | Meaning |\n|---|---|---|\n")
	for _, flag := range flags {
		if !settings.IsSetting(flag) {
			continue
		}
		argument, _ := pflag.UnquoteUsage(flag)
		key := strings.ReplaceAll(flag.Name, "-", "_")
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", key, cmp.Or(strings.ToLower(argument), "boolean"), flagMeaning(flag))
	}
}

// flagMeaning returns a flag's help, with its default unless that is a zero value.
func flagMeaning(flag *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(flag)
	if slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		return escapeMarkdown(usage)
	}
	return fmt.Sprintf("%s (default `%s`)", escapeMarkdown(usage), flag.DefValue)
}

func visibleFlags(set *pflag.FlagSet) (flags []*pflag.Flag) {
	set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	})
	return flags
}

func commandLink(cmd *cobra.Command) string {
	return fmt.Sprintf("[`%s`](#%s)", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"))
}

// escapeMarkdown keeps plain text from being read as the end of a cell, a tag, emphasis or a formula.
func escapeMarkdown(text string) string {
	return strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "$", `\$`, "\n", " ").Replace(text)
}
