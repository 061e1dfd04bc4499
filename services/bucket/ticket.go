package bucket

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// ticketKey signs tickets, each of which says that one node may read one content. Unlike a stored list of grants, a
// signature costs a compile no write for each module file.
type ticketKey string

// loadTicketKey returns the key that all instances share. The first instance to start makes it.
func loadTicketKey(ctx context.Context, js jetstream.JetStream) (ticketKey, error) {
	const name = "current"
	keys, err := store.OpenTable[ticketKey](ctx, js, store.TicketKeys)
	if err != nil {
		return "", err
	}
	// Create leaves an existing key as it is, so the key is read back afterwards.
	newKey := ticketKey(rand.Text())
	if err := keys.Disposable().Create(ctx, name, newKey); err != nil {
		return "", err
	}
	key, _, err := keys.Get(ctx, name)
	if err == nil && key == "" {
		err = errors.New("the bucket's ticket key is missing")
	}
	return key, err
}

func (k ticketKey) sign(node, digest string) string {
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(node + " " + digest))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (k ticketKey) isValid(node, digest, ticket string) bool {
	return hmac.Equal([]byte(ticket), []byte(k.sign(node, digest)))
}
