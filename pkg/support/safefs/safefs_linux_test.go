package safefs

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func replace(path string, follow bool, write func(io.Writer) error) error {
	entry, err := Locate(path, follow)
	if err != nil {
		return err
	}
	defer entry.Close()
	return entry.Replace(Replacement{Access: KeepAccess(), Write: write})
}

func writeNew(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func TestReplaceKeepsModeAndExtendedAttributes(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 255))
	must(t, os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, 0o751))
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		t.Skipf("the temporary folder has no extended attributes: %v", err)
	}
	must(t, replace(path, false, writeNew))
	note := make([]byte, 4)
	_, err := unix.Getxattr(path, "user.note", note)
	info, statErr := Stat(path, false)
	content, readErr := os.ReadFile(path)
	must(t, err, statErr, readErr)
	if string(content) != "new" || string(note) != "kept" || info.Mode != 0o751 {
		t.Errorf("the file holds %q, with the note %q and mode %o", content, note, info.Mode)
	}
}

func TestFailedWriteLeavesOnlyTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	err := replace(path, false, func(w io.Writer) error { return errors.Join(writeNew(w), unix.ENOSPC) })
	content, _ := os.ReadFile(path)
	if names, _ := List(dir, false); !errors.Is(err, unix.ENOSPC) || string(content) != "old" || len(names) != 1 {
		t.Errorf("after %v the file holds %q, in %v", err, content, names)
	}
}

func replaceApproved(path string, approve func(string) error) error {
	entry, err := Locate(path, false)
	if err != nil {
		return err
	}
	defer entry.Close()
	return entry.Replace(Replacement{Access: KeepAccess(), Write: writeNew, Approve: approve})
}

func TestTheNextWriteRemovesWhatAKillLeft(t *testing.T) {
	const victim = "SAFEFS_TEST_DIE_WRITING"
	if path := os.Getenv(victim); path != "" {
		t.Fatal(replaceApproved(path, func(string) error { return unix.Kill(os.Getpid(), unix.SIGKILL) }))
	}
	dir := t.TempDir()
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY, 0o600)
	if err != nil {
		t.Skipf("the temporary folder has no unnamed files: %v", err)
	}
	must(t, unix.Close(fd))
	for range 2 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), victim+"="+dir+"/f")
		err := child.Run()
		if names, _ := List(dir, false); len(names) != 1 || names[0] == "f" {
			t.Fatalf("after %v there is %v", err, names)
		}
	}
	must(t, replace(dir+"/f", false, writeNew))
	if names, _ := List(dir, false); len(names) != 1 || names[0] != "f" {
		t.Errorf("there is %v", names)
	}
}

func TestTwoWritersKeepTheirOwnTemporaryFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	must(t, replaceApproved(path, func(string) error {
		return replace(path, false, func(io.Writer) error { return nil })
	}))
	if content, err := os.ReadFile(path); string(content) != "new" {
		t.Errorf("the file holds %q, %v", content, err)
	}
}

func TestLinksAreResolvedAsTheKernelDoes(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err, os.MkdirAll(dir+"/real/deep", 0o755), os.Symlink(dir+"/real/deep/", dir+"/absolute"),
		os.Symlink("../up", dir+"/real/deep/relative"), os.Symlink("loop", dir+"/loop"))
	entry, err := Locate(dir+"/absolute/relative", true)
	must(t, err)
	defer entry.Close()
	if entry.Path() != dir+"/real/up" {
		t.Errorf("it leads to %s", entry.Path())
	}
	if _, err := Locate(dir+"/loop/f", false); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a loop gives %v", err)
	}
	if info, err := Stat("/", false); err != nil || info.Kind != Directory {
		t.Errorf("the root is %v, %v", info, err)
	}
}

func TestRemoveAllStopsAtLinks(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/tree/sub", 0o755), os.MkdirAll(dir+"/outside/kept", 0o755), os.Symlink("../../outside", dir+"/tree/sub/link"))
	entry, err := Locate(dir+"/tree", false)
	must(t, err)
	defer entry.Close()
	must(t, entry.RemoveAll())
	_, err = os.Stat(dir + "/outside/kept")
	if names, _ := List(dir, false); err != nil || len(names) != 1 {
		t.Errorf("what is left is %v, %v", names, err)
	}
}

func TestAUsersLinkLeadsOnlyToWhatTheyOwn(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make files of another user")
	}
	const user = 4321
	dir := t.TempDir()
	home, system := dir+"/home", dir+"/system"
	must(t, os.MkdirAll(home+"/own", 0o755), os.Mkdir(system, 0o755), os.WriteFile(system+"/f", []byte("old"), 0o600))
	for name, target := range map[string]string{"dir": system, "file": "../system/f", "dangling": system + "/new", "chain": "roots", "fair": "own"} {
		must(t, os.Symlink(target, home+"/"+name), os.Lchown(home+"/"+name, user, user))
	}
	must(t, os.Symlink(system, home+"/roots"), os.Chown(home, user, user), os.Chown(home+"/own", user, user))

	for _, name := range []string{"dir/f", "file", "dangling", "chain/f"} {
		if err := replace(home+"/"+name, true, writeNew); err == nil || !strings.Contains(err.Error(), "may have planted it") {
			t.Errorf("writing through %s gives %v", name, err)
		}
	}
	entry, err := Locate(home+"/file", false)
	must(t, err)
	defer entry.Close()
	must(t, entry.SetAccess(Access{UID: user + 1, GID: Keep, Mode: 0o666}))
	info, _ := Stat(system+"/f", false)
	if names, _ := List(system, false); info.UID != 0 || info.Mode != 0o600 || len(names) != 1 {
		t.Errorf("the system's file is %+v, in %v", info, names)
	}
	must(t, replace(home+"/fair/f", false, writeNew), replace(home+"/roots/f", false, writeNew))
}
