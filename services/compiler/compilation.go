package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler/internal/exports"
)

const (
	// A catalog over this size keeps its worker until it is sent, so that few are in memory at once.
	largeCatalog = 4 << 20
	// stopGrace is how long a compile that has been told to stop may take to say where it was.
	stopGrace = time.Second
)

var errCompileTimeout = errors.New("the compile took too long")

// compilation is the making of one node's catalog.
type compilation struct {
	*Service
	node              string
	facts, extensions *value.Hash
	// hasWorker says that the compile holds a slot of [Service.workers].
	hasWorker bool
	// assigned is the environment of the node's token, if it had one.
	assigned string
	// cached is the digest of the catalog that the node has, if any.
	cached string
	// isDry says that no node waits for the catalog. Such a compile may name an environment in forced, which overrides
	// the classifier's.
	isDry  bool
	forced string
	// jobID is the job that the run is for, if any. isPreview says that the run only shows what would change, and so
	// may have code that a job holds back.
	jobID     string
	isPreview bool
	// isTrial says that the node is only trying out an environment other than its own, so that its catalog and exports stay as
	// they are stored.
	isTrial bool

	classification
	// plugins is the digest of the environment's plugins.
	plugins string
	catalog *catalog.Catalog
	// exchange gives the compile the exports of other nodes, and stores the node's own. queries are the queries of the node's collectors.
	exchange *exports.Compile
	queries  []lang.ExportQuery
	database *puppetDB
	// encoded is nil if the node has the catalog already.
	encoded []byte
	// effectDigest and digest are the results of [digestKey.effectDigest] and [digestKey.exactDigest].
	effectDigest, digest string
	// files are the module files that the catalog names. sources has the same files, with the node's ticket for each.
	files    *listing
	sources  map[string]api.Source
	isSecret func(typeName, parameter string) bool
	took     time.Duration
}

// isTransient reports whether an error is not the code's fault, so that the node should ask again.
func isTransient(ctx context.Context, err error) bool {
	switch {
	case err == nil:
		return false
	case ctx.Err() != nil || errors.Is(err, exports.ErrUnavailable) || errors.Is(err, errInventory):
		return true
	}
	// Asking again does not help if the other service has refused, as it does when its store is damaged.
	isFromService := errors.Is(err, errHoldsUnknown) || errors.Is(err, errBucket)
	return isFromService && !rpc.IsRefusal(err)
}

// run classifies the node, and makes its catalog from the environment's current code.
func (c *compilation) run(ctx context.Context, agentEnvironment string) (err error) {
	began := time.Now()
	node, err := c.prepareNode(ctx, agentEnvironment)
	if err != nil {
		return err
	}
	err = c.environments.use(ctx, c.environment, func(d *deployment) error { return c.attempt(ctx, d, node) })
	c.took = time.Since(began)
	return err
}

// prepareNode classifies the node, and gathers all the inputs of its compile.
func (c *compilation) prepareNode(ctx context.Context, agentEnvironment string) (node lang.Node, err error) {
	c.classification, err = c.classify(ctx, c.node, c.assigned, cmp.Or(c.forced, agentEnvironment))
	c.environment = cmp.Or(c.forced, c.environment)
	if err != nil {
		return node, err
	}
	external, err := c.external(ctx, c.node)
	if err != nil {
		return node, err
	}
	c.database = newPuppetDB(c)
	debug := c.cfg.Log.Debug().Enabled()
	trusted := value.NewHash(3).
		Put("authenticated", value.String("remote")).
		Put("extensions", c.extensions).
		Put("external", external)
	return lang.Node{
		Debug:       debug,
		ExplainRuby: debug,
		Name:        c.node,
		Facts:       c.facts,
		ServerFacts: c.serverFacts,
		Classes:     c.classes,
		Parameters:  c.parameters,
		Log:         c.log,
		Query:       c.database.query,
		Trusted:     trusted,
	}, nil
}

// attempt makes the catalog from one deployment. It is called again if the code changes meanwhile.
func (c *compilation) attempt(ctx context.Context, d *deployment, node lang.Node) error {
	// An earlier attempt may still hold its worker.
	c.freeWorker()
	if !c.isDry && !c.isPreview {
		if err := c.checkHold(ctx, c.node, c.jobID, d); err != nil {
			return err
		}
	}
	size, err := c.compile(ctx, d, node)
	if err != nil {
		c.freeWorker()
		return err
	}
	if c.isDry {
		return c.finishDry(ctx, d)
	}
	if err := c.encodeEarly(size); err != nil {
		return err
	}
	if err := c.publish(ctx, d); err != nil {
		return err
	}
	return c.deliver()
}

// compile takes a worker and evaluates the node's code. It returns the [parametersSize] of the catalog.
func (c *compilation) compile(ctx context.Context, d *deployment, node lang.Node) (size int, err error) {
	plugins, err := d.plugins(ctx, c.digests)
	if err != nil {
		return 0, err
	}
	c.plugins = plugins.digest
	c.isSecret = d.secrets()
	if err := c.takeWorker(ctx); err != nil {
		return 0, err
	}
	c.encoded = nil
	c.exchange = c.exports.BeginForRun(c.node)
	if c.isDry {
		c.exchange = c.exports.Begin(c.node)
	}
	var exchange lang.Exchange
	c.catalog, exchange, err = compileWithin(ctx, c.cfg.CompileTimeout, d.code, node, c.exchange.Source)
	if err == nil {
		err = c.prepareExports(exchange)
	}
	c.queries = exchange.Queries
	// The error of a query that failed replaces any other result, since the code may have rescued it.
	if failure := c.database.failure.Swap(nil); failure != nil {
		err = *failure
	}
	if err != nil {
		return 0, err
	}
	size = parametersSize(c.catalog.Resources)
	return size, inventory.CheckCatalog(size)
}

// encodeEarly encodes a catalog that is large or sure to be sent, and then frees the worker unless the catalog is large.
// A small catalog can be encoded without a worker, so its encoding is put off until it is known to be needed.
func (c *compilation) encodeEarly(size int) (err error) {
	// size is only a lower bound, so a catalog that comes near the limit is encoded to find its real size.
	if c.cached == "" || size > largeCatalog/4 {
		c.encoded, err = encode(c.catalog)
	}
	if len(c.encoded) <= largeCatalog {
		c.freeWorker()
	}
	return err
}

// publish puts the module files that the catalog names in the bucket, for the node to read.
func (c *compilation) publish(ctx context.Context, d *deployment) (err error) {
	c.files, err = d.sources(ctx, &c.cfg, c.digests, c.catalog)
	if err != nil {
		return err
	}
	c.sources, err = c.publisher.publish(ctx, c.node, c.files)
	return err
}

// deliver prepares the reply to the node: the catalog's digest, and the catalog itself unless the node has it already.
func (c *compilation) deliver() (err error) {
	c.effectDigest = c.key.effectDigest(c.catalog, c.files.found, c.plugins)
	c.digest = c.key.exactDigest(c.effectDigest, c.catalog, c.sources, c.isSecret)
	if c.digest == c.cached {
		c.encoded = nil
		return nil
	}
	if c.encoded == nil {
		c.encoded, err = encode(c.catalog)
	}
	return err
}

func (c *compilation) takeWorker(ctx context.Context) error {
	select {
	case c.workers <- struct{}{}:
		c.hasWorker = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *compilation) freeWorker() {
	if c.hasWorker {
		c.hasWorker = false
		<-c.workers
	}
}

func encode(c *catalog.Catalog) ([]byte, error) {
	encoded, err := c.MarshalJSON()
	if err == nil {
		err = inventory.CheckCatalog(len(encoded))
	}
	if err != nil {
		return nil, err
	}
	return encoded, nil
}

// parametersSize returns a lower bound on the length of some resources' JSON, without encoding them. Resources can
// share one string, and so be small in memory but huge when written out.
func parametersSize(resources []*catalog.Resource) (size int) {
	for _, r := range resources {
		size += textSize(r.Parameters)
	}
	return size
}

// textSize returns a lower bound on the length of a value's JSON.
func textSize(v value.Value) (size int) {
	switch v := v.(type) {
	case value.String:
		return len(v)
	case value.Binary:
		return len(v)
	case value.Sensitive:
		return textSize(v.Unwrap())
	case value.Deferred:
		return textSize(v.Arguments)
	case value.Array:
		for _, element := range v {
			size += textSize(element)
		}
	case *value.Hash:
		for i := range v.Len() {
			key, element := v.At(i)
			size += textSize(key) + textSize(element)
		}
	}
	return size + 1
}

// compileWithin compiles a node, and gives up after a time limit, even if the compile is stuck in a system call.
func compileWithin(
	ctx context.Context, limit time.Duration, code *lang.Environment, node lang.Node, source lang.ExportSource,
) (*catalog.Catalog, lang.Exchange, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		catalog  *catalog.Catalog
		exchange lang.Exchange
		err      error
	}
	done := make(chan outcome, 1)
	go func() {
		c, exchange, err := code.CompileWithExports(ctx, node, source)
		done <- outcome{catalog: c, exchange: exchange, err: err}
	}()
	var o outcome
	select {
	case o = <-done:
	case <-ctx.Done():
		select {
		case o = <-done:
		case <-time.After(stopGrace):
		}
	}
	// The code may have rescued the error of a call that was cut short, so a catalog that comes after the limit is
	// discarded.
	if ctx.Err() != nil {
		return nil, lang.Exchange{}, errors.Join(fmt.Errorf("%w: the limit is %s", errCompileTimeout, limit), o.err)
	}
	return o.catalog, o.exchange, o.err
}

// findTrial sets isTrial if the node says that it is only trying the environment, and its stored catalog is of another
// environment or cannot be read.
func (c *compilation) findTrial(ctx context.Context, request api.CatalogRequest) error {
	if !request.Trial {
		return nil
	}
	known, err := c.inventory.Node(ctx, c.node)
	if store.IsUnreadable(err) {
		c.isTrial = true
		return nil
	}
	if err != nil && !errors.Is(err, inventory.ErrNotFound) {
		return inventoryError(err)
	}
	c.isTrial = !known.Compiled.IsZero() && known.Environment != c.environment
	return nil
}

// store puts the catalog in the inventory. It skips this for a trial, and for a noop run in another environment than the stored catalog's.
func (c *compilation) store(ctx context.Context, noop bool) error {
	if c.isTrial {
		return nil
	}
	if noop {
		known, err := c.inventory.Node(ctx, c.node)
		if err != nil && !errors.Is(err, inventory.ErrNotFound) {
			return err
		}
		if !known.Compiled.IsZero() && known.Environment != c.environment {
			return nil
		}
	}
	return c.inventory.PutCatalog(ctx, c.catalog, c.digest, c.isSecret)
}

func (c *compilation) log(m lang.Message) {
	if c.isDry {
		return
	}
	// The text may come from a fact, so it goes in a field, which is quoted.
	if entry := c.cfg.Log.WithLevel(logLevel(m.Level)); entry.Enabled() {
		entry.Str("node", c.node).Str("text", m.String()).Msg("while compiling")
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
