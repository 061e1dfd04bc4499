package reporter

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// damageInterval is how often the reporter looks for news of damaged stores.
	damageInterval = 5 * time.Second
	// auditInterval is how often every store is read through.
	auditInterval = 24 * time.Hour
)

// watchStores answers the calls about damaged stores, and records an event whenever the set of damaged stores changes.
func (s *Service) watchStores() {
	api.ListDamage.Handle(s.bus.Server, 1, func(ctx context.Context, _ string, _ rpc.Empty) ([]events.DamagedStore, error) {
		return s.bus.Damage(ctx)
	})
	api.AcceptDamage.Handle(s.bus.Server, 1, s.acceptDamage)
	s.bus.Go(s.keepAuditing)
	s.bus.Go(s.keepAnnouncingDamage)
}

func (s *Service) acceptDamage(ctx context.Context, operator, store string) (rpc.Empty, error) {
	if err := s.bus.AcceptDamage(ctx, store); err != nil {
		return rpc.Empty{}, err
	}
	s.bus.Log.Warn().Str("store", store).Str("by", operator).Msg("the fleet goes on without what a store has lost")
	return rpc.Empty{}, nil
}

func (s *Service) keepAuditing(ctx context.Context) {
	for {
		wait := auditInterval
		if err := s.bus.AuditStores(ctx); err != nil && ctx.Err() == nil {
			s.bus.Log.Warn().Err(err).Msg("could not read all stores through; will try again")
			wait = 10 * time.Minute
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (s *Service) keepAnnouncingDamage(ctx context.Context) {
	for {
		if err := s.announceDamage(ctx); err != nil {
			s.bus.Log.Debug().Err(err).Msg("could not look for damaged stores")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(damageInterval):
		}
	}
}

// announceDamage records the damage if it differs from the damage that was last recorded.
func (s *Service) announceDamage(ctx context.Context) error {
	announced, err := s.lastAnnouncedDamage(ctx)
	if err != nil {
		return err
	}
	damage, err := s.bus.Damage(ctx)
	if err != nil || slices.Equal(damage, announced) {
		return err
	}
	kind := events.TypeStoresDamaged
	if len(damage) == 0 {
		kind = events.TypeStoresMended
	}
	return s.bus.Announce(ctx, kind, "", api.Run{}, uuid.NewString(), events.StoreDamage{Stores: damage})
}

func (s *Service) lastAnnouncedDamage(ctx context.Context) ([]events.DamagedStore, error) {
	place, err := bus.LastPlace(ctx, s.record, []events.Type{events.TypeStoresDamaged, events.TypeStoresMended})
	if err != nil || place == 0 {
		return nil, err
	}
	msg, err := s.record.GetMsg(ctx, place)
	if err != nil {
		return nil, err
	}
	event, err := events.Decode(msg.Data)
	if err != nil {
		return nil, err
	}
	var damage events.StoreDamage
	err = event.DataAs(&damage)
	return damage.Stores, err
}
