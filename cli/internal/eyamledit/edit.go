// Package eyamledit opens an eyaml file in the user's editor with its values decrypted, and encrypts the edited text. Plain text exists
// only in a private folder, which scratch.go makes and removes.
package eyamledit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/eyaml"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

const (
	newFile  = "---\n"
	preamble = `# | Each DEC(N)::PKCS7[...]! is a decrypted value. Edit the text between its brackets.
# | A value that you leave alone keeps its cipher text. To add one, write DEC::PKCS7[text]!
# | These lines are not saved.
`
)

// Session is one edit of a file, which need not exist.
type Session struct {
	Path string
	Keys eyaml.Keys
	// NoDecrypt leaves the file's values encrypted, so that new ones can be added with only the public key.
	NoDecrypt, NoPreamble bool
	// Messages are for the user.
	Messages io.Writer
	// ShouldRetry asks whether to go back to the editor after a mistake.
	ShouldRetry func(ctx context.Context, mistake error) bool
}

// Run edits the file. If the edit cannot be saved there, it is kept encrypted in another file, which the error names.
func (s Session) Run(ctx context.Context) error {
	before, err := s.read()
	if err != nil {
		return err
	}
	document := eyaml.Undecrypted(before)
	if !s.NoDecrypt {
		document, err = s.Keys.Decrypt(ctx, before)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Path, err)
		}
	}
	const isNumbered = true
	shown, skipped := document.Marked(isNumbered)
	for _, line := range skipped {
		fmt.Fprintf(s.Messages, "The value on line %d stays encrypted, since it holds a marker or is not text.\n", line)
	}
	scratch, err := newScratch(s.Messages)
	if err != nil {
		return err
	}
	defer scratch.remove()
	if err := os.WriteFile(scratch.file, []byte(s.preamble()+shown), 0o600); err != nil {
		return err
	}
	for {
		editorErr := runEditor(ctx, scratch.file)
		saved, err := os.ReadFile(scratch.file)
		if err != nil {
			return fmt.Errorf("%s is unchanged, since the editor's file cannot be read: %w", s.Path, errors.Join(editorErr, err))
		}
		text, err := rawtext.Decode(saved)
		if err != nil {
			return s.rescue(ctx, string(saved), err)
		}
		edited := s.withoutPreamble(text)
		switch {
		case edited == shown && editorErr == nil:
			fmt.Fprintln(s.Messages, "Nothing was changed.")
			return nil
		case edited == shown:
			return editorErr
		case strings.TrimSpace(edited) == "":
			return fmt.Errorf("%s is unchanged, since the edited text is empty", s.Path)
		case editorErr != nil:
			return s.rescue(ctx, edited, editorErr)
		}
		encrypted, err := s.Keys.EncryptMarked(ctx, edited, document)
		if err != nil && s.ShouldRetry(ctx, err) {
			continue
		}
		if err == nil {
			err = s.save(before, encrypted)
		}
		if err != nil {
			return s.rescue(ctx, edited, err)
		}
		return nil
	}
}

func (s Session) read() (string, error) {
	saved, err := os.ReadFile(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return newFile, nil
	}
	if err != nil {
		return "", err
	}
	return rawtext.Decode(saved)
}

func (s Session) preamble() string {
	if s.NoPreamble {
		return ""
	}
	return preamble
}

// withoutPreamble drops the remaining lines of the preamble, even if the user has added a line above them. Other comments are kept.
func (s Session) withoutPreamble(text string) string {
	var kept strings.Builder
	preambleLines := slices.Collect(strings.Lines(s.preamble()))
	for line := range strings.Lines(text) {
		// Each line is dropped only once, since the file may have a copy of its own.
		at := slices.Index(preambleLines, strings.TrimRight(line, " \t\r\n")+"\n")
		if at >= 0 {
			preambleLines = slices.Delete(preambleLines, at, at+1)
			continue
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// save replaces the file in one step, through any link, and keeps its mode and owner.
func (s Session) save(before, encrypted string) error {
	now, err := s.read()
	if err != nil {
		return err
	}
	if now != before {
		return errors.New("something else has changed it meanwhile")
	}
	path, err := filepath.EvalSymlinks(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return atomicfile.Write(s.Path, []byte(encrypted), 0o644)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(path, []byte(encrypted), info.Mode().Perm()); err != nil {
		return err
	}
	if err := keepOwner(path, info); err != nil {
		fmt.Fprintf(s.Messages, "warning: the file is saved, but now has another owner: %v\n", err)
	}
	return nil
}

// rescue keeps an edit that could not be saved. It encrypts the whole text as one value, since its markers may be broken.
func (s Session) rescue(ctx context.Context, edited string, cause error) error {
	failure := fmt.Errorf("%s was not saved: %w", s.Path, cause)
	ctx = context.WithoutCancel(ctx)
	encrypted, err := s.Keys.Encrypt(ctx, s.Keys.DefaultMethod, edited)
	if err != nil && len(s.Keys.GPG.Recipients) > 0 {
		encrypted, err = s.Keys.Encrypt(ctx, eyaml.MethodGPG, edited)
	}
	if err != nil {
		return fmt.Errorf("%w\nYour edit is lost, since it cannot be encrypted: %w", failure, err)
	}
	path, err := writeTemporary(encrypted)
	if err != nil {
		return fmt.Errorf("%w\nNo other file could be written either. `bunraku eyaml decrypt --stdin` gives your edit from this:\n%s", failure, encrypted)
	}
	return fmt.Errorf("%w\nYour edit is kept, encrypted. To see it: bunraku eyaml decrypt -f %s", failure, path)
}

func writeTemporary(text string) (path string, err error) {
	file, err := os.CreateTemp("", "eyaml-unsaved-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
