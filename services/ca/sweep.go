package ca

import (
	"context"
	"errors"
	"math/big"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
)

const sweepInterval = time.Minute

// keepSweeping closes the connections that would not be admitted now. After a revocation it looks
// again at growing intervals: a client may have been in the middle of connecting, or on a
// server that was cut off.
func (s *Service) keepSweeping(ctx context.Context) {
	for wait := time.Second; ; wait = min(2*wait, sweepInterval) {
		if err := s.sweep(ctx, ""); err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn().Err(err).Msg("could not look for revoked clients; will try again")
		}
		select {
		case <-ctx.Done():
			return
		case <-s.registry.revoked:
			wait = time.Second / 2
		case <-time.After(wait):
		}
	}
}

// sweep closes the connections that would not be admitted now: the connections of one user, or of all users if user is empty. It also
// renews the leases of the operators that it finds.
func (s *Service) sweep(ctx context.Context, user string) error {
	var operators []connection
	err := s.eachConnection(ctx, user, func(c connection) {
		switch {
		case s.isRevoked(c):
			s.kick(ctx, c, "a revoked client")
		case s.mutedNodes.isMuted(c.holder()) && !slices.Contains(c.Tags, mutedTag):
			s.kick(ctx, c, "a node that floods progress")
		case api.Role(c.tag(roleTag)).IsOperator():
			operators = append(operators, c)
		}
	})
	if err != nil {
		return err
	}
	// The leases are renewed last, so that a store that is slow or away holds up no revocation.
	for _, c := range operators {
		o := operator{ID: c.holder(), Role: api.Role(c.tag(roleTag))}
		if c.Account == api.SharedAdminAccount {
			s.endSharing(ctx, c, o)
			continue
		}
		err := s.leases.renew(ctx, c.Account, o)
		if errors.Is(err, errLentToAnother) {
			s.kick(ctx, c, "an operator whose account is now another's")
		} else if err != nil {
			s.cfg.Log.Warn().Err(err).Msg("could not renew the leases of operators' accounts; will try again")
			break
		}
	}
	return nil
}

// endSharing disconnects an admin who is in the shared account, if an account of its own can now be lent. The admin reconnects.
func (s *Service) endSharing(ctx context.Context, c connection, admin operator) {
	if account, err := s.leases.takeOrShare(ctx, admin); err == nil && account != api.SharedAdminAccount {
		s.kick(ctx, c, "an admin who can now have an account of its own")
	}
}

func (s *Service) isRevoked(c connection) bool {
	serial, ok := new(big.Int).SetString(c.tag(serialTag), 16)
	return ok && s.authority.Revoked(s.registry.known(c.holder()), serial)
}
