package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/bunraku-project/bunraku/internal/eyaml"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// eyamlKeyFlags say where the keys are, under the same flag names as in hiera-eyaml.
type eyamlKeyFlags struct {
	keys                       eyaml.Keys
	recipients, recipientsFile string
	quiet                      bool
}

func (f *eyamlKeyFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.keys.Public.Path, "pkcs7-public-key", eyaml.DefaultPublicKey, "the `file` of the public key")
	flags.StringVar(&f.keys.Private.Path, "pkcs7-private-key", eyaml.DefaultPrivateKey, "the `file` of the private key")
	flags.StringVar(&f.keys.Public.Variable, "pkcs7-public-key-env-var", "", "the environment `variable` that holds the public key")
	flags.StringVar(&f.keys.Private.Variable, "pkcs7-private-key-env-var", "", "the environment `variable` that holds the private key")
	flags.StringVarP(&f.keys.DefaultMethod, "encrypt-method", "n", "pkcs7", "the `method` for values that name none: pkcs7 or gpg")
	flags.StringVar(&f.keys.GPG.Home, "gpg-gnupghome", "", "the `folder` of GPG's keyrings (default $GNUPGHOME or ~/.gnupg)")
	flags.StringVar(&f.recipients, "gpg-recipients", "", "the `keys` to encrypt for, separated by commas")
	flags.StringVar(&f.recipientsFile, "gpg-recipients-file", "", "a `file` with one recipient on each line (default the nearest "+eyaml.RecipientsFile+")")
	flags.BoolVar(&f.keys.GPG.AlwaysTrust, "gpg-always-trust", false, "encrypt for keys that GPG does not trust")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print only results and errors")
}

// resolve returns the keys for a data file, with the GPG recipients filled in. dataFile is empty if the text is not from a file.
func (f *eyamlKeyFlags) resolve(dataFile string) (keys eyaml.Keys, err error) {
	keys = f.keys
	if _, err := eyaml.ParseMethod(keys.DefaultMethod); err != nil {
		return keys, err
	}
	switch {
	case f.recipients != "":
		for recipient := range strings.SplitSeq(f.recipients, ",") {
			keys.GPG.Recipients = append(keys.GPG.Recipients, strings.TrimSpace(recipient))
		}
	case f.recipientsFile != "":
		keys.GPG.Recipients, err = eyaml.ReadRecipients(f.recipientsFile)
	case dataFile != "":
		keys.GPG.Recipients, err = eyaml.FindRecipients(dataFile)
	}
	return keys, err
}

// applyEyamlConfig reads hiera-eyaml's configuration files for any flags that were not given on the command line. The last file wins.
func applyEyamlConfig(cmd *cobra.Command, _ []string) error {
	home, _ := os.UserHomeDir()
	for _, path := range []string{"/etc/eyaml/config.yaml", filepath.Join(home, ".eyaml", "config.yaml"), os.Getenv("EYAML_CONFIG")} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		document, err := rubyyaml.Load(&diag.Source{Name: path, Text: string(text)}, rubyyaml.Options{Lenient: true})
		if err != nil {
			return err
		}
		settings, isHash := document.(*value.Hash)
		if !isHash {
			continue
		}
		for name, setting := range settings.All() {
			// The file is shared with other commands and plugins, so a name that is unknown here is not a mistake.
			flag := cmd.Flags().Lookup(name.String())
			if flag == nil || flag.Changed || slices.Contains(eyamlSourceFlags(), flag.Name) {
				continue
			}
			if err := flag.Value.Set(setting.String()); err != nil {
				return fmt.Errorf("%s: %s: %w", path, name, err)
			}
		}
	}
	return nil
}

// eyamlInputFlags say where the text to encrypt or decrypt comes from.
type eyamlInputFlags struct {
	text, file, eyamlFile string
	stdin, password       bool
}

func eyamlSourceFlags() []string { return []string{"string", "file", "eyaml", "stdin", "password"} }

func (f *eyamlInputFlags) register(flags *pflag.FlagSet, eyamlUsage string) {
	flags.StringVarP(&f.text, "string", "s", "", "take this `text`, which other users of the machine can see")
	flags.StringVarP(&f.file, "file", "f", "", "take the content of a `file`")
	flags.StringVarP(&f.eyamlFile, "eyaml", "e", "", eyamlUsage)
	flags.BoolVar(&f.stdin, "stdin", false, "take standard input")
}

// path returns the input file, or "" if the text does not come from a file.
func (f *eyamlInputFlags) path() string { return cmp.Or(f.file, f.eyamlFile) }

func (f *eyamlInputFlags) read(cmd *cobra.Command) (string, error) {
	var offered []string
	given := 0
	for _, name := range eyamlSourceFlags() {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			offered = append(offered, "--"+name)
		}
		if cmd.Flags().Changed(name) {
			given++
		}
	}
	var content []byte
	var err error
	switch {
	case given != 1:
		return "", fmt.Errorf("give one of %s", strings.Join(offered, ", "))
	case cmd.Flags().Changed("string"):
		return f.text, nil
	case f.password:
		return askSecret(cmd)
	case f.stdin:
		content, err = readStdin(cmd)
	default:
		content, err = os.ReadFile(f.path())
	}
	if err == nil && f.eyamlFile != "" {
		// A file of Hiera data is decoded as text, so that its markers can be found. Any other input is one value, and is kept byte for byte.
		return rawtext.Decode(content)
	}
	return string(content), err
}

// askSecret reads a line from the terminal without showing it.
func askSecret(cmd *cobra.Command) (string, error) {
	input := int(os.Stdin.Fd())
	state, err := term.GetState(input)
	if err != nil {
		return "", errors.New("--password needs a terminal; for a pipe, give --stdin")
	}
	// After Ctrl-C the read is abandoned, and would leave the echo off.
	defer func() { _ = term.Restore(input, state) }()
	fmt.Fprint(cmd.ErrOrStderr(), "Password: ")
	defer fmt.Fprintln(cmd.ErrOrStderr())
	secret, err := interruptible(cmd.Context(), func() ([]byte, error) { return term.ReadPassword(input) })
	return string(secret), err
}

// readStdin reads all of standard input, unless the command is interrupted first.
func readStdin(cmd *cobra.Command) ([]byte, error) {
	return interruptible(cmd.Context(), func() ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) })
}

// interruptible returns the result of a read from the user, or gives up on it when ctx ends.
func interruptible(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	type result struct {
		content []byte
		err     error
	}
	done := make(chan result, 1)
	go func() {
		content, err := read()
		done <- result{content: content, err: err}
	}()
	select {
	case r := <-done:
		return r.content, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
