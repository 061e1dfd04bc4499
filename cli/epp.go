package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type renderFlags struct {
	environment environmentFlags
	factFile    factFileFlags
	preview     previewFlags

	inline, values, valuesFile, node string
	header                           bool
}

func newEPPCommand(extra Options) *cobra.Command {
	f := renderFlags{environment: environmentFlags{extra: extra}}
	render := &cobra.Command{
		Use:   "render [TEMPLATE...]",
		Short: "Render EPP templates",
		Long:  "Render each template, which is a file or MODULE/NAME.epp. With none, render -e or standard input.",
		Example: `  bunraku epp render ntp/ntp.conf.epp --values '{servers => [a, b]}'
  bunraku epp render -e '<%= $facts[os][family] %>' --facts web01.json`,
		RunE: f.render,
	}
	flags := render.Flags()
	f.environment.register(flags)
	f.factFile.register(flags)
	f.preview.register(flags)
	flags.StringVarP(&f.inline, "e", "e", "", "the template's `text`")
	flags.StringVar(&f.values, "values", "", "the template's arguments, as a Puppet `hash`; they replace those of --values-file")
	flags.StringVar(&f.valuesFile, "values-file", "", "a .yaml or .pp `file` that gives the template's arguments")
	flags.StringVar(&f.node, "node", "", "the node's `name` (default the one in its facts)")
	flags.BoolVar(&f.header, "header", true, "with several templates, print the name of each before it")
	cmd := &cobra.Command{
		Use:   "epp",
		Short: "Try EPP templates out",
		Long:  "Try EPP templates out. `bunraku validate` checks their syntax.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(render)
	return cmd
}

func (f *renderFlags) render(cmd *cobra.Command, names []string) error {
	template, err := f.template(cmd, names)
	if err != nil {
		return err
	}
	env, err := f.preview.open(cmd, &f.environment)
	if err != nil {
		return err
	}
	defer env.Close()
	node, err := f.describeNode(cmd, env)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		// The empty name stands for the text of -e or of standard input.
		names = []string{""}
	}
	var output strings.Builder
	for i, name := range names {
		template.Name = name
		text, err := env.RenderEPP(cmd.Context(), node, template)
		if err != nil {
			return err
		}
		if f.header && i > 0 {
			output.WriteString("\n")
		}
		if f.header && len(names) > 1 {
			output.WriteString("--- " + name + "\n")
		}
		output.WriteString(text)
	}
	return printLines(cmd.OutOrStdout(), output.String())
}

// template returns the arguments, and the template's text if no template is named.
func (f *renderFlags) template(cmd *cobra.Command, names []string) (template lang.Template, err error) {
	isInline := cmd.Flags().Changed("e")
	switch {
	case isInline && len(names) > 0:
		return template, errors.New("give -e or the names of templates, and not both")
	case slices.Contains(names, ""):
		return template, errors.New("a template's name is empty")
	case isInline:
		template.Text = f.inline
	case len(names) == 0:
		text, err := readStdin(cmd)
		if err != nil {
			return template, err
		}
		template.Text = string(text)
	}
	if f.valuesFile != "" {
		if err := readValuesFile(f.valuesFile, &template); err != nil {
			return template, err
		}
	}
	if f.values != "" {
		template.ValueCode = append(template.ValueCode, &diag.Source{Name: "--values", Text: f.values})
	}
	return template, nil
}

func readValuesFile(path string, template *lang.Template) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	source := &diag.Source{Name: path, Text: string(text)}
	switch filepath.Ext(path) {
	case ".pp":
		template.ValueCode = append(template.ValueCode, source)
		return nil
	case ".yaml", ".yml":
		document, err := rubyyaml.Load(source, rubyyaml.Options{Lenient: true})
		if err != nil {
			return err
		}
		values, isHash := document.(*value.Hash)
		if !isHash && value.Truthy(document) {
			return fmt.Errorf("%s must hold a hash", path)
		}
		template.Values = values
		return nil
	}
	return fmt.Errorf("--values-file is a .yaml or a .pp file, not %s", path)
}

// describeNode returns this machine, with any facts of --facts in place of its own, as in `puppet epp render`.
func (f *renderFlags) describeNode(cmd *cobra.Command, env *lang.Environment) (node lang.Node, err error) {
	node = f.environment.node("", nil, cmd.ErrOrStderr())
	gathering := gatherFlags{extra: f.environment.extra, legacy: f.factFile.legacy}
	log := f.environment.logPlainTo(cmd.ErrOrStderr())
	node.Facts, err = gathering.gather(cmd.Context(), env, "", log)
	if err != nil {
		return node, err
	}
	if f.factFile.path != "" {
		given, err := f.factFile.read()
		if err != nil {
			return node, err
		}
		node.Facts = node.Facts.Merge(given)
	}
	certname, _ := node.Facts.Lookup("clientcert")
	node.Name = cmp.Or(f.node, certname.String(), facts.NodeName(node.Facts))
	return node, nil
}
