package compiler

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// publish puts in the bucket the module files that it lacks, and returns the
// sources with the node's ticket for each.
func (s *sources) publish(ctx context.Context, caller bus.Caller, node string) (map[string]bus.Source, error) {
	if len(s.origins) == 0 {
		return s.found, nil
	}
	grant, err := bus.GrantContent.Call(ctx, caller, bus.GrantRequest{Node: node, Digests: slices.Sorted(maps.Keys(s.origins))})
	if err != nil {
		return nil, err
	}
	for _, digest := range grant.Missing {
		if err := s.origins[digest].upload(ctx, caller, digest); err != nil {
			return nil, err
		}
	}
	for name, source := range s.found {
		source.Ticket = grant.Tickets[source.Content.SHA256]
		s.found[name] = source
	}
	return s.found, nil
}

func (f moduleFile) upload(ctx context.Context, caller bus.Caller, digest string) error {
	file, err := os.OpenInRoot(f.moduleDir, f.name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	upload, err := bus.StoreContent.Upload(ctx, caller, file)
	if err != nil {
		return err
	}
	if upload.SHA256 != digest {
		return fmt.Errorf("%s changed during the compile", file.Name())
	}
	_, err = bus.StoreContent.Call(ctx, caller, upload)
	return err
}
