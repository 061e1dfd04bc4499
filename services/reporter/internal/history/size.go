package history

import (
	"context"
	"time"
)

// shrinkStep is how many runs are dropped at once. One run may have thousands of changes.
const shrinkStep = 10

// Measure returns the bytes in use, and the age of the oldest run. The file may be larger, since it keeps freed pages for later runs.
func (h *History) Measure(ctx context.Context) (size int64, age time.Duration, err error) {
	var oldest int64
	err = h.db.QueryRowContext(ctx, `SELECT (page_count - freelist_count) * page_size, coalesce((SELECT stored FROM runs ORDER BY id LIMIT 1), 0)
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size, &oldest)
	if oldest > 0 {
		age = time.Since(time.UnixMilli(oldest))
	}
	return size, age, err
}

// Shrink drops the oldest runs until no more than maxSize bytes are in use. It keeps the newest run.
func (h *History) Shrink(ctx context.Context, maxSize int64) error {
	for {
		size, _, err := h.Measure(ctx)
		if err != nil || size <= maxSize {
			return err
		}
		const dropOldest = "DELETE FROM runs WHERE id IN (SELECT id FROM runs ORDER BY id LIMIT ?) AND id < (SELECT max(id) FROM runs)"
		result, err := h.db.ExecContext(ctx, dropOldest, shrinkStep)
		if err != nil {
			return err
		}
		// RowsAffected never fails with this driver.
		if dropped, _ := result.RowsAffected(); dropped == 0 {
			return nil
		}
	}
}
