package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/services/console/internal/graph"
)

// maxRunsSearched is how many of a node's real runs, and of its noop runs, are searched for the one that used its catalog.
const maxRunsSearched = 100

// nodeGraph is the graph of the last catalog that compiled for a node. That need not be the one that the node last
// applied, so it also says which run, if any, used the catalog.
type nodeGraph struct {
	graph.Graph
	Compiled    time.Time `json:"compiled,omitzero"`
	Environment string    `json:"environment"`
	// Run is the latest run that used the catalog, and Outcomes holds that run's outcome for each resource that was not unchanged.
	Run      *pastRun          `json:"run,omitempty"`
	Outcomes map[string]string `json:"outcomes"`
	// RunWithoutCatalog is the node's latest run, if that run got no new catalog.
	RunWithoutCatalog *pastRun `json:"run_without_catalog,omitempty"`
	// Problem says why the runs could not be read.
	Problem string `json:"problem,omitempty"`
}

func (s *site) storedCatalog(ctx context.Context, node string) (*catalog.Catalog, error) {
	c, err := s.inventory.Catalog(ctx, node)
	if errors.Is(err, inventory.ErrNotFound) {
		return nil, failf(http.StatusNotFound, "the server has no catalog of %s: none has compiled yet, or the node was purged", node)
	}
	return c, err
}

func (s *site) showGraph(ctx context.Context, r request) (nodeGraph, error) {
	name := r.PathValue("node")
	c, err := s.storedCatalog(ctx, name)
	if err != nil {
		return nodeGraph{}, err
	}
	summary, err := s.inventory.Node(ctx, name)
	if err != nil {
		return nodeGraph{}, err
	}
	g := nodeGraph{Graph: graph.Of(c), Compiled: summary.Compiled, Environment: summary.Environment, Outcomes: map[string]string{}}
	// Without the history, the graph only lacks its colours.
	err = s.addRuns(ctx, &g, name, c.UUID)
	g.Problem = explain(err)
	return g, nil
}

// addRuns sets a graph's Run, Outcomes and RunWithoutCatalog from the node's history.
func (s *site) addRuns(ctx context.Context, g *nodeGraph, node, catalogUUID string) error {
	// The run that used the catalog may lie behind many whose compiles failed.
	latest, err := s.latestRuns(ctx, node, maxRunsSearched)
	if err != nil {
		return err
	}
	// Reports are large, so of the real runs and of the noop runs, only the latest that applied a catalog is read.
	// The key is whether the run was a noop run.
	hasRead := map[bool]bool{}
	for i, run := range latest {
		appliedNothing := run.Error != nil && run.Counts.Total == 0
		if i > 0 && (appliedNothing || hasRead[run.Noop]) {
			continue
		}
		hasRead[run.Noop] = !appliedNothing
		whole, err := api.GetReport.Call(ctx, s.caller, api.HistoryQuery{Nodes: []string{node}, RunID: run.RunID})
		if err != nil {
			return err
		}
		gotNoCatalog := appliedNothing && whole.CatalogUUID == ""
		if i == 0 && (run.Cached || gotNoCatalog) {
			g.RunWithoutCatalog = new(pastRunOf(run))
		}
		if appliedNothing || whole.CatalogUUID != catalogUUID {
			continue
		}
		g.Run = new(pastRunOf(run))
		for _, resource := range whole.Resources {
			if resource.Outcome != events.OutcomeUnchanged {
				g.Outcomes[resource.Ref()] = outcomes.OfResource(resource.Outcome, resource.Noop)
			}
		}
		return nil
	}
	return nil
}
