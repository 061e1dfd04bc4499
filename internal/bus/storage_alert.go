package bus

import (
	"context"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// StorageAlert puts the start and the end of one kind of trouble with storage on the record, where the rules find it.
// It is for one goroutine.
type StorageAlert struct {
	service *Service
	rule    string
	// ended is the message of the event that ends the trouble.
	ended string
	// standing has each rule's last problem, so that one which ends while no server runs is still cleared.
	standing store.Table[string]
	// told is the problem that this instance last gave, or nil before the first.
	told *string
}

// OpenStorageAlert returns the alert of a rule such as [events.RuleDiskLow].
func (s *Service) OpenStorageAlert(ctx context.Context, rule, ended string) (*StorageAlert, error) {
	standing, err := store.OpenTable[string](ctx, s.JetStream, store.NewBucket("BUNRAKU_STORAGE_ALERTS", "any service: the trouble with storage that was last recorded", 0))
	return &StorageAlert{service: s, rule: rule, ended: ended, standing: standing.Disposable()}, err
}

// Set says what the problem is now, or with "" that there is none. After an error, call it again.
//
// An instance records only changes in its own view, so two that disagree do not keep contradicting each other.
func (a *StorageAlert) Set(ctx context.Context, problem string) error {
	if a.told != nil && *a.told == problem {
		return nil
	}
	standing, _, err := a.standing.Get(ctx, a.rule)
	if err != nil {
		return err
	}
	switch {
	case problem != "":
		err = a.begin(ctx, problem)
	case standing != "":
		err = a.end(ctx)
	}
	if err != nil {
		// Half of the change may have been stored.
		a.told = nil
		return err
	}
	a.told = &problem
	return nil
}

// begin stores the problem before the event, and end removes it after the event, so that no failure leaves an alert open for ever.
func (a *StorageAlert) begin(ctx context.Context, problem string) error {
	if _, err := a.standing.Put(ctx, a.rule, problem); err != nil {
		return err
	}
	return a.announce(ctx, events.TypeStorageDegraded, problem)
}

func (a *StorageAlert) end(ctx context.Context) error {
	if err := a.announce(ctx, events.TypeStorageRecovered, a.ended); err != nil {
		return err
	}
	_, err := a.standing.Put(ctx, a.rule, "")
	return err
}

func (a *StorageAlert) announce(ctx context.Context, t events.Type, message string) error {
	return a.service.Announce(ctx, t, "", api.Run{}, uuid.NewString(), events.Storage{Rule: a.rule, Message: message})
}
