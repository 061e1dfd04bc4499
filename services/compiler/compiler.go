// Package compiler is the service that answers a node's facts with its catalog.
//
// [Service.answer] handles the call, and a [compilation] makes one catalog. A [deployment] is one state of an
// environment's files. It stays parsed until the files change, and a compile is repeated if they change while it runs.
//
// Before it replies, the compiler finds the file behind each puppet:/// address in the catalog, and puts that content
// in the bucket. So a run sees its code and its files as they were at one time.
//
// A "dry" compile is one that no node waits for, and stores nothing. It tells whether a node's catalog would change.
package compiler

import (
	"context"
	"errors"
	"sync"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler/internal/codewatch"
	"github.com/bunraku-project/bunraku/services/compiler/internal/exports"
)

// callsPerWorker is how many calls are taken at once for each worker. Some can then wait for a classifier, a deploy or the
// bus while others compile.
const callsPerWorker = 4

// Service is a running instance.
type Service struct {
	holds        *holds.Store
	codeDigests  codeDigests
	cfg          Config
	bus          *bus.Service
	inventory    *inventory.Inventory
	index        *inventory.Index
	exports      *exports.Store
	environments *environments
	digests      *digests
	publisher    *publisher
	key          digestKey
	serverFacts  *value.Hash
	// workers is a semaphore that bounds how many catalogs are compiled at once.
	workers chan struct{}
	// dryCompiles is a semaphore that bounds the dry compiles which have a worker or wait for one.
	dryCompiles chan struct{}
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	serverFacts, err := ServerFacts(ctx)
	if err != nil {
		return nil, err
	}
	if name, known := serverFacts.Lookup("servername"); known {
		cfg.OwnServers = append(cfg.OwnServers, localcontent.ServerName(name.String()))
	}
	base, err := bus.NewService(ctx, cfg.Conn, "compiler", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{
		cfg:          cfg,
		bus:          base,
		serverFacts:  serverFacts,
		workers:      make(chan struct{}, cfg.Workers),
		environments: &environments{cfg: &cfg, current: map[string]*deployment{}},
		digests:      newDigests(),
		publisher:    newPublisher(base.Caller()),
		dryCompiles:  make(chan struct{}, cfg.Workers),
	}
	if s.inventory, err = inventory.Open(ctx, base.JetStream); err != nil {
		base.Stop()
		return nil, err
	}
	s.index = s.inventory.NewIndex(base)
	if s.key, err = loadDigestKey(ctx, base.JetStream); err != nil {
		base.Stop()
		return nil, err
	}
	if s.holds, err = holds.Open(ctx, base); err != nil {
		base.Stop()
		return nil, err
	}
	s.codeDigests.contents = memo.NewCache[string, *codewatch.Content](cfg.MaxEnvironments)
	settings := exports.Config{
		NoRuns:      cfg.NoExportRuns,
		Debounce:    cfg.ExportDebounce,
		Concurrency: cfg.ExportConcurrency,
		Expiry:      cfg.ExportExpiry,
	}
	if s.exports, err = exports.Open(ctx, base, s.inventory, settings); err != nil {
		base.Stop()
		return nil, err
	}
	if cfg.DeployRuns {
		if err := s.startDeployWatches(ctx); err != nil {
			base.Stop()
			return nil, err
		}
	}
	calls := max(rpc.DefaultWorkers, callsPerWorker*cfg.Workers)
	api.CompileCatalog.Handle(base.Server, calls, s.answer)
	api.ListPlugins.Handle(base.Server, calls, s.listPlugins)
	api.ConfirmCatalog.Handle(base.Server, rpc.DefaultWorkers, s.confirm)
	api.CompareCatalogs.Handle(base.Server, 1, s.compare)
	api.DigestCode.Handle(base.Server, rpc.DefaultWorkers, s.digestCode)
	countWaiting := func(context.Context, string, rpc.Empty) (int, error) { return base.Waiting(), nil }
	api.CountWaiting.Handle(base.Server, 1, countWaiting)
	api.CheckRollout.Handle(base.Server, 1, s.checkRollout)
	api.StartRollout.Handle(base.Server, rpc.DefaultWorkers, s.startRollout)
	api.WithdrawExports.Handle(base.Server, rpc.DefaultWorkers, s.withdrawExports)
	api.ForgetNode.Handle(base.Server, rpc.DefaultWorkers, s.forget)
	api.ListExports.Handle(base.Server, rpc.DefaultWorkers, s.exports.List)
	api.AnswerQuery.Handle(base.Server, queryWorkers, s.answerQuery)
	s.servePreviews()
	base.Go(s.environments.sweep)
	if err := base.Ready(); err != nil {
		return nil, err
	}
	return s, nil
}

// Stop finishes the compiles that are under way, and takes no more.
func (s *Service) Stop() {
	s.bus.Stop()
	s.environments.stop()
}

// answer handles [api.CompileCatalog]. A mistake in the Puppet code goes into the reply. It returns an error only for
// a call that is malformed, or that may succeed if it is repeated.
func (s *Service) answer(ctx context.Context, node string, request api.CatalogRequest) (reply api.CatalogReply, err error) {
	if err := request.Check(); err != nil {
		return reply, err
	}
	if err := inventory.CheckFacts(len(request.Facts)); err != nil {
		return reply, err
	}
	parsed, err := value.ParseFacts(request.Facts)
	facts, isHash := parsed.(*value.Hash)
	if err != nil || !isHash {
		return reply, rpc.Refuse("the facts are not a JSON object")
	}
	extensions, assigned, err := s.certified(ctx, node)
	if err != nil {
		return reply, err
	}
	if fallback := s.fallbackEnvironment(ctx, node, assigned, request); fallback != "" {
		return api.CatalogReply{Environment: fallback, Redirect: true}, nil
	}
	stored := value.AppendJSON(nil, withTrusted(node, facts, extensions))
	// Facts that could not be stored would leave older ones to answer queries.
	if err := inventory.CheckFacts(len(stored)); err != nil {
		return reply, err
	}
	// The writes to the stores run side by side, and all have ended before the reply is sent.
	var writes sync.WaitGroup
	defer writes.Wait()

	c := &compilation{Service: s, node: node, facts: facts, extensions: extensions, assigned: assigned, cached: request.Cached}
	// A large catalog keeps its worker until the call's context ends, which is once the reply has been sent.
	defer func() { context.AfterFunc(ctx, c.freeWorker) }()
	c.jobID = request.JobID
	c.isPreview = request.Preview
	err = c.run(ctx, request.Environment)
	if trialErr := c.findTrial(ctx, request); trialErr != nil {
		return reply, trialErr
	}
	isRealRun := !request.Noop && !c.isTrial
	if err == nil {
		err = c.publishExports(ctx, request)
	} else if len(c.queries) > 0 && isRealRun && !isTransient(ctx, err) {
		// The exports that the node collected may have caused the failure, so the node should run again when they change.
		s.logStoreError(node, c.exchange.Failed(ctx, request.Run, c.queries))
	}
	if err == nil {
		err = c.checkCollected(ctx)
	}
	if err != nil {
		// The facts are stored even so. After a success, recordDelivery stores them.
		writes.Go(func() { s.logStoreError(node, s.inventory.PutFacts(ctx, node, stored)) })
	}
	if err != nil || !isRealRun {
		// The node may have published nothing, but it is alive, so its exports must not expire.
		writes.Go(func() { s.logStoreError(node, s.exports.Heard(ctx, node)) })
	}
	reply = api.CatalogReply{Environment: c.environment, Plugins: c.plugins, ReadsUnknowns: true}
	hold, isHeld := errors.AsType[heldError](err)
	switch {
	case isTransient(ctx, err):
		return reply, err
	case isHeld:
		reply.Held = hold.HeldBy
		const quoteCode = false
		reply.Error = bus.Problem(err, quoteCode)
		s.noteHeld(ctx, node, request.Run, hold.HeldBy)
	case err != nil:
		reply.Error = bus.Problem(err, s.cfg.QuoteCode)
		s.logStoreError(node, s.inventory.AddNode(ctx, node, c.environment))
		failed := events.CatalogFailed{Environment: c.environment, Error: *reply.Error}
		s.announce(ctx, events.TypeCatalogFailed, node, request.Run, failed)
	default:
		writes.Go(func() { s.logStoreError(node, c.store(ctx, request.Noop)) })
		compiled := events.CatalogCompiled{
			Environment:   c.environment,
			ResourceCount: len(c.catalog.Resources),
			Seconds:       c.took.Seconds(),
		}
		writes.Go(func() { s.announce(ctx, events.TypeCatalogCompiled, node, request.Run, compiled) })
		s.logStoreError(node, c.recordDelivery(ctx, request, stored, &reply))
	}
	return reply, nil
}

// forget removes the exports, facts and catalog of a node that is being purged.
func (s *Service) forget(ctx context.Context, _ string, request api.NodeName) (rpc.Empty, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return rpc.Empty{}, rpc.Refuse("%v", err)
	}
	if err := s.exports.Forget(ctx, request.Node); err != nil {
		return rpc.Empty{}, err
	}
	if err := s.bus.NotePurged(ctx, request.Node); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.inventory.Forget(ctx, request.Node)
}

// logStoreError logs a failure to update the inventory. The node has its answer either way.
func (s *Service) logStoreError(node string, err error) {
	if err != nil {
		s.cfg.Log.Error().Err(err).Str("node", node).Msg("could not update the inventory")
	}
}

// announce records an event if it can. The node has its answer either way.
func (s *Service) announce(ctx context.Context, t events.Type, node string, run api.Run, payload any) {
	if err := s.bus.Announce(ctx, t, node, run, "", payload); err != nil {
		s.cfg.Log.Warn().Err(err).Str("node", node).Msg("could not record a compile")
	}
}
