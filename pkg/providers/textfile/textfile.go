// Package textfile reads and rewrites the text files of which a resource owns only a part.
package textfile

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/selinux"
	"github.com/bunraku-project/bunraku/pkg/providers/recorded"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

const (
	// maxFileBytes is the size of the largest file that is edited, since the whole of it is held in memory.
	maxFileBytes = 64 << 20
	// clockTick allows for the coarse clock of file times. A file that changed this recently
	// could change again and keep the same time, so it is not cached.
	clockTick = 20 * time.Millisecond
)

// Files reads and writes text files for one provider in one run. It caches each file until the file changes.
type Files struct {
	host     *resource.Host
	labeler  *selinux.Labeler
	known    map[string]snapshot
	backedUp map[string]bool
}

type snapshot struct {
	info safefs.Info
	text string
}

// New returns the files of a provider.
func New(host *resource.Host) *Files {
	return &Files{host: host, labeler: selinux.NewLabeler(host), known: map[string]snapshot{}, backedUp: map[string]bool{}}
}

// Claim tells the ledger that the current resource manages a part of a file. Call it when the resource is read.
func (f *Files) Claim(ctx context.Context, path string, secret bool) {
	if f.host.Ledger != nil {
		f.host.Ledger.Claim(ctx, resource.Claim{Path: safefs.Resolve(path, safefs.Follow), Extent: resource.PartOfFile, Secret: secret})
	}
}

// Delegate calls write, which changes claimed files by some other means than [Files.Write].
func (f *Files) Delegate(write func() error) error {
	if f.host.Ledger == nil {
		return write()
	}
	return f.host.Ledger.Delegate(write)
}

// Read returns the text of a file, following a link if that is safe. For a missing file, safefs.IsMissing is true of the error. On
// Windows, if all lines end in CRLF, they are returned with LF, and [Files.Write] converts them back.
func (f *Files) Read(path string) (string, error) {
	text, err := f.readExactly(path)
	if isWindowsText(text) {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text, err
}

// isWindowsText reports whether this is Windows, and a text that is not UTF-16 has only CRLF as its line breaks.
func isWindowsText(text string) bool {
	return runtime.GOOS == "windows" && !strings.Contains(text, "\x00") && strings.Count(text, "\n") == strings.Count(text, "\r\n")
}

func (f *Files) readExactly(path string) (string, error) {
	entry, err := safefs.Locate(path, safefs.Follow)
	if err != nil {
		return "", err
	}
	defer entry.Close()
	info, err := entry.Stat()
	if err != nil {
		return "", err
	}
	if old, ok := f.known[path]; ok && old.info.Size == info.Size && old.info.Changed.Equal(info.Changed) {
		return old.text, nil
	}
	mayCache := time.Since(info.Changed) > clockTick
	text, err := readAll(entry)
	delete(f.known, path)
	if err == nil && mayCache {
		f.known[path] = snapshot{info: info, text: text}
	}
	return text, err
}

// ReadOrEmpty takes a file that is not there for an empty one.
func (f *Files) ReadOrEmpty(path string) (string, error) {
	text, err := f.Read(path)
	if safefs.IsMissing(err) {
		return "", nil
	}
	return text, err
}

func readAll(entry *safefs.Entry) (string, error) {
	content, err := entry.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	var text strings.Builder
	size, err := io.Copy(&text, io.LimitReader(content, maxFileBytes+1))
	if err != nil || size <= maxFileBytes {
		return text.String(), err
	}
	return "", fmt.Errorf("%s is larger than %d MiB, the most that is edited in part", entry.Path(), maxFileBytes>>20)
}

// Write replaces a file in one step, and keeps its owner, mode and SELinux label. A new file gets the policy's default label.
func (f *Files) Write(ctx context.Context, path, text string) error {
	return f.WriteAs(ctx, path, text, safefs.KeepAccess())
}

// WriteAs is Write with an owner and a mode.
func (f *Files) WriteAs(ctx context.Context, path, text string, access safefs.Access) error {
	entry, err := safefs.Locate(path, safefs.Follow)
	if err != nil {
		return err
	}
	defer entry.Close()
	info, err := entry.Stat()
	isNew := safefs.IsMissing(err)
	if err == nil && info.Kind != safefs.File {
		return fmt.Errorf("%s is a %s, not a file", path, info.Kind)
	}
	// A text with a NUL is in UTF-16, and its line breaks are left alone.
	if runtime.GOOS == "windows" && !strings.Contains(text, "\x00") {
		if old, _ := f.readExactly(path); isWindowsText(old) {
			// The first pair keeps a line that already ends in CRLF from getting a second CR.
			text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
		}
	}
	f.BackUp(ctx, path)
	delete(f.known, path)
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
	replacement := safefs.Replacement{Access: access, Write: write}
	if isNew && f.labeler.IsEnabled() {
		replacement.Approve = func(temporary string) error { return f.labelNew(temporary, entry.Path()) }
	}
	return recorded.Replace(f.host.Ledger, entry, replacement, "")
}

// labelNew gives a temporary file the default SELinux label of the path that it is about to get.
func (f *Files) labelNew(temporary, path string) error {
	entry, err := safefs.Locate(temporary, safefs.NoFollow)
	if err != nil {
		return err
	}
	defer entry.Close()
	return f.labeler.SetDefault(entry, path, safefs.File)
}

// Mkdir makes a directory, with the policy's default SELinux label.
func (f *Files) Mkdir(path string, access safefs.Access) error {
	entry, err := safefs.Locate(path, safefs.NoFollow)
	if err != nil {
		return err
	}
	defer entry.Close()
	if err := entry.Mkdir(access); err != nil {
		return err
	}
	return f.labeler.SetDefault(entry, entry.Path(), safefs.Directory)
}

// Remove deletes a file.
func (f *Files) Remove(ctx context.Context, path string) error {
	entry, err := safefs.Locate(path, safefs.NoFollow)
	if err != nil {
		return err
	}
	defer entry.Close()
	f.BackUp(ctx, path)
	if err := recorded.Removing(f.host.Ledger, entry); err != nil {
		return err
	}
	return entry.Remove()
}

// BackUp keeps a file's content from before this run first changed it.
func (f *Files) BackUp(ctx context.Context, path string) {
	if text, err := f.readExactly(path); err == nil {
		f.keep(ctx, path, text)
	} else if safefs.IsMissing(err) {
		f.host.Omit(ctx, resource.Omission{Path: path, Absent: true})
	}
	f.backedUp[path] = true
}

// Keep is like BackUp, for a caller that already has the file's text. Other resources may have put secrets in the file, so the
// backup stays on the node. The manifest did not ask for the backup, so a failure is only a warning.
func (f *Files) Keep(ctx context.Context, path, text string) {
	if text != "" {
		f.keep(ctx, path, text)
	}
}

func (f *Files) keep(ctx context.Context, path, text string) {
	if f.host.Backups == nil || f.backedUp[path] {
		return
	}
	f.backedUp[path] = true
	backup := resource.Backup{Path: path, Size: int64(len(text)), Content: strings.NewReader(text)}
	// If the path is a link, the file that changes is the link's target, so a restore must put that file back.
	if entry, err := safefs.Locate(path, safefs.Follow); err == nil {
		defer entry.Close()
		if info, err := entry.Stat(); err == nil {
			backup.Path = entry.Path()
			backup.Access = filebucket.AccessOf(info)
		}
	}
	if _, err := f.host.Backups.Store(ctx, backup); err != nil {
		f.host.Omit(ctx, resource.Omission{Path: backup.Path, Reason: "it was not backed up: " + err.Error()})
		f.host.Log.Log(resource.Warning, path+" was not backed up: "+err.Error())
	}
}

// Lines splits text after each line break, and gives the last line one if it has none.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Terminated(line))
	}
	return lines
}

// Terminated returns a line that ends with a line break.
func Terminated(line string) string {
	if strings.HasSuffix(line, "\n") {
		return line
	}
	return line + "\n"
}
