package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/services/console/internal/login"
)

var errNoBus = errors.New("the console has lost its connection to the bus: the server may be stopped or restarting")

// failure is an error with the status that it is answered with.
type failure struct {
	status  int
	Message string `json:"error"`
}

func (f *failure) Error() string { return f.Message }

func failf(status int, format string, args ...any) error {
	return &failure{status: status, Message: fmt.Sprintf(format, args...)}
}

// fail answers a request with an error. It logs only an error that is not the request's fault, and only if the browser still waits.
func (s *site) fail(w http.ResponseWriter, r *http.Request, err error) {
	f := &failure{status: http.StatusServiceUnavailable, Message: explain(err)}
	switch {
	case errors.As(err, &f):
		// The error has its own status, and has replaced f.
	case errors.Is(err, login.ErrDenied):
		f.status = http.StatusUnauthorized
	case rpc.IsRefusal(err):
		f.status = http.StatusBadRequest
	case r.Context().Err() == nil:
		s.Service.Log.Warn().Err(err).Str("route", r.Pattern).Msg("could not answer a browser")
	}
	// This fails only if the result cannot be encoded, and a string always can.
	_ = send(w, f.status, f)
}

// explain words an error for a person, who knows the services but not the names of their calls. It returns "" for nil.
func explain(err error) string {
	if err == nil {
		return ""
	}
	if refusal, ok := errors.AsType[*rpc.Refusal](err); ok {
		return refusal.Reason
	}
	service := "server"
	if call, ok := errors.AsType[*rpc.CallError](err); ok {
		service = cmp.Or(serviceOf(call.Noun), service)
		err = call.Err
	}
	switch {
	case errors.Is(err, nats.ErrDisconnected), errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrConnectionReconnecting):
		return errNoBus.Error()
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, rpc.ErrLost), errors.Is(err, context.DeadlineExceeded):
		return "the " + service + " does not answer: it may be stopped or restarting"
	default:
		return err.Error()
	}
}

// serviceOf names the service that answers a call, or returns "". A call's name is a noun and a verb, and the noun decides.
func serviceOf(noun string) string {
	switch noun {
	case "node", "fleet", "hold", "job", "jobs":
		return "dispatcher"
	case "history", "alert":
		return "reporter"
	case "backup", "backupindex":
		return "bucket"
	case "certificate":
		return "certificate authority"
	default:
		return ""
	}
}
