package retry_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

func TestAWriteIsRepeatedWhileItsDuplicateIsBeingStored(t *testing.T) {
	attempts := 0
	err := retry.JetStream(t.Context(), func(context.Context) error {
		attempts++
		if attempts > 1 {
			return nil
		}
		return fmt.Errorf("nats: %w", &jetstream.APIError{ErrorCode: jetstream.ErrorCode(server.JSStreamDuplicateMessageConflict)})
	})
	if err != nil || attempts != 2 {
		t.Errorf("after %d attempts: %v", attempts, err)
	}
}
