package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxCompiles is how often a run asks for a catalog, if each is compiled from other code than it synced.
const maxCompiles = 4

// confirmTimeout is how long a run that has done its work waits for a compiler to hear of it.
const confirmTimeout = 5 * time.Second

var errPlugins = errors.New("cannot sync plugins")

// preparedCatalog is a catalog with all that applying it takes. Its plugins must be closed.
type preparedCatalog struct {
	provenance
	catalog catalog.Catalog
	plugins *lang.Environment
	facts   *value.Hash
	// isNew says that the catalog came from a compile, and not from the cache.
	isNew bool
	// staged says that the catalog waits to become the cached one.
	staged bool
	// toConfirm says that the compiler waits to hear that it has been applied.
	toConfirm bool
}

func (got *preparedCatalog) read(data []byte) error {
	err := got.catalog.UnmarshalJSON(data)
	if got.Stamp != nil {
		got.catalog.Version, got.catalog.UUID = got.Stamp.Version, got.Stamp.UUID
	}
	return err
}

// cachedCatalog is the last catalog, whose digests spare the compiler sending what the node has.
type cachedCatalog struct {
	provenance
	catalog []byte
}

// compileError is the compiler's answer that the node's code has no catalog.
type compileError struct{ *events.Problem }

func (e compileError) Error() string { return e.Message }

// fetch gets a new catalog. Facts depend on plugins, and the environment may depend
// on facts, so it goes round until the catalog comes from the code that was synced.
func (r *run) fetch(ctx context.Context) (*preparedCatalog, error) {
	environment := r.cfg.Environment
	// The copy is held from here on, so that nothing can come between offering and using it.
	var last cachedCatalog
	if from, data, err := r.loadCache(); err == nil && from.Checksum != "" {
		last = cachedCatalog{from, data}
	}
	var failed error
	for range maxCompiles {
		got, err := r.prepare(ctx, environment, last.Plugins)
		if err != nil && failed != nil {
			return nil, failed
		} else if err != nil {
			return nil, err
		}
		reply, err := r.compile(ctx, got, last)
		failed = nil
		if reply.Error != nil {
			failed = compileError{reply.Error}
		}
		agreed := reply.Environment == got.Plugins.Environment && (reply.Plugins == "" || reply.Plugins == got.Plugins.Digest)
		if err == nil && agreed && failed == nil {
			if err = r.receive(got, reply); err == nil {
				return got, nil
			}
		}
		got.plugins.Close()
		if err != nil {
			return nil, err
		}
		if failed != nil && (agreed || reply.Environment == "") {
			break
		}
		environment = reply.Environment
	}
	if failed != nil {
		return nil, failed
	}
	return nil, fmt.Errorf("cannot get a catalog: %d times in a row, the environment or its plugins changed between syncing and compiling", maxCompiles)
}

// prepare syncs an environment's plugins, and gathers facts with them.
func (r *run) prepare(ctx context.Context, environment string, cached api.PluginsReply) (*preparedCatalog, error) {
	got := &preparedCatalog{provenance: provenance{Node: r.cfg.Node, Asked: r.cfg.Environment}}
	request := api.PluginsRequest{Run: r.ids, Preview: r.isPreview(), Environment: environment}
	if areAllServed(cached.Files) {
		request.Cached = cached.Digest
	}
	err := r.retry(ctx, r.retryTimeout, func() (err error) {
		got.Plugins, err = api.ListPlugins.Call(ctx, r.caller, request)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot get a catalog: %w", err)
	}
	if got.Plugins.Held != nil {
		return nil, heldError{got.Plugins.Held}
	}
	if request.Cached != "" && got.Plugins.Digest == request.Cached {
		got.Plugins = cached
		if err := r.equip(ctx, got, r.home.cache().plugin); !errors.Is(err, errPlugins) {
			return got, err
		}
		// Both copies of some file are damaged, and the bucket may have dropped what nobody was told of.
		return r.prepare(ctx, environment, api.PluginsReply{})
	}
	files := &moduleFiles{node: r.node, retryTimeout: r.retryTimeout}
	return got, r.equip(ctx, got, func(source api.Source) ([]byte, error) { return io.ReadAll(files.read(ctx, source)) })
}

// equip gives a catalog its plugins, reading those that the node lacks, and its facts.
func (r *run) equip(ctx context.Context, got *preparedCatalog, read func(api.Source) ([]byte, error)) (err error) {
	r.events.SetEnvironment(got.Plugins.Environment)
	if got.plugins, err = r.syncPlugins(got.Plugins, r.noop, read); err != nil {
		return fmt.Errorf("%w: %w", errPlugins, err)
	}
	got.facts, err = r.setup.GatherFacts(ctx, got.plugins, func() (*value.Hash, error) {
		facts, err := r.cfg.Facts(ctx, got.plugins)
		if err != nil {
			return nil, fmt.Errorf("cannot gather facts: %w", err)
		}
		r.reportUnknowns(facts)
		return facts, nil
	})
	if err != nil {
		got.plugins.Close()
		return err
	}
	if r.cfg.Environment != "" {
		got.facts.Put("agent_specified_environment", value.String(r.cfg.Environment))
	}
	return nil
}

// reportUnknowns names each unknown fact once, though a run may gather several times.
func (r *run) reportUnknowns(facts *value.Hash) {
	for _, unknown := range value.Unknowns(facts) {
		if !slices.Contains(r.unknowns, unknown) {
			r.unknowns = append(r.unknowns, unknown)
			r.warn("%v", unknown.Err())
		}
	}
}

func (r *run) compile(ctx context.Context, got *preparedCatalog, last cachedCatalog) (reply api.CatalogReply, err error) {
	request := api.CatalogRequest{Run: r.ids, Environment: r.cfg.Environment, Noop: r.noop, Facts: value.AppendJSON(nil, got.facts)}
	request.Plugins, request.Partial = got.Plugins.Digest, len(r.Tags)+len(r.cfg.Tags)+len(r.cfg.SkipTags) > 0
	request.CanConfirm, request.Cached = true, last.Digest
	request.Preview, request.Trial = r.isPreview(), r.cfg.KeepCache
	err = r.retry(ctx, r.retryTimeout, func() (err error) {
		reply, err = api.CompileCatalog.Call(ctx, r.caller, request)
		return err
	})
	if err != nil {
		return reply, fmt.Errorf("cannot get a catalog: %w", err)
	}
	if reply.Held != nil {
		return api.CatalogReply{}, heldError{reply.Held}
	}
	if unknown := value.CheckKnown(got.facts); unknown != nil && !reply.ReadsUnknowns {
		return api.CatalogReply{}, fmt.Errorf("the compiler is too old to take unknown facts, so upgrade the server: %w", unknown)
	}
	for name, fact := range got.facts.All() {
		if !reply.ReadsUnknowns && !valuetree.IsUTF8(value.Array{name, fact}) {
			return api.CatalogReply{}, fmt.Errorf("the compiler is too old to take the fact %q, which is not UTF-8, so upgrade the server", name)
		}
	}
	if reply.Unchanged != nil && request.Cached != "" && reply.Digest == request.Cached {
		r.cfg.Log.Debug().Msg("the catalog is the one in the cache")
		reply.Catalog, reply.Sources = last.catalog, last.Sources
	}
	if reply.Environment != "" {
		r.events.SetEnvironment(reply.Environment)
	}
	return reply, nil
}

// receive reads a new catalog, and stages it for the cache if the run may replace that.
func (r *run) receive(got *preparedCatalog, reply api.CatalogReply) error {
	got.Digest, got.Stamp, got.toConfirm = reply.Digest, reply.Unchanged, reply.Confirm
	if err := got.read(reply.Catalog); err != nil {
		return fmt.Errorf("cannot read the catalog: %w", err)
	}
	got.Sources, got.Received, got.isNew = reply.Sources, time.Now().UTC(), true
	if !r.noop && !r.cfg.KeepCache {
		err := r.home.cache().stage(got.provenance, reply.Catalog, r.pluginDir())
		got.staged = err == nil
		if err != nil {
			r.warn("cannot cache the catalog: %v", err)
		}
	}
	return nil
}

// confirm makes one attempt. If that fails, the worst is that the node is asked for one run too many.
func (r *run) confirm(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	if _, err := api.ConfirmCatalog.Call(ctx, r.caller, r.ids); err != nil {
		r.cfg.Log.Debug().Err(err).Msg("could not confirm the catalog")
	}
}

// fetchCached gets the cached catalog, with the plugins that came with it.
func (r *run) fetchCached(ctx context.Context) (*preparedCatalog, error) {
	from, data, err := r.loadCache()
	if err != nil {
		return nil, err
	}
	got := &preparedCatalog{provenance: from}
	if err := got.read(data); err != nil {
		return nil, err
	}
	return got, r.equip(ctx, got, r.home.cache().plugin)
}

// problem describes what stopped a run, or is nil for nil.
func problem(err error) *events.Problem {
	if failed, ok := errors.AsType[compileError](err); ok {
		return failed.Problem
	} else if err == nil {
		return nil
	}
	return bus.Problem(err, false)
}
