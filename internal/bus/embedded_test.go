package bus_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestTheEmbeddedServerWantsItsToken(t *testing.T) {
	server, err := embedded.Start(embedded.Config{StoreDir: t.TempDir(), Log: zerolog.Nop()})
	bustest.Check(t, err)
	defer server.Stop()
	if _, err := nats.Connect(fmt.Sprintf("nats://127.0.0.1:%d", server.Port())); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without the token: %v", err)
	}
	if _, err := embedded.Start(embedded.Config{StoreDir: t.TempDir(), Port: server.Port(), Log: zerolog.Nop()}); err == nil {
		t.Error("a second server started on the same port")
	}
}
