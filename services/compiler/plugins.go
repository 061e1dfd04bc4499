package compiler

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The keys under which a deployment caches these two listings. They cannot collide with a puppet:/// path, which never
// starts with a slash.
const (
	pluginsKey = "/plugins/"
	localesKey = "/locales/"
)

// listPlugins answers with the environment's plugins, which a node needs before it gathers its facts.
func (s *Service) listPlugins(ctx context.Context, node string, request api.PluginsRequest) (api.PluginsReply, error) {
	if request.Run != (api.Run{}) {
		if err := request.Check(); err != nil {
			return api.PluginsReply{}, err
		}
	}
	_, assigned, err := s.certified(ctx, node)
	if err != nil {
		return api.PluginsReply{}, err
	}
	c, err := s.classify(ctx, node, assigned, request.Environment)
	reply := api.PluginsReply{Environment: c.environment}
	if err == nil {
		err = s.environments.use(ctx, c.environment, func(d *deployment) error {
			// Plugins run on the node, so they are held back with the rest of the code.
			if !request.Preview {
				if err := s.checkHold(ctx, node, request.JobID, d); err != nil {
					return err
				}
			}
			list := d.plugins
			if request.Locales {
				list = d.locales
			}
			plugins, err := list(ctx, s.digests)
			if err != nil {
				return err
			}
			reply.Digest = plugins.digest
			reply.Files = nil
			if reply.Digest != request.Cached {
				reply.Files, err = s.publisher.publish(ctx, node, plugins)
			}
			return err
		})
	}
	if hold, isHeld := errors.AsType[heldError](err); isHeld {
		s.noteHeld(ctx, node, request.Run, hold.HeldBy)
		if request.RunID == "" {
			// A caller that sends no run does not understand Held, and would take the reply to mean that there are no
			// plugins.
			return api.PluginsReply{}, rpc.Refuse("%v", hold)
		}
		return api.PluginsReply{Environment: c.environment, Held: hold.HeldBy}, nil
	}
	isFromService := errors.Is(err, errBucket) || errors.Is(err, errHoldsUnknown)
	if ctx.Err() != nil || err == nil || isFromService {
		return reply, err
	}
	// Any other error is left out of the reply. The compile that follows meets it too, and records it. If that compile
	// succeeds, its digest of the plugins differs from this empty one, and the node syncs again.
	return api.PluginsReply{Environment: c.environment}, nil
}

// plugins lists the Ruby and the external facts of an environment and its modules.
func (d *deployment) plugins(ctx context.Context, digests *digests) (*listing, error) {
	return d.list(ctx, digests, pluginsKey, func(l *lister) {
		if d.dir != "" {
			l.add(d.dir, "lib", "lib")
		}
		for name, dir := range d.modules {
			// The metadata says whether a native version stands in for the module's Ruby.
			for _, part := range []string{"lib", "facts.d", "metadata.json"} {
				l.add(dir, path.Join("modules", name, part), part)
			}
		}
		l.setDigest(d.name)
	})
}

// locales lists the translations of an environment's modules.
func (d *deployment) locales(ctx context.Context, digests *digests) (*listing, error) {
	return d.list(ctx, digests, localesKey, func(l *lister) {
		for name, dir := range d.modules {
			l.add(dir, path.Join("modules", name, "locales"), "locales")
		}
		l.setDigest(d.name)
	})
}

// setDigest gives a listing its digest.
func (l *lister) setDigest(environment string) {
	// Times and owners are left out, so that compilers that each have their own copy of the code agree.
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", environment)
	for _, name := range slices.Sorted(maps.Keys(l.found)) {
		source := l.found[name]
		isExecutable := source.Mode&0o100 != 0
		fmt.Fprintf(sum, "%q %t %s %q\n", name, isExecutable, source.Content.SHA256, source.Error)
	}
	l.digest = hex.EncodeToString(sum.Sum(nil))
}
