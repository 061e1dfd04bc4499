package ca

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	// connectionsPage keeps a server's list of connections within one message.
	connectionsPage = 500
	// It is not known how many servers of a cluster will answer. So after the first answer, the wait ends when no other comes
	// within nextAnswerTimeout.
	firstAnswerTimeout = 5 * time.Second
	nextAnswerTimeout  = 200 * time.Millisecond
)

// The tags that a connection is given when it is admitted. A sweep reads them from the server's list of connections.
const (
	serialTag = "serial:"
	roleTag   = "role:"
	mutedTag  = "muted"
)

// connections is one server's answer to CONNZ, which is NATS's request for the list of its connections.
type connections struct {
	Server struct {
		ID string `json:"id"`
		// Cluster is empty for a server that stands alone.
		Cluster string `json:"cluster"`
	} `json:"server"`
	Data struct {
		Connections []connection `json:"connections"`
	} `json:"data"`
}

type connection struct {
	CID     uint64   `json:"cid"`
	Name    string   `json:"name"`
	User    string   `json:"authorized_user"`
	Account string   `json:"account"`
	Tags    []string `json:"tags"`
	// server is the ID of the server that has the connection.
	server string
}

// holder returns whose certificate the connection has. The user's name has the form KIND.NAME.
func (c connection) holder() pki.ID {
	kind, name, _ := strings.Cut(c.User, ".")
	return pki.ID{Kind: pki.Kind(kind), Name: name}
}

// tag returns the rest of the connection's tag that starts with a prefix.
func (c connection) tag(prefix string) string {
	for _, tag := range c.Tags {
		if text, ok := strings.CutPrefix(tag, prefix); ok {
			return text
		}
	}
	return ""
}

// eachConnection visits the connections of one user, or of all, on every server.
func (s *Service) eachConnection(ctx context.Context, user string, visit func(connection)) error {
	for offset := 0; ; offset += connectionsPage {
		full, err := s.visitPage(ctx, user, offset, visit)
		if err != nil || !full {
			return err
		}
	}
}

// visitPage visits one page of each server's connections. It reports whether any page was full, so that more may follow.
func (s *Service) visitPage(ctx context.Context, user string, offset int, visit func(connection)) (full bool, err error) {
	answers, err := s.system.SubscribeSync(s.system.NewInbox())
	if err != nil {
		return false, err
	}
	// Unsubscribing fails only if the connection is closed.
	defer func() { _ = answers.Unsubscribe() }()
	query := fmt.Appendf(nil, `{"auth":true,"user":%q,"offset":%d,"limit":%d}`, user, offset, connectionsPage)
	if err := s.system.PublishRequest("$SYS.REQ.SERVER.PING.CONNZ", answers.Subject, query); err != nil {
		return false, err
	}
	var servers int32
	for wait := firstAnswerTimeout; ; wait = nextAnswerTimeout {
		msg, err := nextWithin(ctx, answers, wait)
		// After the first answer, a timeout means that every server has answered.
		if wait == nextAnswerTimeout && errors.Is(err, context.DeadlineExceeded) {
			s.sweptServers.Store(servers)
			return full, nil
		}
		if err != nil {
			return false, err
		}
		var list connections
		if err := json.Unmarshal(msg.Data, &list); err != nil {
			return false, err
		}
		servers++
		full = full || len(list.Data.Connections) == connectionsPage
		for _, c := range list.Data.Connections {
			c.server = list.Server.ID
			visit(c)
		}
		// Without a cluster, no other answer can come. A sweep of all users still waits, to spread out the work of its many pages.
		if list.Server.Cluster == "" && user != "" {
			return full, nil
		}
	}
}

func nextWithin(ctx context.Context, sub *nats.Subscription, wait time.Duration) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return sub.NextMsgWithContext(ctx)
}

// kick makes a server close one of its connections.
func (s *Service) kick(ctx context.Context, c connection, reason string) {
	ctx, cancel := context.WithTimeout(ctx, firstAnswerTimeout)
	defer cancel()
	_, err := s.system.RequestWithContext(ctx, "$SYS.REQ.SERVER."+c.server+".KICK", fmt.Appendf(nil, `{"cid":%d}`, c.CID))
	s.cfg.Log.Info().Err(err).Str("holder", c.User).Msg("disconnecting " + reason)
}
