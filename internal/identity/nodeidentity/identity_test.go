package nodeidentity_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/services/ca"
)

func config(t *testing.T, f *fleettest.Fleet) nodeidentity.Config {
	return nodeidentity.Config{SSLDir: filepath.Join(t.TempDir(), "ssl"), Certname: "web", Servers: []string{f.Address()}, Log: f.Log}
}

func ensure(t *testing.T, f *fleettest.Fleet, cfg nodeidentity.Config) *nodeidentity.Identity {
	t.Helper()
	id, err := nodeidentity.Ensure(f.Ctx, cfg)
	bustest.Check(t, err)
	return id
}

func connects(f *fleettest.Fleet, id *nodeidentity.Identity) error {
	conn, err := bus.Connect(f.URL(), id.Name(), f.Log, id.Options()...)
	conn.Close()
	return err
}

func TestAnIdentityLoadsWithNoNetwork(t *testing.T) {
	f := fleettest.Start(t)
	cfg := config(t, f)
	cfg.Token = f.Token(api.TokenRequest{})
	ensure(t, f, cfg)
	f.Stop()
	if id := ensure(t, f, nodeidentity.Config{SSLDir: cfg.SSLDir, Token: cfg.Token}); id.Name() != "web" || id.Servers()[0] != f.Address() {
		t.Errorf("loaded %s at %s", id.Name(), id.Servers())
	}
	cfg.Certname = "db"
	if _, err := nodeidentity.Ensure(f.Ctx, cfg); err == nil || !strings.Contains(err.Error(), "identity of web, not db") {
		t.Error(err)
	}
	for _, path := range []string{cfg.SSLDir, filepath.Join(cfg.SSLDir, "node.pem"), f.CA.Dir, filepath.Join(f.CA.Dir, "authorities.json")} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is open to others, or missing: %v", path, err)
		}
	}
}

func TestNothingIsTrustedOnFirstUse(t *testing.T) {
	f, other := fleettest.Start(t, func(cfg *ca.Config) { cfg.Autosign = "true" }), fleettest.Start(t)
	for _, c := range []struct{ token, pin, want string }{
		{"", "", "cannot tell its bus from an impostor"},
		{"", other.Authority.Pin(), "does not have the authority"},
		{other.Token(api.TokenRequest{}), "", "does not have the authority"},
		{f.Token(api.TokenRequest{}), other.Authority.Pin(), "another authority"},
		{"bk1.abc", "", "token is incomplete"},
		{"", "abc", "not a SHA-256 fingerprint"},
	} {
		cfg := config(t, f)
		cfg.Token, cfg.CAFingerprint, cfg.WaitForCert = c.token, c.pin, time.Minute
		if _, err := nodeidentity.Ensure(f.Ctx, cfg); err == nil || f.Ctx.Err() != nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q at once", err, c.want)
		}
	}
}

// onLog returns a log that calls do for each message with some text in it.
func onLog(text string, do func()) zerolog.Logger {
	return zerolog.New(&bytes.Buffer{}).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, text) {
			do()
		}
	}))
}

func TestANodeWaitsToBeSignedWithOneKey(t *testing.T) {
	f := fleettest.Start(t)
	cfg := config(t, f)
	cfg.CAFingerprint = strings.ToUpper(f.Authority.Pin())
	_, err := nodeidentity.Ensure(f.Ctx, cfg)
	if !errors.Is(err, nodeidentity.ErrWaiting) {
		t.Fatal(err)
	}
	_, fingerprint, _ := strings.Cut(err.Error(), "--fingerprint ")
	cfg.WaitForCert, cfg.Log = time.Minute, onLog(fingerprint, func() {
		_, err := api.SignRequest.Call(f.Ctx, rpc.OperatorCaller(f.Connect(api.RoleAdmin, "root"), "root"), api.Signing{Node: "web", Fingerprint: fingerprint})
		bustest.Check(t, err)
	})
	bustest.Check(t, connects(f, ensure(t, f, cfg)))
}

func TestANewTokenBringsACleanedNodeBack(t *testing.T) {
	f := fleettest.Start(t)
	cfg := config(t, f)
	cfg.Token = f.Token(api.TokenRequest{})
	ensure(t, f, cfg)
	cfg.Token = f.Token(api.TokenRequest{})
	old := ensure(t, f, cfg) // the name is taken, so the node stays who it is
	bustest.Check(t, connects(f, old))
	_, err := api.PurgeCertificate.Call(f.Ctx, rpc.OperatorCaller(f.Connect(api.RoleAdmin, "root"), "root"), api.NodeName{Node: "web"})
	bustest.Check(t, err)
	bustest.Check(t, connects(f, ensure(t, f, cfg)))
	if connects(f, old) == nil {
		t.Error("the old certificate still works")
	}
}

func TestKeepRenewed(t *testing.T) {
	f := fleettest.Start(t, func(cfg *ca.Config) { cfg.NodeLifetime = time.Hour })
	ctx, cancel := context.WithCancel(f.Ctx)
	defer cancel()
	cfg := config(t, f)
	cfg.Token, cfg.Log = f.Token(api.TokenRequest{}), onLog("renewed", cancel)
	id := ensure(t, f, cfg)
	onDisk := func() []byte {
		identity, err := credentials.Load(filepath.Join(cfg.SSLDir, "node.pem"))
		bustest.Check(t, err)
		return identity.Certificate().Raw
	}
	first := onDisk()
	conn, err := bus.Connect(f.URL(), "web", f.Log, id.Options()...)
	bustest.Check(t, err)
	defer conn.Close()
	id.KeepRenewed(ctx, conn)
	presented, err := conn.Opts.TLSConfig.GetClientCertificate(nil)
	if err != nil || bytes.Equal(first, onDisk()) || !bytes.Equal(presented.Certificate[0], onDisk()) {
		t.Errorf("the next connection would not present a renewed certificate: %v", err)
	}
	bustest.Check(t, connects(f, id))
}

func TestADamagedIdentityIsReplacedOnlyWithANewToken(t *testing.T) {
	f := fleettest.Start(t)
	cfg := config(t, f)
	cfg.Token = f.Token(api.TokenRequest{})
	ensure(t, f, cfg)
	bustest.Check(t, os.WriteFile(filepath.Join(cfg.SSLDir, "node.pem"), nil, 0o600))
	_, err := nodeidentity.Ensure(f.Ctx, cfg)
	if err == nil || !strings.Contains(err.Error(), "ca token create") || strings.Contains(err.Error(), "ca credentials") {
		t.Errorf("with its spent token, got %v", err)
	}
	if nodeidentity.HasName(cfg.SSLDir) {
		t.Error("an empty file gives a name")
	}
	cfg.Certname, cfg.Token = "rebuilt", f.Token(api.TokenRequest{})
	bustest.Check(t, connects(f, ensure(t, f, cfg)))
}
