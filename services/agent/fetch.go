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

// maxCompiles is how many times a run asks for a catalog, if the environment or its plugins keep changing between the sync and
// the compile.
const maxCompiles = 4

// confirmTimeout is how long a finished run waits for a compiler to acknowledge that the catalog was applied.
const confirmTimeout = 5 * time.Second

var errPlugins = errors.New("cannot sync plugins")

// preparedCatalog is a catalog with the plugins and facts that applying it needs. The caller must close its plugins.
type preparedCatalog struct {
	catalogInfo
	catalog catalog.Catalog
	plugins *lang.Environment
	facts   *value.Hash
	// isNew says that the catalog came from a compile, and not from the cache.
	isNew bool
	// staged says that the catalog has been written to disk, and will replace the cached one when the run begins to apply it.
	staged bool
	// toConfirm says that the compiler wants to be told once the catalog has been applied.
	toConfirm bool
}

// read decodes the catalog. If a later compile gave the same catalog, it takes the version and UUID of that compile.
func (prepared *preparedCatalog) read(data []byte) error {
	err := prepared.catalog.UnmarshalJSON(data)
	if prepared.Stamp != nil {
		prepared.catalog.Version = prepared.Stamp.Version
		prepared.catalog.UUID = prepared.Stamp.UUID
	}
	return err
}

// cachedCatalog is the catalog from the cache. A run sends its digests, so that the compiler need not send the same catalog or
// plugin list again.
type cachedCatalog struct {
	catalogInfo
	catalog []byte
}

// compileError is the compiler's answer that the node's code did not compile.
type compileError struct{ *events.Problem }

func (e compileError) Error() string { return e.Message }

// fetch gets a new catalog. Facts depend on plugins, and the environment may depend on facts, so it repeats until the catalog
// comes from the environment whose plugins were synced.
func (r *run) fetch(ctx context.Context) (*preparedCatalog, error) {
	environment := r.cfg.Environment
	// The cached catalog is read into memory now, so that it is still there if the compiler answers "unchanged".
	var last cachedCatalog
	if from, data, err := r.loadCache(); err == nil && from.Checksum != "" {
		last = cachedCatalog{catalogInfo: from, catalog: data}
	}
	// failed is the error of the last compile. The wrong plugins may have caused it, so it does not always end the loop.
	var failed error
	for range maxCompiles {
		prepared, err := r.prepare(ctx, environment, last.Plugins)
		if err != nil && failed != nil {
			return nil, failed
		} else if err != nil {
			return nil, err
		}
		reply, err := r.compile(ctx, prepared, last)
		failed = nil
		if reply.Error != nil {
			failed = compileError{reply.Error}
		}
		hasSamePlugins := reply.Plugins == "" || reply.Plugins == prepared.Plugins.Digest
		matchesSync := reply.Environment == prepared.Plugins.Environment && hasSamePlugins
		if err == nil && matchesSync && failed == nil {
			if err = r.receive(prepared, reply); err == nil {
				return prepared, nil
			}
		}
		prepared.plugins.Close()
		if err != nil {
			return nil, err
		}
		if failed != nil && (matchesSync || reply.Environment == "") {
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
	prepared := &preparedCatalog{catalogInfo: catalogInfo{Node: r.cfg.Node, Asked: r.cfg.Environment}}
	request := api.PluginsRequest{Run: r.ids, Preview: r.isPreview(), Environment: environment}
	if areAllServed(cached.Files) {
		request.Cached = cached.Digest
	}
	err := r.retry(ctx, r.retryTimeout, func() (err error) {
		prepared.Plugins, err = api.ListPlugins.Call(ctx, r.caller, request)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot get a catalog: %w", err)
	}
	if prepared.Plugins.Held != nil {
		return nil, heldError{prepared.Plugins.Held}
	}
	if request.Cached != "" && prepared.Plugins.Digest == request.Cached {
		prepared.Plugins = cached
		if err := r.loadPluginsAndFacts(ctx, prepared, r.home.cache().plugin); !errors.Is(err, errPlugins) {
			return prepared, err
		}
		// A plugin is damaged both in the synced folder and in the cache. The server's bucket may have dropped it, so ask for the whole
		// list, which makes the compiler store the files again.
		return r.prepare(ctx, environment, api.PluginsReply{})
	}
	files := &moduleFiles{node: r.node, retryTimeout: r.retryTimeout}
	download := func(source api.Source) ([]byte, error) { return io.ReadAll(files.read(ctx, source)) }
	return prepared, r.loadPluginsAndFacts(ctx, prepared, download)
}

// loadPluginsAndFacts syncs a catalog's plugins, calling read for those that the node lacks, and gathers the facts with them.
func (r *run) loadPluginsAndFacts(ctx context.Context, prepared *preparedCatalog, read func(api.Source) ([]byte, error)) (err error) {
	r.events.SetEnvironment(prepared.Plugins.Environment)
	if prepared.plugins, err = r.syncPlugins(prepared.Plugins, r.noop, read); err != nil {
		return fmt.Errorf("%w: %w", errPlugins, err)
	}
	prepared.facts, err = r.setup.GatherFacts(ctx, prepared.plugins, func() (*value.Hash, error) {
		facts, err := r.cfg.Facts(ctx, prepared.plugins)
		if err != nil {
			return nil, fmt.Errorf("cannot gather facts: %w", err)
		}
		r.reportUnknowns(facts)
		return facts, nil
	})
	if err != nil {
		prepared.plugins.Close()
		return err
	}
	if r.cfg.Environment != "" {
		prepared.facts.Put("agent_specified_environment", value.String(r.cfg.Environment))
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

// compile asks the compiler for a catalog. If the node already has that catalog, compile fills in the reply from last.
func (r *run) compile(ctx context.Context, prepared *preparedCatalog, last cachedCatalog) (reply api.CatalogReply, err error) {
	request := api.CatalogRequest{Run: r.ids, Environment: r.cfg.Environment, Noop: r.noop, Facts: value.AppendJSON(nil, prepared.facts)}
	request.Plugins = prepared.Plugins.Digest
	request.Partial = len(r.Tags)+len(r.cfg.Tags)+len(r.cfg.SkipTags) > 0
	request.CanConfirm = true
	request.Cached = last.Digest
	request.Preview = r.isPreview()
	request.Trial = r.cfg.KeepCache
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
	if unknown := value.CheckKnown(prepared.facts); unknown != nil && !reply.ReadsUnknowns {
		return api.CatalogReply{}, fmt.Errorf("the compiler is too old to take unknown facts, so upgrade the server: %w", unknown)
	}
	for name, fact := range prepared.facts.All() {
		if !reply.ReadsUnknowns && !valuetree.IsUTF8(value.Array{name, fact}) {
			return api.CatalogReply{}, fmt.Errorf("the compiler is too old to take the fact %q, which is not UTF-8, so upgrade the server", name)
		}
	}
	if reply.Unchanged != nil && request.Cached != "" && reply.Digest == request.Cached {
		r.cfg.Log.Debug().Msg("the catalog is the one in the cache")
		reply.Catalog = last.catalog
		reply.Sources = last.Sources
	}
	if reply.Environment != "" {
		r.events.SetEnvironment(reply.Environment)
	}
	return reply, nil
}

// receive reads a new catalog, and stages it for the cache if the run may replace the cached one.
func (r *run) receive(prepared *preparedCatalog, reply api.CatalogReply) error {
	prepared.Digest = reply.Digest
	prepared.Stamp = reply.Unchanged
	prepared.toConfirm = reply.Confirm
	if err := prepared.read(reply.Catalog); err != nil {
		return fmt.Errorf("cannot read the catalog: %w", err)
	}
	prepared.Sources = reply.Sources
	prepared.Received = time.Now().UTC()
	prepared.isNew = true
	if !r.noop && !r.cfg.KeepCache {
		err := r.home.cache().stage(prepared.catalogInfo, reply.Catalog, r.pluginDir())
		prepared.staged = err == nil
		if err != nil {
			r.warn("cannot cache the catalog: %v", err)
		}
	}
	return nil
}

// confirm tells the compiler that the catalog was applied. It tries only once: after a failure the node is at worst asked for
// one needless run.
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
	prepared := &preparedCatalog{catalogInfo: from}
	if err := prepared.read(data); err != nil {
		return nil, err
	}
	return prepared, r.loadPluginsAndFacts(ctx, prepared, r.home.cache().plugin)
}

// problemOf converts the error that stopped a run for its report. It returns nil for nil.
func problemOf(err error) *events.Problem {
	if failed, ok := errors.AsType[compileError](err); ok {
		return failed.Problem
	} else if err == nil {
		return nil
	}
	const quoteCode = false
	return bus.Problem(err, quoteCode)
}
