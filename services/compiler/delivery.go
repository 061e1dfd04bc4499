package compiler

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
)

// willApply reports whether the node means to apply the catalog. A node that has synced other plugins throws the catalog away, and asks
// again with other facts.
func (c *compilation) willApply(request api.CatalogRequest) bool {
	return !request.Noop && (request.Plugins == "" || request.Plugins == c.plugins)
}

// recordDelivery completes the reply of a compile that has succeeded, and stores the facts and a record of the delivery.
func (c *compilation) recordDelivery(ctx context.Context, request api.CatalogRequest, facts []byte, reply *api.CatalogReply) (err error) {
	reply.Digest = c.digest
	if c.encoded == nil {
		reply.Unchanged = &api.CatalogStamp{Version: c.catalog.Version, UUID: c.catalog.UUID}
	} else {
		reply.Catalog = c.encoded
		reply.Sources = c.sources
		reply.Absent = c.files.absent
	}
	switch {
	case !c.willApply(request):
		return c.inventory.PutFacts(ctx, c.node, facts)
	case request.Partial:
		factsErr := c.inventory.PutFacts(ctx, c.node, facts)
		deliveryErr := c.inventory.DeliverPart(ctx, c.node, c.effectDigest)
		return errors.Join(factsErr, deliveryErr)
	}
	// If the agent is able to confirm that it has applied the catalog, the delivery is in doubt until it does.
	sent := inventory.Delivery{Digest: c.effectDigest, Asked: request.Environment, InDoubt: request.CanConfirm, RunID: request.RunID}
	reply.Confirm, err = c.inventory.Deliver(ctx, c.node, sent, facts)
	return err
}

// confirm records that a node has applied the catalog that it was given for a run.
func (s *Service) confirm(ctx context.Context, node string, run api.Run) (rpc.Empty, error) {
	if err := run.Check(); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.inventory.Confirm(ctx, node, run.RunID)
}

// compare handles [api.CompareCatalogs]. It uses half of the workers, and leaves the others to agents.
func (s *Service) compare(ctx context.Context, _ string, nodes []string) ([]api.Verdict, error) {
	verdicts := make([]api.Verdict, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(1, s.cfg.Workers/2))
	for i, node := range nodes {
		group.Go(func() (err error) {
			verdicts[i], err = s.compareNode(ctx, node)
			return err
		})
	}
	return verdicts, group.Wait()
}

// compareNode compiles a node with the facts of the last catalog that it applied, so that only a change on the
// server's side shows.
func (s *Service) compareNode(ctx context.Context, node string) (api.Verdict, error) {
	if err := events.CheckNode(node); err != nil {
		return "", rpc.Refuse("%v", err)
	}
	last, facts, err := s.inventory.Delivered(ctx, node)
	if errors.Is(err, inventory.ErrNotFound) || errors.Is(err, blob.ErrCorrupt) {
		return api.VerdictUnknown, nil
	} else if err != nil {
		return "", err
	}
	stored := newStoredNode(node, facts)
	stored.asked = last.Asked
	now, err := s.compileDry(ctx, stored, "")
	switch {
	case isTransient(ctx, err):
		return "", err
	case err != nil:
		return api.VerdictFails, nil //nolint:nilerr // The node's own run will report the error.
	case s.key.effectDigest(now.catalog, now.sources, now.plugins) != last.Digest:
		return api.VerdictDiffers, nil
	case last.InDoubt:
		return api.VerdictUnknown, nil
	}
	return api.VerdictSame, nil
}
