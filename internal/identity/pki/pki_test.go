package pki_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func open(t *testing.T, dir string) *pki.Authority {
	t.Helper()
	bustest.Check(t, pki.Init(dir))
	a, err := pki.Open(dir)
	bustest.Check(t, err)
	return a
}

func TestInitsAtOnceAgree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ca")
	var pins [8]string
	var all sync.WaitGroup
	for i := range pins {
		all.Go(func() { pins[i] = open(t, dir).Pin() })
	}
	all.Wait()
	if want := open(t, dir).Pin(); strings.Join(pins[:], "") != strings.Repeat(want, len(pins)) {
		t.Errorf("made %s, and kept %s", pins, want)
	}
}

func TestUnreadableFilesAreNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	a, keys, admin := open(t, dir), filepath.Join(dir, "authorities.json"), filepath.Join(dir, "admin.pem")
	for _, c := range []struct{ path, text, want string }{
		{admin, "Bunraku credentials, format 2\n", "upgrade it"},
		{admin, "-----BEGIN CERTIFICATE-----\n", "not a file of credentials"},
		{admin, "Bunraku credentials, format 1\n", "no certificate"},
		{keys, `{"version":2,"value":[]}`, "upgrade it"},
		{keys, `{"version":1,`, "authorities.json"},
	} {
		bustest.Check(t, os.WriteFile(c.path, []byte(c.text), 0o600))
		err := errors.Join(pki.Init(dir), a.KeepCredentials(admin, api.RoleAdmin, "admin", nil))
		if kept, _ := os.ReadFile(c.path); err == nil || !strings.Contains(err.Error(), c.want) || string(kept) != c.text {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
		bustest.Check(t, os.RemoveAll(admin))
	}
}

func TestKeepCredentialsRenewsUnlessRevoked(t *testing.T) {
	dir := t.TempDir()
	a, path := open(t, dir), filepath.Join(dir, "admin.pem")
	renews := func(before *credentials.Credentials) bool {
		bustest.Check(t, before.Save(path))
		bustest.Check(t, a.KeepCredentials(path, api.RoleAdmin, "admin", []string{"bus:4222"}))
		after, err := credentials.Load(path)
		if err != nil || len(after.Servers()) != 1 {
			t.Fatalf("the file does not name the server: %v", err)
		}
		return !bytes.Equal(after.Certificate().Raw, before.Certificate().Raw)
	}
	young, err1 := a.Credentials(api.RoleAdmin, "admin", 0, nil)
	due, err2 := a.Credentials(api.RoleAdmin, "admin", time.Hour, nil)
	bustest.Check(t, errors.Join(err1, err2))
	if renews(young) || !renews(due) {
		t.Error("only credentials that are due should be renewed")
	}
	holders, err := a.Holders(pki.KindCredentials)
	bustest.Check(t, err)
	holders[0].Revoke(false)
	bustest.Check(t, a.Keep(holders[0]))
	if renews(due) {
		t.Error("revoked credentials were renewed")
	}
}

func TestCopiesMergeInAnyOrder(t *testing.T) {
	a := open(t, t.TempDir())
	key, err := credentials.NewKey()
	bustest.Check(t, err)
	bustest.Check(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		h := pki.Holder{ID: pki.ID{Kind: rapid.SampledFrom([]pki.Kind{pki.KindNode, pki.KindCredentials}).Draw(t, "kind"), Name: "web"}}
		var history []pki.Holder
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"issue", "revoke", "clean"}), 1, 8).Draw(t, "steps") {
			if step != "issue" {
				h.Revoke(step == "clean")
			} else if c, err := a.IssueNode(&h, key.Public(), nil, time.Hour); err != nil || a.Revoked(h, c.SerialNumber) {
				t.Fatalf("a new certificate does not work: %v", err)
			}
			history = append(history, h)
		}
		var merged pki.Holder
		for _, older := range rapid.Permutation(history).Draw(t, "order") {
			merged.Merge(older)
		}
		if merged.Merge(h) || h.Merge(merged) || !reflect.DeepEqual(merged.Newest(), h.Newest()) {
			t.Fatalf("merged to %v, want %v", merged, h)
		}
	})
}
