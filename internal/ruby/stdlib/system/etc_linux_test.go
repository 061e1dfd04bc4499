package system_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func TestListingsOfAccountsAgreeWithRuby(t *testing.T) {
	if _, err := exec.LookPath("getent"); err != nil {
		t.Skip("this test needs getent")
	}
	// Each snippet leaves the cursor at the start, since real Ruby runs them all in one process.
	rubytest.Compare(t, library(), []string{
		`all = []; [Etc.passwd { |u| all << [u.name, u.passwd, u.uid, u.gid, u.dir, u.shell, u.class.name] }, all]`,
		`all = []; [Etc.group { |g| all << g.to_h }, all]`,
		`Etc.passwd { |u| break u.to_a.map { |v| v.is_a?(String) ? [v, v.encoding] : v } }`,
		`[(Etc.passwd { Etc.passwd {} } rescue $!), (Etc.group { Etc.group {} } rescue $!), Etc.passwd { Etc.group {}; break 1 }]`,
		`[Etc.getpwent.name, Etc.passwd.name, Etc.setpwent, Etc.getpwent.name, Etc.endpwent]`,
		`[Etc.getgrent.name, Etc.group { |g| break g.name }, Etc.group.name, Etc.setgrent, Etc.getgrent.name, Etc.endgrent]`,
		`n = 0; n += 1 while Etc.getpwent; [n, Etc.getpwent, Etc.endpwent]`,
		`names = []; Etc.passwd { |u| names << u.name << Etc.getpwent&.name }; names`,
	}, 0)
}

func TestUnsureListingsAreRefused(t *testing.T) {
	const remoteUser = `echo 'remote:*:70000:70000:Remote User:/home/remote:/bin/sh'`
	for _, test := range []struct{ getent, code, want string }{
		{remoteUser, `Etc.passwd { |u| break [u.name, u.uid, u[:dir]] }`, `["remote", 70000, "/home/remote"]`},
		{remoteUser, `Etc.passwd(&:gecos)`, "does not support the gecos"},
		{remoteUser, `Etc.passwd(&:to_h)`, "does not support the gecos"},
		{remoteUser + "; exit 3", `Etc.passwd {}`, "cannot list all accounts"},
		{remoteUser + "; echo error >&2", `Etc.passwd {}`, "cannot list all accounts"},
		{`echo '+::::::'`, `Etc.passwd {}`, "has no ID"},
		{`echo 'a:x:1'`, `Etc.group {}`, "unusual form"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "getent"), []byte("#!/bin/sh\n"+test.getent+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", dir)
		got, err := rubytest.Evaluate(library(), test.code)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s after %s gives %s, want %s", test.code, test.getent, got, test.want)
		}
	}
}
