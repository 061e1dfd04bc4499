package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// isOverLimit reports whether a stream was refused because nats-server has too little memory or disk for it.
func isOverLimit(err error) bool {
	// These are error codes of JetStream's API.
	const (
		noPeers     = 10005
		noResources = 10023
		noMemory    = 10028
		noStorage   = 10047
	)
	api, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	// A cluster gives one code whether its servers are away or are too small.
	if api.ErrorCode == noPeers {
		return strings.Contains(api.Description, "insufficient")
	}
	return api.ErrorCode == noResources || api.ErrorCode == noMemory || api.ErrorCode == noStorage
}

// explainLimit adds advice to an error for which [isOverLimit] is true.
func explainLimit(err error) error {
	if !isOverLimit(err) {
		return err
	}
	return fmt.Errorf("%w; give nats-server a max_file_store of 128 MiB or more and a max_memory_store of 8 MiB or more, or restart it with that much free", err)
}
