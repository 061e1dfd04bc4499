package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bunraku-project/bunraku/cli/internal/eyamledit"
	"github.com/bunraku-project/bunraku/internal/eyaml"
)

func newEyamlCommand() *cobra.Command {
	var keys eyamlKeyFlags
	cmd := &cobra.Command{
		Use:               "eyaml",
		Short:             "Encrypt, decrypt and edit secrets in Hiera data",
		Long:              "Encrypt, decrypt and edit secrets in Hiera data, with the keys, files and settings of hiera-eyaml.",
		Args:              cobra.NoArgs,
		PersistentPreRunE: applyEyamlConfig,
		RunE:              func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	keys.register(cmd.PersistentFlags())
	cmd.AddCommand(newCreateKeysCommand(&keys), newEncryptCommand(&keys), newDecryptCommand(&keys), newEditCommand(&keys))
	return cmd
}

func newCreateKeysCommand(keyFlags *eyamlKeyFlags) *cobra.Command {
	var pair eyaml.NewKeys
	cmd := &cobra.Command{
		Use:   "createkeys",
		Short: "Make a pair of PKCS7 keys",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !strings.EqualFold(keyFlags.keys.DefaultMethod, eyaml.MethodPKCS7) {
				return errors.New("only PKCS7 keys are made here; for GPG, use gpg --generate-key")
			}
			pair.PublicPath = keyFlags.keys.Public.Path
			pair.PrivatePath = keyFlags.keys.Private.Path
			err := pair.Create()
			if err == nil && !keyFlags.quiet {
				fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s and %s. Keep the second out of your repository.\n", pair.PublicPath, pair.PrivatePath)
			}
			return err
		},
	}
	cmd.Flags().IntVar(&pair.Size, "pkcs7-keysize", eyaml.MinKeySize, "the key's size in `bits`")
	cmd.Flags().StringVar(&pair.Subject, "pkcs7-subject", "/", "the certificate's `subject`")
	cmd.Flags().StringVar(&pair.Digest, "pkcs7-digest", "SHA256", "the `hash` that signs the certificate")
	return cmd
}

func newEncryptCommand(keyFlags *eyamlKeyFlags) *cobra.Command {
	var input eyamlInputFlags
	var form, label string
	cmd := &cobra.Command{
		Use:     "encrypt",
		Short:   "Encrypt a value, or the marked values of a file",
		Example: "  bunraku eyaml encrypt --password --label db::password --output string >>data/secrets.eyaml",
		Args:    noSecretArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if form != "examples" && form != "string" && form != "block" {
				return fmt.Errorf("--output is examples, string or block, not '%s'", form)
			}
			keys, err := keyFlags.resolve(input.path())
			if err != nil {
				return err
			}
			text, err := input.read(cmd)
			if err != nil {
				return err
			}
			if input.eyamlFile != "" {
				encrypted, err := keys.EncryptMarked(cmd.Context(), text, eyaml.Document{})
				if err != nil {
					return fmt.Errorf("%s: %w", input.eyamlFile, err)
				}
				return printLines(cmd.OutOrStdout(), encrypted)
			}
			encrypted, err := keys.Encrypt(cmd.Context(), keys.DefaultMethod, text)
			if err != nil {
				return err
			}
			return printLines(cmd.OutOrStdout(), formatEncrypted(encrypted, form, label))
		},
	}
	flags := cmd.Flags()
	input.register(flags, "encrypt each DEC::PKCS7[...]! in this `file`, and print the result")
	flags.BoolVarP(&input.password, "password", "p", false, "ask for the text, and do not show it")
	flags.StringVarP(&form, "output", "o", "examples", "the `form` to print: string, block, or examples for both")
	flags.StringVarP(&label, "label", "l", "", "the Hiera `key` to print before the value")
	return cmd
}

// noSecretArguments refuses arguments without repeating them, since one may be a secret that lacks its --string.
func noSecretArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("this command takes no arguments: give the text with --string, or a file with --file")
	}
	return nil
}

func formatEncrypted(encrypted, form, label string) string {
	const indentation = "  "
	block := indentation + eyaml.Wrap(encrypted, "\n"+indentation)
	switch {
	case form == "examples":
		return fmt.Sprintf("%s: %s\n\nOR\n\n%s: >\n%s", cmp.Or(label, "string"), encrypted, cmp.Or(label, "block"), block)
	case form == "block" && label != "":
		return label + ": >\n" + block
	case form == "block":
		return block
	case label != "":
		return label + ": " + encrypted
	}
	return encrypted
}

// printLines prints a text, and adds a final newline if the text lacks one.
func printLines(out io.Writer, text string) error {
	_, err := fmt.Fprintln(out, strings.TrimSuffix(text, "\n"))
	return err
}

func newDecryptCommand(keyFlags *eyamlKeyFlags) *cobra.Command {
	var input eyamlInputFlags
	cmd := &cobra.Command{
		Use:   "decrypt",
		Short: "Print a text with its values decrypted",
		Args:  noSecretArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := input.read(cmd)
			if err != nil {
				return err
			}
			document, err := keyFlags.keys.Decrypt(cmd.Context(), text)
			if err != nil {
				return err
			}
			if input.eyamlFile == "" {
				return printLines(cmd.OutOrStdout(), document.Plain())
			}
			const isNumbered = false
			marked, skipped := document.Marked(isNumbered)
			for _, line := range skipped {
				fmt.Fprintf(cmd.ErrOrStderr(), "The value on line %d stays encrypted, since it holds a marker or is not text. --file shows it.\n", line)
			}
			return printLines(cmd.OutOrStdout(), marked)
		},
	}
	input.register(cmd.Flags(), "print this `file` with each value as DEC::PKCS7[...]!")
	return cmd
}

func newEditCommand(keyFlags *eyamlKeyFlags) *cobra.Command {
	var session eyamledit.Session
	cmd := &cobra.Command{
		Use:   "edit FILE",
		Short: "Edit a file in $EDITOR, with its values decrypted",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			session.Path = args[0]
			session.Messages = cmd.ErrOrStderr()
			session.ShouldRetry = askToEditAgain
			session.Keys, err = keyFlags.resolve(session.Path)
			if err != nil {
				return err
			}
			// A second signal kills any other command. This one must first remove its plain text.
			signals := append(endingSignals(), syscall.SIGQUIT)
			ctx, stop := signal.NotifyContext(cmd.Context(), signals...)
			defer stop()
			restoreSignal := surviveBrokenPipes()
			defer restoreSignal()
			return session.Run(ctx)
		},
	}
	cmd.Flags().BoolVarP(&session.NoDecrypt, "no-decrypt", "d", false, "leave the values encrypted; new ones can be added with only the public key")
	cmd.Flags().BoolVar(&session.NoPreamble, "no-preamble", false, "leave out the instructions at the top")
	return cmd
}

// askToEditAgain shows a mistake, and asks whether to mend it. With no terminal the answer is no.
func askToEditAgain(ctx context.Context, mistake error) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprintf(os.Stderr, "%v\nGo back to the editor? [Y/n] ", mistake)
	input := bufio.NewReader(os.Stdin)
	line, err := interruptible(ctx, func() ([]byte, error) { return input.ReadBytes('\n') })
	answer := strings.ToLower(strings.TrimSpace(string(line)))
	return err == nil && !strings.HasPrefix(answer, "n")
}
