package compiler

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// storedNode is a node as it was when it last asked for a catalog.
type storedNode struct {
	name string
	// facts are as the node sent them, and extensions as its certificate had them.
	facts, extensions *value.Hash
	// asked is the environment that its agent asked for, if any.
	asked string
}

// newStoredNode undoes [withTrusted].
func newStoredNode(name string, stored *value.Hash) storedNode {
	n := storedNode{name: name, facts: value.NewHash(stored.Len()), extensions: value.NewHash(0)}
	for key, fact := range stored.All() {
		if key.String() != "trusted" {
			n.facts.Set(key, fact)
		} else if trusted, isHash := fact.(*value.Hash); isHash {
			found, _ := trusted.Lookup("extensions")
			if extensions, isHash := found.(*value.Hash); isHash {
				n.extensions = extensions
			}
		}
	}
	if asked, isSet := stored.Lookup("agent_specified_environment"); isSet {
		n.asked = asked.String()
	}
	return n
}

// dryResult is the result of a dry compile: the catalog, files and plugins that a node would be given.
type dryResult struct {
	// environment is set even if the compile failed.
	environment string
	catalog     *catalog.Catalog
	// sources has the module files with their digests, and no tickets. They may not be in the bucket.
	sources map[string]api.Source
	// plugins is the digest of the environment's plugins.
	plugins string
	// isSecret knows only the types of this catalog, and is not safe for concurrent use.
	isSecret func(typeName, parameter string) bool
	took     time.Duration
}

// compileDry compiles a node in the given environment, or, if none is given, in the environment that the node would
// get. It stores, exports, uploads, logs and announces nothing. At most as many dry compiles wait for a worker as
// there are workers, so agents never queue far behind them.
//
// An error comes from the Puppet code, unless [isTransient] is true of it.
func (s *Service) compileDry(ctx context.Context, node storedNode, environment string) (dryResult, error) {
	select {
	case s.dryCompiles <- struct{}{}:
		defer func() { <-s.dryCompiles }()
	case <-ctx.Done():
		return dryResult{environment: environment}, ctx.Err()
	}
	c := &compilation{Service: s, node: node.name, facts: node.facts, extensions: node.extensions, isDry: true, forced: environment}
	defer c.freeWorker()
	if err := c.run(ctx, node.asked); err != nil {
		return dryResult{environment: c.environment}, err
	}
	return dryResult{
		environment: c.environment,
		catalog:     c.catalog,
		sources:     c.files.found,
		plugins:     c.plugins,
		isSecret:    c.isSecret,
		took:        c.took,
	}, nil
}

// finishDry stands in for the encoding and publishing of a catalog.
func (c *compilation) finishDry(ctx context.Context, d *deployment) (err error) {
	// The deployment may be closed before the caller uses isSecret, so the types are loaded into its cache now.
	for _, r := range c.catalog.Resources {
		c.isSecret(r.Type, "")
	}
	c.freeWorker()
	c.files, err = d.sources(ctx, &c.cfg, c.digests, c.catalog)
	return err
}
