//go:build linux

package scale

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

const (
	// crowdVariable makes this program a process of agents.
	crowdVariable = "BUNRAKU_SCALE_CROWD"
	// crowdSize keeps a process within the usual limit on descriptors, of which an agent at work holds five or more.
	crowdSize = 500
)

// agents is what all of a fleet's agents have in common.
type agents struct {
	Servers    []string
	Pin, Homes string
	Facts      *value.Hash
}

// crowd is what a process of agents reads from its input. It ends with that.
type crowd struct {
	Agents agents
	Names  []string
}

func TestMain(m *testing.M) {
	if os.Getenv(crowdVariable) == "" {
		m.Run()
	} else if err := serveCrowd(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serveCrowd() error {
	var c crowd
	if err := json.NewDecoder(os.Stdin).Decode(&c); err != nil {
		return err
	}
	if _, err := c.Agents.start(context.Background(), c.Names, atOnce); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// startCrowds enrols nodes and connects them, in processes of their own.
func (f *fleet) startCrowds(names []string) {
	for some := range slices.Chunk(names, crowdSize) {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), crowdVariable+"=1"), os.Stderr
		input, inputErr := cmd.StdinPipe()
		output, outputErr := cmd.StdoutPipe()
		check(f.b, errors.Join(inputErr, outputErr, cmd.Start()))
		f.b.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
		check(f.b, json.NewEncoder(input).Encode(crowd{f.agents, some}))
		_, err := bufio.NewReader(output).ReadString('\n')
		check(f.b, err)
	}
}

// startAgents enrols nodes and connects them, in this process. Each resource waits for turn.
func (f *fleet) startAgents(names []string, turn func(context.Context) error) {
	stop, err := f.agents.start(f.b.Context(), names, turn)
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

// start returns the way to stop those that have started, even with an error.
func (a agents) start(ctx context.Context, names []string, turn func(context.Context) error) (stop func(), err error) {
	types := simulatedTypes(turn)
	var mu sync.Mutex
	var stops []func()
	each(names, func(name string) {
		stop, failure := a.startOne(ctx, name, types)
		mu.Lock()
		defer mu.Unlock()
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		} else {
			stops = append(stops, stop)
		}
	})
	return func() { each(stops, func(stop func()) { stop() }) }, err
}

func (a agents) startOne(ctx context.Context, name string, types []resource.Type) (stop func(), err error) {
	home := filepath.Join(a.Homes, name)
	// All share one copy of the plugins, which the first run makes. Each still checks every file at every run.
	for link, shared := range map[string]string{"plugins": ".plugins", "agent/cache/plugins": ".cached"} {
		link, shared = filepath.Join(home, link), filepath.Join(a.Homes, shared)
		if err := errors.Join(os.MkdirAll(shared, 0o700), os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(shared, link)); err != nil {
			return nil, err
		}
	}
	conn, err := a.enrol(ctx, name)
	if err != nil {
		return nil, err
	}
	started, err := agent.Start(ctx, a.config(conn, name, types))
	return func() { started.Stop(); conn.Close() }, err
}

func (a agents) config(conn *nats.Conn, name string, types []resource.Type) agent.Config {
	return agent.Config{
		Conn: conn, Node: name, VarDir: filepath.Join(a.Homes, name), Types: types,
		Facts: func(context.Context, *lang.Environment) (*value.Hash, error) {
			return a.Facts.Clone().Put("clientcert", value.String(name)), nil
		},
	}
}

// runOnce has each of some nodes that have started do a run that no job has asked for, and so stores what a scheduled run does.
func (f *fleet) runOnce(names []string) {
	ctx := f.b.Context()
	types := simulatedTypes(atOnce)
	each(names, func(name string) {
		conn, err := f.agents.enrol(ctx, name)
		if err != nil {
			f.b.Error(err)
			return
		}
		defer conn.Close()
		result, err := agent.RunOnce(ctx, f.agents.config(conn, name, types))
		if err != nil || result.Spooled || result.Status != events.StatusUnchanged {
			f.b.Errorf("the run of %s: %+v, %v", name, result.RunFinished, err)
		}
	})
}

func (a agents) enrol(ctx context.Context, name string) (*nats.Conn, error) {
	id, err := nodeidentity.Ensure(ctx, nodeidentity.Config{
		SSLDir: filepath.Join(a.Homes, name, "ssl"), Certname: name, Servers: a.Servers, CAFingerprint: a.Pin, WaitForCert: time.Second,
	})
	if err != nil {
		return nil, err
	}
	conn, err := agent.Connect(id.Servers(), name, zerolog.Nop(), id.Options()...)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}
