package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/fleet/rolloutfile"
)

// Source is where code comes from: a branch or tag of a git repository, or a folder if Branch is empty.
type Source struct {
	Location, Branch string
}

// urlUser matches the user and password of a URL. A token may stand in either.
var urlUser = regexp.MustCompile(`://[^/]*@`)

// IsURL reports whether a location is a URL, or has git's form HOST:PATH, and is not a folder.
func IsURL(location string) bool {
	_, err := os.Stat(location)
	return err != nil && strings.Contains(location, ":")
}

// Fetch fills an empty folder with the code. The messages of git go to log.
func (s Source) Fetch(ctx context.Context, dir string, log io.Writer) (Record, error) {
	record := Record{Source: urlUser.ReplaceAllString(s.Location, "://"), Branch: s.Branch}
	var err error
	if s.Branch != "" {
		record.Commit, err = s.clone(ctx, dir, log)
	} else {
		record.Source, err = copyFolder(ctx, s.Location, dir)
	}
	if err != nil {
		return record, err
	}
	// These files describe an earlier deploy, and a compiler would act on them.
	for _, name := range []string{".r10k-deploy.json", rolloutfile.Name} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return record, err
		}
	}
	return record, nil
}

// clone checks the branch out, and returns its commit. The folder keeps its .git, which scripts for config_version read.
func (s Source) clone(ctx context.Context, dir string, log io.Writer) (commit string, err error) {
	// The "=" and the "--" keep a branch or a URL that starts with a hyphen from being read as an option.
	clone := []string{
		"-c", "advice.detachedHead=false",
		"clone", "--quiet", "--no-local", "--depth=1", "--origin=origin", "--branch=" + s.Branch, "--", s.Location, dir,
	}
	if err := runProgram(ctx, "", log, log, "git", clone...); err != nil {
		return "", err
	}
	// A tag leaves HEAD detached, which a compiler would read as a sign that r10k is still deploying.
	if err := runProgram(ctx, dir, log, log, "git", "checkout", "--quiet", "-B", "deployed"); err != nil {
		return "", err
	}
	// The URL may hold a password.
	if err := runProgram(ctx, dir, log, log, "git", "remote", "remove", "origin"); err != nil {
		return "", err
	}
	var printed strings.Builder
	err = runProgram(ctx, dir, &printed, log, "git", "rev-parse", "HEAD")
	return strings.TrimSpace(printed.String()), err
}

// copyFolder copies a folder, less Git's own files, and returns its absolute path.
func copyFolder(ctx context.Context, from, to string) (string, error) {
	named, err := filepath.Abs(from)
	if err != nil {
		return "", err
	}
	root, err := filepath.EvalSymlinks(named)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", from)
	}
	return named, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil || path == root {
			return err
		}
		switch {
		case entry.Name() == filepath.Base(to):
			return fmt.Errorf("%s holds the folder of environments, so it cannot be one of them", from)
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		}
		relative, err := filepath.Rel(root, path)
		if err != nil {
			return err
		}
		if leadsOutside(path, relative) {
			return fmt.Errorf("the link %s leads out of the folder by a relative path, and would lead elsewhere once it is deployed", path)
		}
		return copyEntry(path, filepath.Join(to, relative))
	})
}

// leadsOutside reports whether a file is a relative link to something outside the folder that is being copied. If the link led to Hiera's
// data, nodes would be compiled without that data.
func leadsOutside(path, relative string) bool {
	target, err := os.Readlink(path)
	if err != nil || filepath.IsAbs(target) {
		return false
	}
	_, err = os.Stat(path)
	destination := filepath.Join(filepath.Dir(relative), target)
	return err == nil && !filepath.IsLocal(destination)
}

// copyEntry copies one file or link, or makes one folder, with the mode and the group of the original.
func copyEntry(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case info.IsDir():
		// The folder has yet to be filled, even if the original is read-only.
		mode |= 0o700
		err = os.Mkdir(to, 0o700)
	case info.Mode().IsRegular():
		err = copyFile(from, to, info)
	default:
		return fmt.Errorf("%s is not a file, a folder or a link", from)
	}
	if err != nil {
		return err
	}
	keepGroup(to, info)
	return os.Chmod(to, mode)
}

func copyFile(from, to string, info fs.FileInfo) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, original)
	if err = errors.Join(err, copied.Close()); err != nil {
		return err
	}
	// A source with `checksum => mtime` would otherwise change with each deploy.
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// withoutRepository drops the variables by which git tells a hook where its repository is. A deploy is often run from a hook,
// and they would turn its commands on that repository.
func withoutRepository(environment []string) []string {
	names := []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
	}
	return slices.DeleteFunc(environment, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}
