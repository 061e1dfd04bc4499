package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func newResourceCommand(extra Options) *cobra.Command {
	var options apply.Options
	var asJSON bool
	environment := environmentFlags{extra: extra}
	command := &cobra.Command{
		Use:   "resource TYPE [TITLE [ATTRIBUTE=VALUE...]]",
		Short: "Show resources as this machine has them, or change one",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			typeName := args[0]
			var title string
			var attributes []string
			if len(args) > 1 {
				title = args[1]
				attributes = args[2:]
			}
			if len(attributes) > 0 {
				if err := applyLocalGuards(cmd.Flags()); err != nil {
					return err
				}
			}
			options.Types = extra.allTypes()
			config, err := facts.SystemConfig(options.VarDir)
			if err != nil {
				return err
			}
			options.Facts, err = facts.Gather(cmd.Context(), facts.Options{ExternalDirs: config.ExternalDirs(), Config: config})
			if err != nil {
				return err
			}
			moduleTypes, err := moduleTypesOf(&environment, &options)
			if err != nil {
				return err
			}
			defer closeModuleTypes(moduleTypes, cmd.ErrOrStderr())
			if len(attributes) > 0 {
				if err := change(cmd.Context(), catalog.NewRef(typeName, title), attributes, options, cmd.ErrOrStderr()); err != nil {
					return err
				}
			}
			found, err := apply.Inspect(cmd.Context(), typeName, title, options)
			if err != nil {
				return err
			}
			listing := value.Array{}
			for _, r := range found {
				if !asJSON {
					fmt.Fprint(cmd.OutOrStdout(), asCode(r))
				}
				entry := value.NewHash(3)
				entry.Put("type", value.String(r.Type))
				entry.Put("title", value.String(r.Title))
				entry.Put("parameters", r.Parameters)
				listing = append(listing, entry)
			}
			if asJSON {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", value.AppendJSON(nil, listing))
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON in place of Puppet code")
	command.Flags().BoolVar(&options.Noop, "noop", false, "show what would change, and change nothing")
	command.Flags().StringSliceVar(&options.Tags, "tags", nil, "change the resource only if it has one of these `tags`")
	command.Flags().StringSliceVar(&options.SkipTags, "skip-tags", nil, "leave the resource alone if it has one of these `tags`")
	command.Flags().StringVar(&options.VarDir, "vardir", "", "`folder` for the run lock, the report and backups (default /var/lib/bunraku, or ~/.local/state/bunraku)")
	command.Flags().StringVar(&environment.name, "environment", defaultEnvironment, "the `name` of the environment whose modules have types")
	command.Flags().StringVar(&environment.modulePath, "modulepath", "", "`folders` that hold modules, in place of the environment's")
	environment.registerFolders(command.Flags())
	return command
}

// moduleTypesOf lets a run find the types and providers of an environment's modules.
func moduleTypesOf(environment *environmentFlags, run *apply.Options) (*ruby.Types, error) {
	options, err := environment.options()
	if err != nil {
		return nil, err
	}
	env, err := lang.OpenEnvironment(options)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	types := ruby.NewTypes(ruby.Options{LibDirs: env.LibDirs(), Facts: run.Facts, Noop: run.Noop})
	run.FindType = types.Find
	run.FindProvider = types.FindProvider
	return types, nil
}

// change applies one resource. An attribute that is given several times is an array.
func change(ctx context.Context, ref catalog.Ref, settings []string, options apply.Options, log io.Writer) (err error) {
	r := &catalog.Resource{Ref: ref, Kind: catalog.KindNative, Parameters: value.NewHash(len(settings))}
	r.Tags = []string{strings.ToLower(ref.Type), strings.ToLower(ref.Title)}
	for _, setting := range settings {
		name, text, found := strings.Cut(setting, "=")
		if !found {
			return fmt.Errorf("'%s' is not of the form ATTRIBUTE=VALUE", setting)
		}
		if earlier, repeated := r.Parameters.Lookup(name); repeated {
			r.Parameters.Put(name, value.Flatten(earlier, value.String(text)))
		} else {
			r.Parameters.Put(name, value.String(text))
		}
	}
	if options.VarDir == "" {
		if options.VarDir, err = defaultVarDir(); err != nil {
			return err
		}
	}
	printer := terminal.Printer{Out: terminal.Detect(log), Err: terminal.Detect(log)}
	options.Observer = printer.Observer()
	single := &catalog.Catalog{Name: facts.NodeName(options.Facts), Resources: []*catalog.Resource{r}}
	report, err := apply.Run(ctx, single, options)
	const failuresBit = 4
	if err == nil && report.DetailedExitCode()&failuresBit != 0 {
		return exitStatus(1)
	}
	return err
}

// asCode writes a resource as a declaration, with ensure first and the arrows aligned.
func asCode(r *catalog.Resource) string {
	var names []string
	width := 0
	for name := range r.Parameters.All() {
		names = append(names, name.String())
		width = max(width, len(name.String()))
	}
	// Without the prefix, the name ensure is empty and so sorts first.
	slices.SortFunc(names, func(a, b string) int {
		return strings.Compare(strings.TrimPrefix(a, "ensure"), strings.TrimPrefix(b, "ensure"))
	})
	var code strings.Builder
	fmt.Fprintf(&code, "%s { %s:\n", strings.ToLower(r.Type), asLiteral(value.String(r.Title)))
	for _, name := range names {
		v, _ := r.Parameters.Lookup(name)
		fmt.Fprintf(&code, "  %-*s => %s,\n", width, name, asLiteral(v))
	}
	return code.String() + "}\n"
}

func asLiteral(v value.Value) string {
	switch v := v.(type) {
	case value.Boolean, value.Integer, value.Float:
		return v.String()
	case value.Array:
		elements := make([]string, len(v))
		for i, element := range v {
			elements[i] = asLiteral(element)
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case *value.Hash:
		var entries []string
		for key, element := range v.All() {
			entries = append(entries, asLiteral(key)+" => "+asLiteral(element))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	quoted := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(v.String())
	return "'" + terminal.Escape(quoted) + "'"
}
