package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/selinux"
	"github.com/bunraku-project/bunraku/pkg/providers/recorded"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// Change implements [resource.Instance].
func (f *instance) Change(ctx context.Context, property resource.Property) error {
	entry, err := safefs.Locate(f.path, f.plan.following)
	if safefs.IsMissing(err) {
		return fmt.Errorf("there is no directory %s to hold it", filepath.Dir(f.path))
	}
	if err != nil {
		return err
	}
	defer entry.Close()
	found, err := statOrAbsent(entry)
	if err != nil {
		return err
	}
	switch property.Name {
	case "ensure":
		return f.put(ctx, entry, found, f.plan.ensure)
	case "content", "checksum_value":
		return f.put(ctx, entry, found, safefs.File)
	case "target":
		return f.put(ctx, entry, found, safefs.Link)
	case "seluser", "selrole", "seltype", "selrange":
		label, err := f.wantedLabel(entry.Path(), found.Kind)
		if err != nil {
			return err
		}
		return selinux.Set(entry, label)
	}
	if onWindows {
		security, err := f.wantedSecurity(entry, found.Kind, found)
		if err != nil {
			return err
		}
		return secure(entry, security, found.Kind)
	}
	access := safefs.KeepAccess()
	switch property.Name {
	case "owner":
		access.UID, err = firstID(ctx, f.users, f.plan.owners)
		// The mode is about to be set too, and its rights are not meant for the old group.
		access.GID = f.groupIfKnown(ctx)
	case "group":
		access.GID, err = firstID(ctx, f.groups, f.plan.groups)
	}
	if err != nil {
		return err
	}
	// A new owner comes with the mode, which chown would otherwise strip of its set-id bits.
	return entry.SetAccess(f.withMode(access, found.Kind, found))
}

// groupIfKnown returns the wanted GID, or Keep if there is no such group. The change of the group property then reports the error.
func (f *instance) groupIfKnown(ctx context.Context) int {
	if gid, err := firstID(ctx, f.groups, f.plan.groups); err == nil {
		return gid
	}
	return safefs.Keep
}

// put replaces the existing entry with a file, a directory or a link, or removes it if kind is absent.
func (f *instance) put(ctx context.Context, entry *safefs.Entry, found safefs.Info, kind safefs.Kind) error {
	if kind == present {
		kind = safefs.File
		if f.plan.target != "" {
			kind = safefs.Link
		}
	}
	switch {
	case found.Kind == safefs.Directory && !f.force:
		return errors.New("it is a directory, which only force => true replaces")
	case found.Kind == safefs.CharacterDevice || found.Kind == safefs.BlockDevice:
		return errors.New("it is a device, which is never replaced")
	case kind == safefs.Link && f.plan.target == "":
		return errors.New("a link needs a target")
	}
	access, err := f.access(ctx, kind, found)
	if err != nil {
		return err
	}
	security, err := f.wantedSecurity(entry, kind, found)
	if err != nil {
		return err
	}
	label, err := f.replacementLabel(entry, found, kind)
	if err != nil {
		return err
	}
	// makeRoom backs up the existing entry, and removes it if it cannot simply be renamed over. A file or a link can be renamed over
	// anything but a directory.
	makeRoom := func() error {
		if err := f.backUp(ctx, entry, found); err != nil {
			return err
		}
		if kind != safefs.File || found.Kind == safefs.Directory {
			if err := recorded.Removing(f.Ledger, entry); err != nil {
				return err
			}
		}
		if found.Kind == safefs.Directory || kind == safefs.Directory || kind == absent {
			return entry.RemoveAll()
		}
		return nil
	}
	if kind == safefs.File {
		return f.write(ctx, entry, access, security, label, makeRoom)
	}
	if err := makeRoom(); err != nil || kind == absent {
		return err
	}
	if kind == safefs.Link {
		if err := entry.Symlink(f.plan.target, access); err != nil {
			return err
		}
		return selinux.Set(entry, label)
	}
	if err := entry.Mkdir(access); err != nil {
		return err
	}
	if err := selinux.Set(entry, label); err != nil {
		return err
	}
	return secure(entry, security, kind)
}

// write leaves the old file alone until the new one is complete and valid. Only then does it call makeRoom.
func (f *instance) write(
	ctx context.Context, entry *safefs.Entry, access safefs.Access, security *winacl.Wanted, label selinux.Label, makeRoom func() error,
) error {
	content := opener(f.openWanted)
	validate := f.validateCommand != "" && f.hasContent()
	if validate && f.stagingDir != "" {
		// The content is validated in staging_location, and then copied from there.
		staged, err := safefs.Locate(filepath.Join(f.stagingDir, "."+rand.Text()), safefs.NoFollow)
		if err != nil {
			return err
		}
		defer staged.Close()
		defer func() { _ = staged.Remove() }()
		private := access
		if private.Mode == safefs.Keep {
			private.Mode = 0o600
		}
		approve := func(path string) error { return f.validate(ctx, path) }
		replacement := safefs.Replacement{Access: private, Write: f.writer(ctx, content), Approve: approve}
		if err := staged.Replace(replacement); err != nil {
			return err
		}
		content = entryOpener(staged)
		validate = false
	}
	var sum string
	if f.plan.checksum == "sha256" {
		sum = f.plan.digest
	}
	approve := func(path string) error {
		if err := labelTemporary(path, label); err != nil {
			return err
		}
		if validate {
			if err := f.validate(ctx, path); err != nil {
				return err
			}
		}
		return makeRoom()
	}
	replacement := safefs.Replacement{Access: access, Security: security, Write: f.writer(ctx, content), Approve: approve}
	return recorded.Replace(f.Ledger, entry, replacement, sum)
}

// writer returns a function that copies the content, and fails if the content does not have the expected digest.
func (f *instance) writer(ctx context.Context, content opener) func(io.Writer) error {
	return func(w io.Writer) error {
		d, isDigest := newDigester(f.plan.checksum)
		if !isDigest || f.plan.digest == "" {
			return f.copy(ctx, w, content, math.MaxInt64)
		}
		err := f.copy(ctx, io.MultiWriter(w, d), content, math.MaxInt64)
		switch {
		case err != nil || d.sum() == f.plan.digest:
			return err
		case f.isSecret():
			return errors.New("the new content does not have the expected checksum")
		}
		return fmt.Errorf("the new content has the checksum %s, not %s", f.checksumText(d.sum()), f.plan.digest)
	}
}

// validate runs validate_cmd on a file. The path is passed in an environment variable, so that the shell
// never reads it as code, whatever a file below a recursive resource is called.
func (f *instance) validate(ctx context.Context, path string) error {
	const variable = "BUNRAKU_CANDIDATE"
	validator := command.Command{
		Args: command.Shell(substitute(f.validateCommand, f.validateToken, variable)),
		Env:  append(command.RunEnvironment(ctx), "LANG=C", "LC_ALL=C", variable+"="+path),
	}
	if onWindows {
		validator.Args, validator.Line = command.Verbatim(substituteQuoted(f.validateCommand, f.validateToken, path))
	}
	result, err := validator.Run(ctx)
	if err != nil {
		return fmt.Errorf("validate_cmd: %w", err)
	}
	if result.Status == 0 {
		return nil
	}
	refusal := fmt.Sprintf("validate_cmd refused the new content with status %d", result.Status)
	// Validators quote the lines that they object to.
	if output := strings.TrimSpace(result.Output); output != "" && f.showDiff && !f.isSecret() {
		refusal += ": " + output
	}
	return errors.New(refusal)
}

// substitute replaces each token in a line of shell with a variable, quoted to suit the quotes around it.
func substitute(line, token, variable string) string {
	var out strings.Builder
	var quote byte
	for i := 0; i < len(line); i++ {
		if strings.HasPrefix(line[i:], token) {
			reference := "${" + variable + "}"
			switch quote {
			case '"':
				out.WriteString(reference)
			case '\'':
				out.WriteString(`'"` + reference + `"'`)
			default:
				out.WriteString(`"` + reference + `"`)
			}
			i += len(token) - 1
			continue
		}
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(line):
			out.WriteByte(c)
			i++
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
		out.WriteByte(line[i])
	}
	return out.String()
}
