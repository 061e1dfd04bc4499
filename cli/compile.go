package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

func newCompileCommand(extra Options) *cobra.Command {
	environment := environmentFlags{extra: extra}
	var factFile factFileFlags
	var preview previewFlags
	var manifest, code string
	var pretty bool
	command := &cobra.Command{
		Use:   "compile NODE --facts FILE",
		Short: "Print a node's catalog in Puppet's JSON",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			gcpolicy.ForOneRun()
			facts, err := factFile.read()
			if err != nil {
				return err
			}
			options, err := environment.options()
			if err != nil {
				return err
			}
			options.Manifest = manifest
			options.Code = code
			if options.Dir == "" && manifest == "" && code == "" {
				return errors.New("there is no code to compile; give --environmentpath, --manifest or --execute")
			}
			preview.addTo(&options, cmd)
			env, err := lang.OpenEnvironment(options)
			if err != nil {
				return err
			}
			node := environment.node(args[0], facts, cmd.ErrOrStderr())
			compiled, err := env.Compile(cmd.Context(), node)
			if err != nil {
				return err
			}
			return printCatalog(cmd.OutOrStdout(), compiled, pretty)
		},
	}
	flags := command.Flags()
	environment.register(flags)
	factFile.register(flags)
	preview.register(flags)
	flags.StringVar(&manifest, "manifest", "", "the `path` of a file or folder to use as the main manifest")
	flags.StringVarP(&code, "execute", "e", "", "`code` in place of the main manifest")
	flags.BoolVar(&pretty, "pretty", false, "indent the JSON")
	command.MarkFlagsMutuallyExclusive("manifest", "execute")
	cobra.CheckErr(command.MarkFlagRequired("facts"))
	return command
}

// printCatalog prints a catalog as JSON, and ends the line.
func printCatalog(out io.Writer, c *catalog.Catalog, pretty bool) error {
	var err error
	if pretty {
		err = writeIndentedJSON(out, c)
	} else {
		err = c.WriteJSON(out)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, "\n")
	return err
}

func writeIndentedJSON(out io.Writer, c *catalog.Catalog) error {
	data, err := c.MarshalJSON()
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, data, "", "  ")
	if err != nil {
		return err
	}
	_, err = indented.WriteTo(out)
	return err
}
