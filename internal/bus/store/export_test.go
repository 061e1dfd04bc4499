package store

import (
	"context"
	"time"
)

// DropOldestWithMargin lets a test use a margin for lists that it need not wait hours for.
func (s *Stores) DropOldestWithMargin(ctx context.Context, listMargin time.Duration) (bool, error) {
	return s.dropOldest(ctx, listMargin)
}
