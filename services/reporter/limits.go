package reporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/sys/diskspace"
)

// LeastRecordSize is the lowest limit on the record's size.
const LeastRecordSize = 4 << 20

const (
	// fallbackRecordSize is the limit on a bus whose room is not known.
	fallbackRecordSize = 4 << 30
	// historySizeDivisor sets the history's size limit, which is the record's limit divided by this number.
	historySizeDivisor = 2
	// warningLevel is how full a store must be for an alert.
	warningLevel = 0.8
	// limitInterval is how often the sizes are checked. A store can pass its limit by the data that arrives in that time.
	limitInterval = 2 * time.Second
)

// recordKeeper keeps the record and this instance's history within their size.
//
// It first raises an alert, and only then drops anything.
type recordKeeper struct {
	bus   *bus.Service
	alert *bus.StorageAlert
	// history is nil if the instance keeps no history.
	history *runHistory
	// limits are the limits that were last in force.
	limits store.RecordLimits
	// logged is the problem that was last logged.
	logged string
}

// limitRecord stores the record's limits, and enforces them until the service stops.
func (s *Service) limitRecord(ctx context.Context, cfg Config, stored store.RecordUsage) (err error) {
	k := &recordKeeper{bus: s.bus, history: s.history}
	if k.alert, err = s.bus.OpenStorageAlert(ctx, events.RuleRecordFull, "there is room for all of the history again"); err != nil {
		return err
	}
	historySize, _, err := k.measureHistory(ctx)
	if err != nil {
		return err
	}
	limits := cfg.RecordLimits
	if limits.MaxSize == 0 {
		// The history's limit follows from the record's, so the record's limit must have room for both as they are now.
		size := max(stored.Size, historySizeDivisor*historySize)
		limits.MaxSize = defaultRecordSize(cfg.Room, size, stored.Limits.MaxSize)
	}
	if err := s.bus.LimitRecord(ctx, limits); err != nil {
		return err
	}
	s.bus.Log.Info().Msgf("the record keeps %s of events and reports, in at most %s", formatDays(limits.MaxAge), diskspace.Format(limits.MaxSize))
	if cfg.Room > 0 && limits.MaxSize > cfg.Room+stored.Size {
		s.bus.Log.Warn().Msgf("the bus has room for only %s more, so the record can fill its disk: lower --record-max-size", diskspace.Format(cfg.Room))
	}
	k.limits = limits
	s.bus.Go(k.keep)
	return nil
}

// defaultRecordSize returns a quarter of the disk space that the record uses or could use. It returns more if the record is
// already larger, so that neither an upgrade nor a move to a smaller disk drops anything without warning. The former limit is
// zero if there was none.
func defaultRecordSize(room, size, former int64) int64 {
	share := (room + size) / 4
	if room == 0 {
		share = cmp.Or(former, fallbackRecordSize)
	}
	needed := size + size/2
	// Otherwise a record that is full would grow with each restart.
	if former > 0 {
		needed = min(needed, former)
	}
	return max(share, needed, LeastRecordSize)
}

func (k *recordKeeper) keep(ctx context.Context) {
	for failures := 0; ; {
		err := k.check(ctx)
		if err == nil || ctx.Err() != nil {
			failures = 0
		} else {
			failures++
			if failures == 1 {
				k.bus.Log.Warn().Err(err).Msg("cannot keep the record within its size; will keep trying")
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(limitInterval):
		}
	}
}

// check raises or clears the alert, and shrinks whatever is over its limit. It goes by the limits that are stored, since
// another reporter may have set them later.
func (k *recordKeeper) check(ctx context.Context) error {
	record, err := k.bus.MeasureRecord(ctx)
	if err != nil {
		return err
	}
	limits := record.Limits
	// A record that was lost has been made anew, without its limits.
	if limits.MaxSize == 0 {
		return k.bus.LimitRecord(ctx, k.limits)
	}
	k.limits = limits
	historySize, historyAge, err := k.measureHistory(ctx)
	if err != nil {
		return err
	}
	historyLimit := limits.MaxSize / historySizeDivisor
	problem := ""
	switch {
	case fillsEarly(record.Size, limits.MaxSize, record.Age, limits.MaxAge):
		problem = describeFull("the record", limits.MaxSize, limits.MaxAge)
	case k.history != nil && fillsEarly(historySize, historyLimit, historyAge, k.history.retention):
		problem = describeFull("the history of runs", historyLimit, k.history.retention)
	}
	if problem != "" && problem != k.logged {
		k.bus.Log.Warn().Msg(problem)
	}
	k.logged = problem
	// The stores are shrunk even if the alert cannot be stored, since a full bus is the likely cause.
	alertErr := k.alert.Set(ctx, problem)
	recordErr := k.shrinkRecord(ctx, record)
	historyErr := k.shrinkHistory(ctx, historyLimit)
	return errors.Join(alertErr, recordErr, historyErr)
}

// fillsEarly reports whether a store is nearly full, and at its rate so far will be full before its oldest entry expires.
func fillsEarly(size, maxSize int64, age, maxAge time.Duration) bool {
	level := float64(size) / float64(maxSize)
	return level >= warningLevel && float64(age)/float64(maxAge) < level
}

// describeFull words the alert. It leaves out the present size, since each change of the wording would record an event.
func describeFull(store string, maxSize int64, maxAge time.Duration) string {
	return fmt.Sprintf("%s is at or near its limit of %s, where it drops the oldest entries before their %s are over: raise --record-max-size, or store less",
		store, diskspace.Format(maxSize), formatDays(maxAge))
}

func formatDays(span time.Duration) string { return fmt.Sprintf("%.4g days", span.Hours()/24) }

func (k *recordKeeper) measureHistory(ctx context.Context) (size int64, age time.Duration, err error) {
	if k.history == nil {
		return 0, 0, nil
	}
	return k.history.Measure(ctx)
}

func (k *recordKeeper) shrinkRecord(ctx context.Context, record store.RecordUsage) error {
	for record.Size > record.Limits.MaxSize {
		if isCrowded, err := k.bus.IsCrowdedByLists(ctx, record); isCrowded || err != nil {
			return err
		}
		dropped, err := k.bus.DropOldest(ctx)
		if err != nil || !dropped {
			return err
		}
		if record, err = k.bus.MeasureRecord(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (k *recordKeeper) shrinkHistory(ctx context.Context, maxSize int64) error {
	if k.history == nil {
		return nil
	}
	return k.history.Shrink(ctx, maxSize)
}
