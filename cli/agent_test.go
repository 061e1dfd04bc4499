//go:build unix

package cli

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/compiler"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// TestAgent runs a script against a fleet's bus, with the code in the script's folder "environments".
func TestAgent(t *testing.T) {
	fleet := fleettest.Start(t)
	keep := func(s interface{ Stop() }, err error) {
		bustest.Check(t, err)
		t.Cleanup(s.Stop)
	}
	keep(reporter.Start(fleet.Ctx, reporter.Config{Conn: fleet.Connect(api.RoleService, "reporter"), Log: fleet.Log}))
	keep(bucket.Start(fleet.Ctx, bucket.Config{Conn: fleet.Connect(api.RoleService, "bucket"), Log: fleet.Log}))
	conn := fleet.Connect(api.RoleService, "test")
	reports, err := conn.SubscribeSync(events.RecordSubject(events.TypeReportStored, ">"))
	bustest.Check(t, err)

	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/agent/fleet.txtar"}, RequireExplicitExec: true, Deadline: time.Now().Add(2 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Setenv("SERVER", fleet.Address())
			env.Setenv("TOKEN", fleet.Token(api.TokenRequest{}))
			keep(compiler.Start(fleet.Ctx, compiler.Config{
				Conn: fleet.Connect(api.RoleService, "compiler"), Log: fleet.Log, Settle: time.Millisecond,
				Environment:     lang.Options{Name: "production", Schemas: providers.Schemas()},
				EnvironmentPath: []string{filepath.Join(env.WorkDir, "environments")},
			}))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// report prints the next report to be stored.
			"report": func(ts *testscript.TestScript, _ bool, _ []string) {
				msg, err := reports.NextMsgWithContext(fleet.Ctx)
				ts.Check(err)
				_, err = ts.Stdout().Write(msg.Data)
				ts.Check(err)
			},
			"purge": func(ts *testscript.TestScript, _ bool, args []string) {
				_, err := api.PurgeCertificate.Call(context.Background(), rpc.OperatorCaller(conn, "test"), api.NodeName{Node: args[0]})
				ts.Check(err)
			},
		},
	})
}
