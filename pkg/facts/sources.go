package facts

// This file gathers the external and the custom facts, except those that facter.conf blocks or caches.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/facts/internal/external"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (o Options) warn(err error) {
	if err != nil && o.Warn != nil {
		o.Warn(err.Error())
	}
}

// externalFacts returns the facts of all the external folders, and of the FACTER_* variables.
func (o Options) externalFacts(ctx context.Context) (*value.Hash, error) {
	all := value.NewHash(0)
	for _, dir := range o.ExternalDirs {
		paths, err := external.List(dir)
		o.warn(err)
		for _, path := range paths {
			found, err := o.externalFile(ctx, path)
			// Facter has neither limit, so it would have got this program's facts. Their
			// names are not known, so they cannot be marked unknown.
			if errors.Is(err, command.ErrTimeout) || errors.Is(err, command.ErrTooMuchOutput) {
				return nil, err
			}
			o.warn(err)
			for name, fact := range found.All() {
				all.Set(name, fact)
			}
		}
	}
	external.ReadEnvironment(all)
	o.Config.blocked.removeFrom(all)
	return all, nil
}

// externalFile returns the facts of one file or program.
func (o Options) externalFile(ctx context.Context, path string) (*value.Hash, error) {
	name := filepath.Base(path)
	if slices.Contains(o.Config.blocked, name) {
		return nil, nil
	}
	group, isCached := o.Config.cache.groupNamed(name)
	// Files with the same name would share a cache, and so hide each other's facts.
	if !isCached || o.countExternalFiles(name) > 1 {
		return external.Read(ctx, path)
	}
	if saved := o.Config.cache.load(group); saved != nil {
		return saved, nil
	}
	found, err := external.Read(ctx, path)
	if err == nil {
		o.warn(o.Config.cache.store(group, found))
	}
	return found, err
}

// countExternalFiles returns how many of the external folders have a file of that name.
func (o Options) countExternalFiles(name string) int {
	count := 0
	for _, dir := range o.ExternalDirs {
		paths, _ := external.List(dir)
		if slices.Contains(paths, filepath.Join(dir, name)) {
			count++
		}
	}
	return count
}

// customFacts returns the custom facts. The code of a cached one does not run, because its value is handed to
// [Options.Custom] among the external facts, which always win.
func (o Options) customFacts(ctx context.Context, core, externalFacts *value.Hash) (*value.Hash, error) {
	if o.Custom == nil {
		return nil, nil
	}
	cached, expired := o.cachedCustomFacts(core)
	found, err := o.Custom(ctx, core, cached.Merge(externalFacts))
	if err != nil {
		return nil, fmt.Errorf("cannot gather the custom facts: %w", err)
	}
	found = found.Clone()
	o.Config.blocked.removeFrom(found)
	for _, group := range expired {
		members := value.NewHash(len(group.members))
		for name, fact := range found.All() {
			_, isCore := core.Get(name)
			_, isExternal := externalFacts.Get(name)
			if group.members.has(name.String()) && !isCore && !isExternal {
				members.Set(name, fact)
			}
		}
		o.warn(o.Config.cache.store(group, members))
	}
	return found, nil
}

// cachedCustomFacts returns the custom facts that the cache has, and the groups for which it has none.
func (o Options) cachedCustomFacts(core *value.Hash) (cached *value.Hash, expired []cacheGroup) {
	cached = value.NewHash(0)
	for _, group := range o.Config.cache.groups {
		saved := o.Config.cache.load(group)
		if saved == nil {
			expired = append(expired, group)
		}
		for name, fact := range saved.All() {
			// Facter saves core facts too, but they are quick to gather here.
			_, isCore := core.Get(name)
			// As in Facter, a fact that had no value or was false is tried again on each run.
			isWorthKeeping := !value.IsUndef(fact) && fact != value.Value(value.Boolean(false))
			if group.members.has(name.String()) && isWorthKeeping && !isCore {
				cached.Set(name, fact)
			}
		}
	}
	return cached, expired
}
