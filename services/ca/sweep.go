package ca

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/pki"
)

const (
	sweepInterval = time.Minute
	// sweepPage keeps a server's list of connections within one message.
	sweepPage = 500
	// Nobody knows how many servers will answer. After the first, a silence ends the wait.
	firstAnswer = 5 * time.Second
	nextAnswer  = 200 * time.Millisecond
)

// connections is one server's answer to CONNZ.
type connections struct {
	Server struct {
		ID string `json:"id"`
	} `json:"server"`
	Data struct {
		Connections []connection `json:"connections"`
	} `json:"data"`
}

type connection struct {
	CID  uint64   `json:"cid"`
	User string   `json:"authorized_user"`
	Tags []string `json:"tags"`
}

// keepSweeping closes the connections of revoked certificates. After a revocation it looks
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

// sweep looks at the connections of one user, or of all, on every server.
func (s *Service) sweep(ctx context.Context, user string) error {
	for offset := 0; ; offset += sweepPage {
		full, err := s.sweepFrom(ctx, user, offset)
		if err != nil || !full {
			return err
		}
	}
}

// sweepFrom reports whether any server filled its page.
func (s *Service) sweepFrom(ctx context.Context, user string, offset int) (full bool, err error) {
	answers, err := s.system.SubscribeSync(s.system.NewInbox())
	if err != nil {
		return false, err
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only if the connection is closed
	query := fmt.Appendf(nil, `{"auth":true,"user":%q,"offset":%d,"limit":%d}`, user, offset, sweepPage)
	if err := s.system.PublishRequest("$SYS.REQ.SERVER.PING.CONNZ", answers.Subject, query); err != nil {
		return false, err
	}
	for wait := firstAnswer; ; wait = nextAnswer {
		msg, err := nextWithin(ctx, answers, wait)
		if wait == nextAnswer && errors.Is(err, context.DeadlineExceeded) {
			return full, nil
		}
		if err != nil {
			return false, err
		}
		var list connections
		if err := json.Unmarshal(msg.Data, &list); err != nil {
			return false, err
		}
		full = full || len(list.Data.Connections) == sweepPage
		for _, c := range list.Data.Connections {
			if s.isRevoked(c) {
				s.kick(ctx, list.Server.ID, c)
			}
		}
	}
}

func nextWithin(ctx context.Context, sub *nats.Subscription, wait time.Duration) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return sub.NextMsgWithContext(ctx)
}

func (s *Service) isRevoked(c connection) bool {
	kind, name, _ := strings.Cut(c.User, ".")
	h := s.registry.known(pki.ID{Kind: pki.Kind(kind), Name: name})
	for _, tag := range c.Tags {
		if text, ok := strings.CutPrefix(tag, serialTag); ok {
			serial, ok := new(big.Int).SetString(text, 16)
			return ok && s.authority.Revoked(h, serial)
		}
	}
	return false
}

func (s *Service) kick(ctx context.Context, server string, c connection) {
	ctx, cancel := context.WithTimeout(ctx, firstAnswer)
	defer cancel()
	_, err := s.system.RequestWithContext(ctx, "$SYS.REQ.SERVER."+server+".KICK", fmt.Appendf(nil, `{"cid":%d}`, c.CID))
	s.cfg.Log.Info().Err(err).Str("holder", c.User).Msg("disconnecting a revoked client")
}
