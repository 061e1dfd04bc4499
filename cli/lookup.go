package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type lookupFlags struct {
	environment environmentFlags
	factFile    factFileFlags
	preview     previewFlags
	query       lang.Query

	node, fallback, renderAs    string
	merge, knockoutPrefix       string
	sortArrays, mergeHashArrays bool
	explain, asJSON             bool
}

func newLookupCommand(extra Options) *cobra.Command {
	f := lookupFlags{environment: environmentFlags{extra: extra}}
	command := &cobra.Command{
		Use:   "lookup KEY...",
		Short: "Look a key up in Hiera, for this machine or for a node's saved facts",
		Long:  "Look a key up in Hiera, and print the value of the first key that has one.\nThe exit status is 1 if none has.",
		Args:  cobra.MinimumNArgs(1),
		RunE:  f.lookup,
	}
	flags := command.Flags()
	f.environment.register(flags)
	f.factFile.register(flags)
	f.preview.register(flags)
	flags.StringVar(&f.node, "node", "", "the node's `name` (default the one in its facts)")
	flags.StringVar(&f.query.Type, "type", "", "the data `type` that the value must have")
	flags.StringVar(&f.fallback, "default", "", "the `value` to print if no key is found")
	flags.StringVar(&f.merge, "merge", "", "the merge `strategy`: first, unique, hash or deep")
	flags.StringVar(&f.knockoutPrefix, "knock-out-prefix", "", "in a deep merge, the `prefix` that removes an element")
	flags.BoolVar(&f.sortArrays, "sort-merged-arrays", false, "in a deep merge, sort the arrays")
	flags.BoolVar(&f.mergeHashArrays, "merge-hash-arrays", false, "in a deep merge, merge arrays of hashes by position")
	flags.BoolVar(&f.query.Compile, "compile", false, "evaluate the node's code first, for hierarchies that read its variables")
	flags.BoolVar(&f.explain, "explain", false, "show where Hiera looked, and what it found")
	flags.BoolVar(&f.query.ExplainOptions, "explain-options", false, "show where Hiera looked, for the key and for lookup_options")
	flags.StringVar(&f.renderAs, "render-as", "yaml", "the output `format`: yaml, json, or s for plain text")
	flags.BoolVar(&f.asJSON, "json", false, "short for --render-as json")
	return command
}

func (f *lookupFlags) lookup(cmd *cobra.Command, keys []string) error {
	if err := f.completeQuery(cmd, keys); err != nil {
		return err
	}
	env, err := f.preview.open(cmd, &f.environment)
	if err != nil {
		return err
	}
	node := f.environment.node("", nil, cmd.ErrOrStderr())
	if f.factFile.path != "" {
		node.Facts, err = f.factFile.read()
	} else {
		gathering := gatherFlags{extra: f.environment.extra, legacy: f.factFile.legacy}
		log := f.environment.logPlainTo(cmd.ErrOrStderr())
		node.Facts, err = gathering.gather(cmd.Context(), env, "", log)
	}
	if err != nil {
		return err
	}
	certname, _ := node.Facts.Lookup("clientcert")
	node.Name = cmp.Or(f.node, certname.String(), facts.NodeName(node.Facts))

	answer, err := env.Lookup(cmd.Context(), node, f.query)
	switch explain := f.explain || f.query.ExplainOptions; {
	case explain && f.renderAs != "json":
		fmt.Fprint(cmd.OutOrStdout(), answer.Explanation)
		return err
	case err != nil:
		return err
	case explain:
		lines := strings.Split(strings.TrimSuffix(answer.Explanation, "\n"), "\n")
		document := value.NewHash(3)
		document.Put("found", value.Boolean(answer.Value != nil))
		document.Put("explanation", value.Strings(lines...))
		if answer.Value != nil {
			document.Put("value", answer.Value)
		}
		return f.print(cmd, document)
	case answer.Value == nil:
		return fmt.Errorf("no value for '%s'; --explain shows where Hiera looked", strings.Join(keys, "' or '"))
	}
	return f.print(cmd, answer.Value)
}

func (f *lookupFlags) completeQuery(cmd *cobra.Command, keys []string) error {
	f.query.Keys = keys
	if f.asJSON {
		f.renderAs = "json"
	}
	if cmd.Flags().Changed("default") {
		f.query.Default = value.String(f.fallback)
	}
	switch {
	case f.renderAs != "yaml" && f.renderAs != "json" && f.renderAs != "s":
		return fmt.Errorf("--render-as is yaml, json or s, not '%s'", f.renderAs)
	case f.merge == "deep":
		f.query.Merge = value.NewHash(4).
			Put("strategy", value.String(f.merge)).
			Put("knockout_prefix", value.String(f.knockoutPrefix)).
			Put("sort_merged_arrays", value.Boolean(f.sortArrays)).
			Put("merge_hash_arrays", value.Boolean(f.mergeHashArrays))
	case f.knockoutPrefix != "" || f.sortArrays || f.mergeHashArrays:
		return errors.New("--knock-out-prefix, --sort-merged-arrays and --merge-hash-arrays need --merge deep")
	case f.merge != "":
		f.query.Merge = value.String(f.merge)
	}
	return nil
}

func (f *lookupFlags) print(cmd *cobra.Command, v value.Value) (err error) {
	text := rubytext.ToS(v)
	switch f.renderAs {
	case "json":
		text = string(value.AppendJSON(nil, v))
	case "yaml":
		text, err = rubyyaml.Dump(v)
	}
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(text, "\n"))
	}
	return err
}
