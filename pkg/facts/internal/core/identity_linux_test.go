package core

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestANameThatCannotBeLookedUpIsUnknown(t *testing.T) {
	const notInEtcPasswd = 1987654321
	for script, want := range map[string]string{
		"echo remote:x:$2:1::/:/bin/sh": "remote",
		"exit 2":                        "1987654321",
		"exit 127":                      "unknown (cannot look up the account: getent passwd 1987654321: exit status 127)",
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		err := os.WriteFile(filepath.Join(dir, "getent"), []byte("#!/bin/sh\n"+script+"\n"), 0o700)
		if err != nil {
			t.Fatal(err)
		}
		got := accountName(t.Context(), account.Users(), notInEtcPasswd, "identity.user")
		_, isUnknown := got.(value.Unknown)
		if got.String() != want || isUnknown != (script == "exit 127") {
			t.Errorf("a getent that does %q gives %#v", script, got)
		}
	}
}
