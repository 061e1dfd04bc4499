package pql

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Source gives access to the stored data of a fleet. It may also be an [Index] and a [History].
type Source interface {
	// Nodes lists all nodes, in any order.
	Nodes(ctx context.Context) ([]Node, error)
	// Facts returns a node's facts, with "trusted" among them, or nil if it has none. It is called concurrently. If needed
	// names any facts, it may leave out the other facts.
	Facts(ctx context.Context, node string, needed []string) (*value.Hash, error)
	// Catalog returns a node's last catalog, less its secrets. It is empty if the node has had none.
	// If needed has a type, and perhaps a title, it may leave out the other resources and the edges.
	Catalog(ctx context.Context, node string, needed catalog.Ref) (Catalog, error)
}

// Index finds nodes without reading all of them. A search for nodes may name some that do not match or do not exist,
// since their rows are tested anyway. It must never leave out one that matches.
type Index interface {
	// NodesNamed returns those of the named nodes that exist, in any order.
	NodesNamed(ctx context.Context, names []string) ([]Node, error)
	// NodesWithFacts names the nodes that may have all the given facts.
	NodesWithFacts(ctx context.Context, facts []inventory.Fact) ([]string, error)
	// NodesWithResource names the nodes that may have or export a resource. An empty title stands for any.
	NodesWithResource(ctx context.Context, ref catalog.Ref) ([]string, error)
}

// History is the reports of a fleet. Each method does what the call of the same name in package api does.
type History interface {
	ScanRuns(ctx context.Context, scan api.RunScan) ([]api.StoredRun, error)
	LatestRuns(ctx context.Context, nodes []string) ([]api.StoredRun, error)
	ReadReport(ctx context.Context, run api.RunKey) (events.Report, error)
}

// Node holds the details of a node that the rows of every entity need.
type Node struct {
	Name, Environment string
	// Compiled is zero if it has had no catalog.
	Compiled                    time.Time
	CatalogVersion, CatalogUUID string
	// Unreadable is set if only its name is known. A query that could match it fails.
	Unreadable error
}

// Catalog is a node's resources, including the resources that it exports.
type Catalog struct {
	Resources []Resource
	// Containment leads from each class or defined resource to the resources that it contains.
	Containment []catalog.Edge
}

// Resource is one resource of a node's catalog, or one that it exports. Its parameters are plain data.
type Resource struct {
	Type, Title, File string
	Line              int
	Exported          bool
	Tags              []string
	Parameters        *value.Hash
}
