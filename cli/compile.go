package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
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
			gcpolicy.ForOneCompile()
			facts, err := factFile.read()
			if err != nil {
				return err
			}
			options, err := environment.options()
			if err != nil {
				return err
			}
			options.Manifest, options.Code = manifest, code
			if options.Dir+manifest+code == "" {
				return errors.New("there is no code to compile; give --environmentpath, --manifest or --execute")
			}
			preview.addTo(&options, cmd)
			env, err := lang.OpenEnvironment(options)
			if err != nil {
				return err
			}
			catalog, err := env.Compile(cmd.Context(), environment.node(args[0], facts, cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), catalog, pretty)
		},
	}
	flags := command.Flags()
	environment.register(flags)
	factFile.register(flags)
	preview.register(flags)
	flags.StringVar(&manifest, "manifest", "", "a file or folder (`path`) in place of the environment's main manifest")
	flags.StringVarP(&code, "execute", "e", "", "`code` in place of the main manifest")
	flags.BoolVar(&pretty, "pretty", false, "indent the JSON")
	command.MarkFlagsMutuallyExclusive("manifest", "execute")
	cobra.CheckErr(command.MarkFlagRequired("facts"))
	return command
}

func printJSON(out io.Writer, document json.Marshaler, pretty bool) error {
	data, err := document.MarshalJSON()
	if err == nil && pretty {
		var indented bytes.Buffer
		err = json.Indent(&indented, data, "", "  ")
		data = indented.Bytes()
	}
	if err == nil {
		_, err = out.Write(append(data, '\n'))
	}
	return err
}
