package account_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/support/account"
)

func TestAFailedLookupIsNotAMissingAccount(t *testing.T) {
	for _, each := range []struct {
		name, script string
		isFailure    bool
	}{
		{name: "getent is killed", script: "kill -KILL $$", isFailure: true},
		{name: "getent cannot load its libraries", script: "exit 127", isFailure: true},
		{name: "getent lacks initgroups", script: `[ "$1" = initgroups ] && exit 1; exit 2`},
		{name: "getent finds nothing", script: "exit 2"},
		{name: "there is no getent"},
	} {
		t.Run(each.name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			if each.script != "" {
				err := os.WriteFile(filepath.Join(dir, "getent"), []byte("#!/bin/sh\n"+each.script+"\n"), 0o700)
				if err != nil {
					t.Fatal(err)
				}
			}
			_, err := account.Users().Find(t.Context(), "not-in-etc-passwd")
			if err == nil || errors.Is(err, account.ErrLookup) != each.isFailure {
				t.Errorf("finding the user gives %v", err)
			}
			_, err = account.Groups().Of(t.Context(), account.Account{Name: "not-in-etc-passwd"})
			if errors.Is(err, account.ErrLookup) != each.isFailure {
				t.Errorf("listing the user's groups gives %v", err)
			}
		})
	}
}
