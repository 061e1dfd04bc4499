package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
)

const (
	// fewNodes is how many nodes are read one by one, before listing all of them is likely to be quicker.
	fewNodes = 500
	// nodeReads is how many nodes are read at once, so that they do not wait for each round trip in turn.
	nodeReads = 16
)

// knownNode combines a node's own heartbeat data with the compiler's data about the node.
type knownNode struct {
	presence
	environment string
	classes     []string
	// unreadable is set if the node's presence cannot be read, and unclassified if its environment and classes cannot be read.
	unreadable, unclassified error
}

// knownNodes returns every node that the stores know, by name. If a store has lost data, it returns the remaining
// nodes along with the error.
func (s *Service) knownNodes(ctx context.Context) (map[string]knownNode, error) {
	var rows []store.Row[presence]
	var heard map[string]time.Time
	var compiled []inventory.Node
	var presenceErr, heardErr, compiledErr error
	var listings sync.WaitGroup
	listings.Go(func() { rows, presenceErr = s.presence.Rows(ctx, ">") })
	listings.Go(func() { heard, heardErr = s.lastHeard.all(ctx) })
	listings.Go(func() { compiled, compiledErr = s.inventory.Nodes(ctx) })
	listings.Wait()
	if presenceErr != nil && !store.IsLoss(presenceErr) {
		return nil, presenceErr
	}
	if heardErr != nil {
		return nil, heardErr
	}
	known := make(map[string]knownNode, len(compiled))
	for _, row := range rows {
		known[row.Key] = knownNode{presence: row.Value.heardAt(heard[row.Key]), unreadable: row.Unreadable}
	}
	for _, node := range compiled {
		n := known[node.Name]
		n.environment = node.Environment
		n.classes = node.Classes
		n.unclassified = node.Unreadable
		known[node.Name] = n
	}
	return known, cmp.Or(compiledErr, presenceErr)
}

// knownAmong is like [Service.knownNodes] for a caller that needs only some nodes. It may return others too.
func (s *Service) knownAmong(ctx context.Context, names []string) (map[string]knownNode, error) {
	if len(names) > fewNodes {
		return s.knownNodes(ctx)
	}
	found := make([]*knownNode, len(names))
	var reads errgroup.Group
	reads.SetLimit(nodeReads)
	for i, name := range names {
		reads.Go(func() (err error) {
			found[i], err = s.readNode(ctx, name)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	known := map[string]knownNode{}
	for i, name := range names {
		if found[i] != nil {
			known[name] = *found[i]
		}
	}
	loss := s.presence.WholeNow(ctx)
	if loss != nil && !store.IsLoss(loss) {
		return nil, loss
	}
	return known, cmp.Or(s.inventory.CheckNodes(ctx), loss)
}

// readNode returns nil if no store has the node.
func (s *Service) readNode(ctx context.Context, name string) (*knownNode, error) {
	var n knownNode
	stored, revision, err := s.presence.Get(ctx, name)
	if store.IsUnreadable(err) {
		n.unreadable = err
	} else if err != nil {
		return nil, err
	}
	hasPresence := revision > 0 || n.unreadable != nil
	if hasPresence {
		heard, err := s.lastHeard.of(ctx, name)
		if err != nil {
			return nil, err
		}
		n.presence = stored.heardAt(heard)
	}
	compiled, err := s.inventory.Node(ctx, name)
	switch {
	case errors.Is(err, inventory.ErrNotFound):
		if !hasPresence {
			return nil, nil
		}
	case store.IsUnreadable(err):
		n.unclassified = err
	case err != nil:
		return nil, err
	}
	n.environment = compiled.Environment
	n.classes = compiled.Classes
	return &n, nil
}

// damage says why some of the node's stored data cannot be read. It is empty if all of it can.
func (n knownNode) damage() string {
	if err := cmp.Or(n.unreadable, n.unclassified); err != nil {
		return err.Error()
	}
	return ""
}
