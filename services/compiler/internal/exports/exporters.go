package exports

import (
	"context"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// Exporters names the nodes that export a resource, and those whose exports cannot be read. The title is the one that
// [Store.Redacted] shows, and an empty one stands for any.
func (s *Store) Exporters(ctx context.Context, ref catalog.Ref) ([]string, error) {
	if err := s.refill.lossFor(ctx, ""); err != nil {
		return nil, err
	}
	x, err := s.mirror.currentIndex(ctx)
	if err != nil {
		return nil, err
	}
	exporters := x.exportersOf(ref)
	unreadable := s.mirror.follower.Unreadable()
	return slices.AppendSeq(exporters, maps.Keys(unreadable)), nil
}

// exportersOf names the nodes that export a resource, and those whose exports are damaged. The first call builds the map.
func (x *index) exportersOf(ref catalog.Ref) []string {
	x.byShownRefOnce.Do(func() {
		x.byShownRef = map[catalog.Ref][]string{}
		for _, e := range x.ordered {
			if e.damage != nil {
				x.damaged = append(x.damaged, e.node)
				continue
			}
			for _, shown := range e.shown() {
				x.byShownRef[shown] = append(x.byShownRef[shown], e.node)
			}
		}
	})
	return slices.Concat(x.byShownRef[ref], x.damaged)
}

// shown returns the references of the redacted exports, and one with no title for each of their types.
func (e *exporter) shown() []catalog.Ref {
	e.showOnce.Do(func() {
		hasType := map[string]bool{}
		for _, r := range e.redacted() {
			e.shownRefs = append(e.shownRefs, r.Ref)
			if !hasType[r.Type] {
				hasType[r.Type] = true
				e.shownRefs = append(e.shownRefs, catalog.Ref{Type: r.Type})
			}
		}
	})
	return e.shownRefs
}

// redacted returns the exports without their secrets.
func (e *exporter) redacted() []*catalog.Resource {
	isSecret := func(typeName, parameter string) bool {
		return slices.Contains(e.packet.Secrets, typeName+"."+parameter)
	}
	return inventory.Redact(e.catalog(), isSecret).Resources
}
