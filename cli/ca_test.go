package cli

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
)

func TestCACommandsOverTheBus(t *testing.T) {
	t.Setenv("NATS_URL", "")
	f, dir := fleettest.Start(t), t.TempDir()
	// ca returns what a command printed, or its error.
	ca := func(who, want string, args ...string) string {
		t.Helper()
		var out strings.Builder
		root := newRootCommand(Options{})
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs(append(append([]string{"ca"}, args...), "--credentials", filepath.Join(dir, who+".pem")))
		if err := root.ExecuteContext(f.Ctx); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) {
			t.Fatalf("ca %s printed %q, want %q", args, &out, want)
		}
		return out.String()
	}
	ca("", "Wrote", "credentials", "root", "--role", "admin", "--datadir", f.Dir, "--server", f.Address(), "--out", filepath.Join(dir, "root.pem"))
	ca("root", "Wrote", "credentials", "ci", "--role", "run", "--out", filepath.Join(dir, "ci.pem"))
	ca("ci", "needs the role admin", "list")

	join := strings.Fields(ca("root", "bunraku agent --server "+f.Address()+" --token ", "token", "create", "--extension", "pp_role=web", "--ttl", "1h"))
	_, err := nodeidentity.Ensure(f.Ctx, nodeidentity.Config{SSLDir: t.TempDir(), Certname: "web", Servers: join[3:4], Token: join[5]})
	bustest.Check(t, err)
	ca("root", `pp_role="web"`, "list", "web")
	var tokens []api.TokenSummary
	bustest.Check(t, json.Unmarshal([]byte(ca("root", `"used_by": "web"`, "token", "list", "--json")), &tokens))
	ca("root", "Deleted", "token", "delete", tokens[0].ID)
	ca("root", "[]", "token", "list", "--json")

	_, err = nodeidentity.Ensure(f.Ctx, nodeidentity.Config{SSLDir: t.TempDir(), Certname: "db", Servers: join[3:4], CAFingerprint: f.Authority.Pin()})
	if !errors.Is(err, nodeidentity.ErrWaiting) {
		t.Fatal(err)
	}
	ca("root", "waiting", "list")
	ca("root", "not a SHA-256 fingerprint", "sign", "db", "--fingerprint", "")
	_, advice, _ := strings.Cut(err.Error(), "bunraku ca ")
	ca("root", "Signed db", strings.Fields(advice)...)
	ca("root", "[]", "list", "--json")
	ca("root", "no request for db is waiting", "reject", "db")

	ca("root", "no certificate for the node ci", "revoke", "ci")
	ca("root", "Revoked ci", "revoke", "--operator", "ci")
	ca("ci", "are revoked", "list")
	// No compiler is there to withdraw exports.
	ca("root", "is revoked, but its exports are not withdrawn", "revoke", "web")
	ca("root", "Revoked web", "revoke", "web", "--keep-exports")
	ca("root", "revoked", "list", "web")
	ca("root", "web", "clean", "web", "--keep-exports")
	ca("root", "[]", "list", "web", "--json")
}
