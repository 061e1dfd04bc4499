package nodeidentity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

// IsRevoked asks the ca whether the node's certificate is revoked. It connects as a client that
// enrols does, with no certificate, and believes only a server of the node's own authority.
func (id *Identity) IsRevoked(ctx context.Context) (bool, error) {
	identity := id.current.Load()
	config := identity.TLSConfig()
	config.Certificates = nil
	name := rand.Text()
	options := append(credentials.Secure(config), nats.Token(name), nats.NoReconnect())
	conn, err := bus.ConnectContext(ctx, strings.Join(identity.Servers(), ","), name, zerolog.Nop(), options...)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	reply, err := askCA(ctx, conn, name, api.EnrolRequest{Held: identity.Certificate().Raw})
	if err != nil {
		return false, err
	}
	if reason := cmp.Or(reply.Refused, reply.Later); reason != "" {
		return false, errors.New(reason)
	}
	return reply.Revoked, nil
}
