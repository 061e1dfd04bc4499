package eyaml

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

const (
	// RecipientsFile lists the recipients for the data files in and below its folder.
	RecipientsFile = "hiera-eyaml-gpg.recipients"
	// outputTimeout bounds the wait for gpg's output after gpg has exited, in case the gpg-agent that it started keeps the output open.
	outputTimeout = time.Second
)

// GPG runs the program gpg. Since version 2.1 its private keys are in a format of its own, which only its agent reads.
type GPG struct {
	// Home is the folder of the keyrings. If it is empty, gpg uses $GNUPGHOME or ~/.gnupg.
	Home        string
	Recipients  []string
	AlwaysTrust bool
}

// Decrypt returns the plain text of an OpenPGP message.
func (g GPG) Decrypt(ctx context.Context, message []byte) (string, error) {
	// A signature says nothing that Hiera could use, and one by an unknown key would make gpg fail.
	plain, err := g.run(ctx, message, "--skip-verify", "--decrypt")
	return string(plain), err
}

// Encrypt returns an OpenPGP message for all the recipients.
func (g GPG) Encrypt(ctx context.Context, plain []byte) ([]byte, error) {
	if len(g.Recipients) == 0 {
		return nil, errors.New("GPG has no recipients: give --gpg-recipients, or list them in a file " + RecipientsFile)
	}
	// The user's gpg.conf may ask for ASCII, or for unknown recipients to be looked up on the network.
	args := []string{"--no-armor", "--no-auto-key-locate"}
	if g.AlwaysTrust {
		args = append(args, "--trust-model=always")
	}
	for _, recipient := range g.Recipients {
		args = append(args, "--recipient="+recipient)
	}
	return g.run(ctx, plain, append(args, "--encrypt")...)
}

func (g GPG) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	options := []string{"--batch", "--quiet", "--output=-"}
	if g.Home != "" {
		options = append(options, "--homedir="+g.Home)
	}
	cmd := exec.CommandContext(ctx, "gpg", append(options, args...)...)
	var complaints strings.Builder
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &complaints
	cmd.WaitDelay = outputTimeout
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("GPG values need the program gpg, which is not on the PATH")
	}
	if err != nil {
		oneLine := strings.Join(strings.Fields(complaints.String()), " ")
		return nil, fmt.Errorf("gpg failed (%w): %s", err, oneLine)
	}
	return output, nil
}

// ReadRecipients reads a file with one recipient on each line, and comments after "#".
func ReadRecipients(path string) ([]string, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := rawtext.Decode(saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var recipients []string
	for line := range strings.Lines(text) {
		uncommented, _, _ := strings.Cut(line, "#")
		if recipient := strings.TrimSpace(uncommented); recipient != "" {
			recipients = append(recipients, recipient)
		}
	}
	return recipients, nil
}

// FindRecipients reads the nearest [RecipientsFile] beside or above a data file. It returns no recipients if there is no such file.
func FindRecipients(dataFile string) ([]string, error) {
	if resolved, err := filepath.EvalSymlinks(dataFile); err == nil {
		dataFile = resolved
	}
	path, err := filepath.Abs(dataFile)
	if err != nil {
		return nil, err
	}
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		recipients, err := ReadRecipients(filepath.Join(path, RecipientsFile))
		if !errors.Is(err, fs.ErrNotExist) {
			return recipients, err
		}
	}
	return nil, nil
}
