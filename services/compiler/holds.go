package compiler

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
	"github.com/bunraku-project/bunraku/internal/fleet/rolloutfile"
	"github.com/bunraku-project/bunraku/services/compiler/internal/codewatch"
)

var errHoldsUnknown = errors.New("cannot tell whether a job holds the node")

// heldError says that a job "holds" a node: it keeps new code from the node, as a rollout does until the node's turn comes.
type heldError struct{ *events.HeldBy }

func (e heldError) Error() string { return e.Explain() }

// checkHold returns a [heldError] if a node may not have a deployment's code.
func (s *Service) checkHold(ctx context.Context, node, jobID string, d *deployment) error {
	if err := s.ensureRollout(ctx, d); err != nil {
		return fmt.Errorf("%w: %w", errHoldsUnknown, err)
	}
	listing, err := s.holds.Listing(ctx, node)
	if err != nil {
		return fmt.Errorf("%w: %w", errHoldsUnknown, err)
	}
	// Usually no hold lists the node, and then neither the code's digest nor a call to the dispatcher is needed.
	if len(listing) == 0 {
		return nil
	}
	code, err := s.codeDigests.of(&s.cfg, d)
	if err != nil {
		return err
	}
	question := api.HoldQuestion{Node: node, JobID: jobID, Environment: d.name, Code: code}
	answer, err := api.CheckHold.Call(ctx, s.bus.Caller(), question)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errHoldsUnknown, err)
	case answer.Held != nil:
		return heldError{answer.Held}
	}
	return nil
}

// noteHeld records that a node was refused a catalog because of a hold. The node is alive, so its exports must not
// expire.
func (s *Service) noteHeld(ctx context.Context, node string, run api.Run, by *events.HeldBy) {
	s.announce(ctx, events.TypeCatalogHeld, node, run, by)
	s.logStoreError(node, s.exports.Heard(ctx, node))
}

// digestCode returns the digest of an environment's code as it is now, or [holds.NoCode] if there is no such environment.
func (s *Service) digestCode(ctx context.Context, _, environment string) (digest string, err error) {
	err = s.environments.use(ctx, environment, func(d *deployment) (err error) {
		digest, err = s.codeDigests.of(&s.cfg, d)
		return err
	})
	if errors.Is(err, errNoEnvironment) {
		return holds.NoCode, nil
	}
	if err != nil && ctx.Err() == nil {
		return "", rpc.Refuse("%v", err)
	}
	return digest, err
}

// codeDigests remembers the digests of each environment's files, so that a deploy costs only the files that it changed.
type codeDigests struct {
	mutex    sync.Mutex
	contents *lru.Cache[string, *codewatch.Content]
}

// of returns the digest of a deployment's code. Compilers that each have a copy of the same code get the same digest.
func (c *codeDigests) of(cfg *Config, d *deployment) (string, error) {
	if known := d.codeDigest.Load(); known != nil {
		return *known, nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if known := d.codeDigest.Load(); known != nil {
		return *known, nil
	}
	content, isKnown := c.contents.Get(d.name)
	if !isKnown {
		content = &codewatch.Content{}
		c.contents.Add(d.name, content)
	}
	snapshot, digest, err := d.takeContent(cfg, content)
	if err != nil {
		return "", err
	}
	snapshot.Close()
	if d.snapshot.Changed() {
		return "", d.errChanging()
	}
	d.codeDigest.Store(&digest)
	return digest, nil
}

// takeContent returns a snapshot of a deployment's files, and their digest. It leaves out r10k's record and the
// request for a rollout, which differ after each deploy of the same code.
func (d *deployment) takeContent(cfg *Config, content *codewatch.Content) (*codewatch.Snapshot, string, error) {
	isRecord := func(path string) bool {
		return path == filepath.Join(d.dir, r10kRecord) || path == filepath.Join(d.dir, rolloutfile.Name)
	}
	return content.Take(rootsOf(cfg, d.dir, d.code), isRecord)
}
