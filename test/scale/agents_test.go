//go:build linux

package scale

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/services/agent"
)

func TestMain(m *testing.M) {
	crowd.ServeIfAsked(func() []resource.Type { return simulatedTypes(atOnce) })
	m.Run()
}

// startCrowds enrols nodes and connects them, in processes of their own.
func (f *fleet) startCrowds(names []string) { f.agents.StartProcesses(f.b, names, os.Stderr) }

// startAgents enrols nodes and connects them, in this process. Each resource waits for turn.
func (f *fleet) startAgents(names []string, turn func(context.Context) error) {
	stop, err := f.agents.Start(f.b.Context(), names, simulatedTypes(turn))
	f.b.Cleanup(stop)
	check(f.b, err)
}

func atOnce(context.Context) error { return nil }

// simulated stands for every provider. Its resources are right already.
type simulated struct{ turn func(context.Context) error }

func (s simulated) Declare(context.Context, *catalog.Resource) (resource.Instance, error) {
	return s, nil
}
func (s simulated) Read(ctx context.Context) ([]resource.Property, error) { return nil, s.turn(ctx) }
func (simulated) Change(context.Context, resource.Property) error {
	return errors.New("nothing was to change")
}

func simulatedTypes(turn func(context.Context) error) []resource.Type {
	types := providers.Types()
	for i := range types {
		types[i].ClaimsFiles = false
		// Otherwise the real provider would be used for an older release of the type's module.
		schema := *types[i].Schema
		schema.WithQuirks = nil
		types[i].Schema = &schema
		if types[i].NewProvider != nil {
			types[i].NewProvider = func(*resource.Host) resource.Provider { return simulated{turn} }
		}
	}
	return types
}

// runOnce has each of some nodes that have started do a run that no job has asked for, and so stores what a scheduled run does.
func (f *fleet) runOnce(names []string) {
	ctx := f.b.Context()
	types := simulatedTypes(atOnce)
	crowd.Each(names, func(name string) {
		conn, err := f.agents.Connect(ctx, name)
		if err != nil {
			f.b.Error(err)
			return
		}
		defer conn.Close()
		result, err := agent.RunOnce(ctx, f.agents.Config(conn, name, types))
		if err != nil || result.Spooled || result.Status != events.StatusUnchanged {
			f.b.Errorf("the run of %s: %+v, %v", name, result.RunFinished, err)
		}
	})
}
