// Package crowd runs thousands of agents on one machine. Each is the real service, with its own certificate, folder
// and connection, but they share processes.
package crowd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

// Agents holds the settings that all the agents of a crowd share.
type Agents struct {
	Servers []string
	// Pin is the fingerprint of the CA, which must sign every request.
	Pin string
	// Homes has each agent's vardir, under its name.
	Homes string
	Facts *value.Hash
	// Warn has the agents log their warnings to standard error.
	Warn bool
}

// Start enrols nodes and starts their agents in this process. It returns a function that stops the agents that have started,
// even if it also returns an error.
func (a Agents) Start(ctx context.Context, names []string, types []resource.Type) (stop func(), err error) {
	var mu sync.Mutex
	var stops []func()
	Each(names, func(name string) {
		stop, failure := a.startOne(ctx, name, types)
		mu.Lock()
		defer mu.Unlock()
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		} else {
			stops = append(stops, stop)
		}
	})
	stopAll := func() {
		Each(stops, func(stop func()) { stop() })
	}
	return stopAll, err
}

func (a Agents) startOne(ctx context.Context, name string, types []resource.Type) (stop func(), err error) {
	home := filepath.Join(a.Homes, name)
	// All share one copy of the plugins, which the first run makes. Each still checks every file at every run.
	for link, shared := range map[string]string{"plugins": ".plugins", "agent/cache/plugins": ".cached"} {
		link = filepath.Join(home, link)
		shared = filepath.Join(a.Homes, shared)
		sharedErr := os.MkdirAll(shared, 0o700)
		parentErr := os.MkdirAll(filepath.Dir(link), 0o700)
		linkErr := os.Symlink(shared, link)
		if err := errors.Join(sharedErr, parentErr, linkErr); err != nil {
			return nil, err
		}
	}
	conn, err := a.Connect(ctx, name)
	if err != nil {
		return nil, err
	}
	started, err := agent.Start(ctx, a.Config(conn, name, types))
	stop = func() {
		started.Stop()
		conn.Close()
	}
	return stop, err
}

// Config describes one node's agent.
func (a Agents) Config(conn *nats.Conn, name string, types []resource.Type) agent.Config {
	return agent.Config{
		Conn:   conn,
		Log:    a.log(name),
		Node:   name,
		VarDir: filepath.Join(a.Homes, name),
		Types:  types,
		Facts: func(context.Context, *lang.Environment) (*value.Hash, error) {
			return a.Facts.Clone().Put("clientcert", value.String(name)), nil
		},
	}
}

// Connect enrols a node, unless it has a certificate, and connects as that node.
func (a Agents) Connect(ctx context.Context, name string) (*nats.Conn, error) {
	id, err := nodeidentity.Ensure(ctx, nodeidentity.Config{
		SSLDir:        filepath.Join(a.Homes, name, "ssl"),
		Certname:      name,
		Servers:       a.Servers,
		CAFingerprint: a.Pin,
		WaitForCert:   time.Second,
	})
	if err != nil {
		return nil, err
	}
	conn, err := agent.Connect(id.Servers(), name, a.log(name), id.Options()...)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}

func (a Agents) log(name string) zerolog.Logger {
	if !a.Warn {
		return zerolog.Nop()
	}
	return zerolog.New(os.Stderr).Level(zerolog.WarnLevel).With().Timestamp().Str("node", name).Logger()
}

// Each does something for every item, a few at a time.
func Each[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	const atOnce = 32
	turns := make(chan struct{}, atOnce)
	for _, item := range items {
		turns <- struct{}{}
		all.Go(func() {
			do(item)
			<-turns
		})
	}
	all.Wait()
}
