// Package compiler is the service that answers a node's facts with its catalog.
//
// Before it replies it fixes what each puppet:/// address in the catalog stands
// for, and puts that content in the bucket, so that a run sees its code and its
// files as they were at one time.
package compiler

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Service is a running instance.
type Service struct {
	cfg Config
	bus *bus.Service
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "compiler", cfg.Log)
	if err != nil {
		return nil, err
	}
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, bus: base}
	bus.CompileCatalog.Handle(base, cfg.Workers, s.answer)
	// One at a time, so that nodes which start together do not each have the same files uploaded.
	bus.ListPlugins.Handle(base, 1, s.listPlugins)
	if err := base.Ready(); err != nil {
		return nil, err
	}
	return s, nil
}

// Stop finishes the compiles in hand and takes no more.
func (s *Service) Stop() { s.bus.Stop() }

// answer gives a mistake in the code as a reply. Its error is for a call that is
// malformed or worth repeating.
func (s *Service) answer(ctx context.Context, node string, request bus.CatalogRequest) (bus.CatalogReply, error) {
	reply := bus.CatalogReply{Environment: s.cfg.Environment.Name}
	if err := request.Check(); err != nil {
		return reply, err
	}
	parsed, err := value.ParseJSON(request.Facts)
	facts, isHash := parsed.(*value.Hash)
	if err != nil || !isHash {
		return reply, bus.Refuse("the facts are not a JSON object")
	}

	began := time.Now()
	c, files, err := s.compile(ctx, node, facts)
	if err == nil {
		reply.Catalog, err = c.MarshalJSON()
	}
	if err != nil {
		reply.Error = bus.Problem(err, s.cfg.QuoteCode)
		s.announce(ctx, events.TypeCatalogFailed, node, request.Run, events.CatalogFailed{Environment: reply.Environment, Error: *reply.Error})
		return reply, nil
	}
	if reply.Sources, err = files.publish(ctx, s.bus.Caller(), node); err != nil {
		return reply, fmt.Errorf("putting module files in the bucket: %w", err)
	}
	compiled := events.CatalogCompiled{Environment: reply.Environment, ResourceCount: len(c.Resources), Seconds: time.Since(began).Seconds()}
	s.announce(ctx, events.TypeCatalogCompiled, node, request.Run, compiled)
	return reply, nil
}

func (s *Service) compile(ctx context.Context, node string, facts *value.Hash) (*catalog.Catalog, *sources, error) {
	environment, err := lang.OpenEnvironment(s.cfg.Environment)
	if err != nil {
		return nil, nil, err
	}
	defer environment.Close()
	c, err := environment.Compile(ctx, lang.Node{Name: node, Facts: facts, Log: func(m lang.Message) {
		// The text may come from a fact, so it goes in a field, which is quoted.
		s.cfg.Log.WithLevel(logLevel(m.Level)).Str("node", node).Str("text", m.String()).Msg("while compiling")
	}})
	if err != nil {
		return nil, nil, err
	}
	files, err := findSources(c, environment.ModuleDirs())
	return c, files, err
}

// announce records an event if it can. The node has its answer either way.
func (s *Service) announce(ctx context.Context, t events.Type, node string, run bus.Run, payload any) {
	if err := s.bus.Announce(ctx, t, node, run, "", payload); err != nil {
		s.cfg.Log.Warn().Err(err).Str("node", node).Msg("could not record a compile")
	}
}

func logLevel(puppetLevel string) zerolog.Level {
	switch puppetLevel {
	case "debug", "info", "ruby":
		return zerolog.DebugLevel
	case "notice":
		return zerolog.InfoLevel
	case "warning":
		return zerolog.WarnLevel
	default:
		return zerolog.ErrorLevel
	}
}
