package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

type describeFlags struct {
	environment                          environmentFlags
	list, short, providers, meta, asJSON bool
}

func newDescribeCommand(extra Options) *cobra.Command {
	f := describeFlags{environment: environmentFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "describe NAME...",
		Short: "Show the docs and parameters of a resource type, class or function",
		Example: `  bunraku describe file
  bunraku describe ntp stdlib::ensure --modulepath modules
  bunraku describe --list`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.environment.register(flags)
	flags.BoolVarP(&f.list, "list", "l", false, "list the resource types")
	flags.BoolVarP(&f.short, "short", "s", false, "give only the names of the parameters")
	flags.BoolVarP(&f.providers, "providers", "p", false, "also list a resource type's providers")
	flags.BoolVarP(&f.meta, "meta", "m", false, "also list the metaparameters")
	flags.BoolVar(&f.asJSON, "json", false, "print the descriptions as JSON")
	return cmd
}

func (f *describeFlags) run(cmd *cobra.Command, names []string) error {
	// Exactly one of the two must be given.
	if f.list == (len(names) > 0) {
		return errors.New("give the name of a type, a class or a function, or else --list")
	}
	options, err := f.environment.options()
	if err != nil {
		return err
	}
	env, err := lang.OpenEnvironment(options)
	if err != nil {
		return err
	}
	defer env.Close()
	var descriptions []lang.Description
	if f.list {
		descriptions = env.ResourceTypes()
	}
	for _, name := range names {
		found, err := env.Describe(cmd.Context(), name)
		if err != nil {
			return err
		}
		descriptions = append(descriptions, found...)
	}
	switch {
	case f.asJSON:
		return json.NewEncoder(cmd.OutOrStdout()).Encode(descriptions)
	case f.list:
		return listTypes(cmd.OutOrStdout(), descriptions)
	}
	var pages []string
	for _, description := range descriptions {
		pages = append(pages, f.page(description))
	}
	return printLines(cmd.OutOrStdout(), strings.Join(pages, "\n"))
}

// listTypes gives each type with the first sentence of its doc.
func listTypes(out io.Writer, types []lang.Description) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, t := range types {
		paragraph, _, _ := strings.Cut(t.Doc, "\n\n")
		oneLine := strings.Join(strings.Fields(paragraph), " ")
		sentence, _, _ := strings.Cut(oneLine, ". ")
		summary := cmp.Or(strings.TrimSuffix(sentence, "."), "(no docs)")
		fmt.Fprintf(table, "%s\t- %s\n", terminal.Escape(t.Name), terminal.Escape(summary))
	}
	return table.Flush()
}

func (f *describeFlags) page(d lang.Description) string {
	// These are the indentations of the page's three kinds of line.
	const (
		heading = 0
		item    = 2
		detail  = 6
	)
	var page strings.Builder
	writeIndented(&page, heading, fmt.Sprintf("%s %s (%s)", d.Kind, d.Name, cmp.Or(d.File, "built in")))
	if d.Doc != "" {
		writeIndented(&page, heading, "\n"+d.Doc)
	}
	for _, signature := range d.Signatures {
		writeIndented(&page, item, "\n"+signature.Text)
		if !f.short {
			writeIndented(&page, detail, signature.Doc)
		}
	}
	if len(d.Parameters) > 0 {
		writeIndented(&page, heading, "\nParameters:")
	}
	var names []string
	for _, parameter := range d.Parameters {
		if f.short {
			names = append(names, parameter.Name)
			continue
		}
		title := cmp.Or(parameter.Declaration, parameter.Name)
		if len(parameter.Notes) > 0 {
			title += " (" + strings.Join(parameter.Notes, "; ") + ")"
		}
		writeIndented(&page, item, title)
		writeIndented(&page, detail, parameter.Doc)
	}
	slices.Sort(names)
	// Unless the page is short, names is empty and this writes nothing.
	writeIndented(&page, item, strings.Join(names, ", "))
	if f.meta && d.Kind != "function" && d.Kind != "type alias" {
		writeIndented(&page, heading, "\nMetaparameters: "+strings.Join(resource.Metaparameters(), ", "))
	}
	if f.providers && len(d.Providers) > 0 {
		writeIndented(&page, heading, "\nProviders: "+strings.Join(d.Providers, ", "))
	}
	return page.String()
}

// writeIndented writes the lines of a text, which may come from a module and so are escaped for the terminal. An empty text has no lines,
// so nothing is written for it.
func writeIndented(page *strings.Builder, indentation int, text string) {
	for line := range strings.Lines(text) {
		line = strings.Repeat(" ", indentation) + terminal.Escape(strings.TrimRight(line, "\r\n"))
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
