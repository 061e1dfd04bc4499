package bus

import (
	"context"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// StorageAlert records an event when one kind of storage problem starts, and another when it ends. The reporter's
// rules turn those events into an alert. It is not safe for concurrent use.
type StorageAlert struct {
	service *Service
	rule    string
	// recoveredMessage is the message of the event that ends the trouble.
	recoveredMessage string
	// stored has each rule's last problem, so that a problem which ends while no server runs is still cleared.
	stored store.Table[string]
	// lastSet is the problem that this instance last recorded, or nil before the first.
	lastSet *string
}

// OpenStorageAlert returns the alert of a rule such as [events.RuleDiskLow].
func (s *Service) OpenStorageAlert(ctx context.Context, rule, recoveredMessage string) (*StorageAlert, error) {
	bucket := store.NewBucket("BUNRAKU_STORAGE_ALERTS", "any service: the trouble with storage that was last recorded", 0)
	stored, err := store.OpenTable[string](ctx, s.JetStream, bucket)
	return &StorageAlert{service: s, rule: rule, recoveredMessage: recoveredMessage, stored: stored.Disposable()}, err
}

// Set records the current problem. The empty string means that there is no problem. After an error, call it again.
//
// An instance records only changes in its own view, so two that disagree do not keep contradicting each other.
func (a *StorageAlert) Set(ctx context.Context, problem string) error {
	if a.lastSet != nil && *a.lastSet == problem {
		return nil
	}
	stored, _, err := a.stored.Get(ctx, a.rule)
	if err != nil {
		return err
	}
	switch {
	case problem != "":
		err = a.begin(ctx, problem)
	case stored != "":
		err = a.end(ctx)
	}
	if err != nil {
		// Half of the change may have been stored.
		a.lastSet = nil
		return err
	}
	a.lastSet = &problem
	return nil
}

// begin stores the problem before the event, and end removes it after the event, so that no failure leaves an alert open for ever.
func (a *StorageAlert) begin(ctx context.Context, problem string) error {
	if _, err := a.stored.Put(ctx, a.rule, problem); err != nil {
		return err
	}
	return a.announce(ctx, events.TypeStorageDegraded, problem)
}

func (a *StorageAlert) end(ctx context.Context) error {
	if err := a.announce(ctx, events.TypeStorageRecovered, a.recoveredMessage); err != nil {
		return err
	}
	_, err := a.stored.Put(ctx, a.rule, "")
	return err
}

func (a *StorageAlert) announce(ctx context.Context, t events.Type, message string) error {
	return a.service.Announce(ctx, t, "", api.Run{}, uuid.NewString(), events.Storage{Rule: a.rule, Message: message})
}
