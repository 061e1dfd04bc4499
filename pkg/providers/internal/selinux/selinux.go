// Package selinux finds and sets the SELinux labels of files, without libselinux.
//
// A [Labeler] serves one provider for one run. contexts.go and pattern.go find a path's default label in the
// policy's file_contexts, mounts.go knows which file systems have labels, and kernel_linux.go asks the kernel.
package selinux

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

const configFile = "/etc/selinux/config"

// PolicyName returns the name of the machine's policy, such as "targeted".
func PolicyName() (string, error) {
	text, err := os.ReadFile(configFile)
	name := ""
	for line := range strings.Lines(string(text)) {
		if setting, found := strings.CutPrefix(strings.TrimSpace(line), "SELINUXTYPE="); found {
			name = strings.TrimSpace(setting)
		}
	}
	return cmp.Or(name, "targeted"), err
}

// Labeler knows which label a file should have. With SELinux off it makes one system call in all.
type Labeler struct {
	isEnabled func() bool
	// Any change that the run makes may mount something, or add to the policy.
	mounts   *tool.Memo[mounts]
	contexts *tool.Memo[*fileContexts]
	ranges   *tool.Memo[map[string]string]
	// loaded is the table that was read last, and loadedFrom describes its files at that time.
	loaded     *fileContexts
	loadedFrom []fileVersion
}

// fileVersion changes whenever a file is written or replaced.
type fileVersion struct {
	inode         uint64
	size, changed int64
}

// NewLabeler returns a labeler that has read nothing yet.
func NewLabeler(host *resource.Host) *Labeler {
	return &Labeler{
		isEnabled: sync.OnceValue(isEnabled),
		mounts:    tool.NewMemo[mounts](host),
		contexts:  tool.NewMemo[*fileContexts](host),
		ranges:    tool.NewMemo[map[string]string](host),
	}
}

// IsEnabled reports whether SELinux is on, be it enforcing or permissive.
func (l *Labeler) IsEnabled() bool { return l.isEnabled() }

// Covers reports whether SELinux is on, and the file at a path can have a label of its own. The path's directories must not be links.
func (l *Labeler) Covers(path string) (bool, error) {
	if !l.isEnabled() {
		return false, nil
	}
	all, err := l.mounts.Get("", readMounts)
	return all.haveLabels(path), err
}

// Default returns the label that the policy gives to a kind of file at a path. It is empty if the policy gives none.
func (l *Labeler) Default(path string, kind safefs.Kind) (Label, error) {
	contexts, err := l.contexts.Get("", l.loadIfChanged)
	if err != nil {
		return Label{}, fmt.Errorf("the default SELinux labels cannot be read: %w", err)
	}
	return contexts.lookUp(path, kind)
}

// loadIfChanged returns the policy's table of default labels. It reads the files again only if one of them has changed.
func (l *Labeler) loadIfChanged() (*fileContexts, error) {
	policy, err := PolicyName()
	if err != nil {
		return nil, err
	}
	main := "/etc/selinux/" + policy + "/contexts/files/file_contexts"
	var versions []fileVersion
	for _, path := range contextFiles(main) {
		info, err := safefs.Peek(path)
		if err != nil && path == main {
			return nil, err
		}
		versions = append(versions, fileVersion{inode: info.Inode, size: info.Size, changed: info.Changed.UnixNano()})
	}
	if slices.Equal(versions, l.loadedFrom) {
		return l.loaded, nil
	}
	contexts, err := loadFileContexts(main)
	if err != nil {
		return nil, err
	}
	l.loaded = contexts
	l.loadedFrom = versions
	return contexts, nil
}

// RawRange turns a name from the policy's setrans.conf, such as SystemHigh, into the range
// that it stands for. Any other text is returned as it is.
func (l *Labeler) RawRange(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	ranges, err := l.ranges.Get("", readRangeNames)
	return cmp.Or(ranges[name], name), err
}

func readRangeNames() (map[string]string, error) {
	policy, err := PolicyName()
	if err != nil {
		return nil, err
	}
	rows, err := readRows("/etc/selinux/" + policy + "/setrans.conf")
	ranges := map[string]string{}
	for _, row := range rows {
		raw, name, _ := strings.Cut(strings.Join(row, ""), "=")
		ranges[name] = cmp.Or(ranges[name], raw)
	}
	return ranges, err
}

// SetDefault gives an entry the label that the policy has for a kind of file at path, if SELinux is on.
// The entry may be a temporary file that is about to be renamed to that path.
func (l *Labeler) SetDefault(entry *safefs.Entry, path string, kind safefs.Kind) error {
	covered, err := l.Covers(path)
	if !covered {
		return err
	}
	wanted, err := l.Default(path, kind)
	if err != nil {
		return err
	}
	return Set(entry, wanted)
}

// Of returns the label that an entry has.
func Of(entry *safefs.Entry) (Label, error) {
	text, err := entry.Label()
	return ParseLabel(text), err
}

// Merge returns the label that a file has once the wanted parts are set, spelled as the kernel would show it.
func Merge(current, wanted Label) Label {
	merged := wanted.Or(current)
	if merged == current {
		return current
	}
	return canonical(merged)
}

// Set changes the wanted parts of an entry's label. It sets them all at once, since the policy may refuse a mixture of old and new.
func Set(entry *safefs.Entry, wanted Label) error {
	if wanted.IsEmpty() {
		return nil
	}
	current, err := Of(entry)
	if err != nil {
		return err
	}
	merged := Merge(current, wanted)
	switch {
	case merged == current:
		return nil
	case merged.User == "" || merged.Role == "" || merged.Type == "":
		return errors.New("it has no SELinux label, so it needs all of seluser, selrole and seltype")
	}
	err = entry.SetLabel(merged.String())
	var failure *fs.PathError
	switch {
	case errors.Is(err, syscall.EINVAL):
		return fmt.Errorf("the SELinux policy does not know the label %s", merged)
	case errors.As(err, &failure):
		// The path is left out, since it may be the path of a temporary file.
		return fmt.Errorf("the SELinux label %s cannot be set: %w", merged, failure.Err)
	}
	return err
}
