package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/sys/diskspace"
)

const (
	// firstAnswerTime is how long the servers of a bus have for a question.
	firstAnswerTime = 5 * time.Second
	// nextAnswerTime is how long to wait for a further answer. The number of servers is not known, so only this time-out ends the
	// wait.
	nextAnswerTime = 250 * time.Millisecond
)

// askServers puts a question to every server of a bus, and returns the answers by the servers' names.
func askServers[Answer any](ctx context.Context, system *nats.Conn, question, options string) (map[string]Answer, error) {
	replies, err := system.SubscribeSync(system.NewInbox())
	if err != nil {
		return nil, err
	}
	// This fails only if the connection is closed.
	defer func() { _ = replies.Unsubscribe() }()
	if err := system.PublishRequest("$SYS.REQ.SERVER.PING."+question, replies.Subject, []byte(options)); err != nil {
		return nil, err
	}
	answers := map[string]Answer{}
	for wait := firstAnswerTime; ; wait = nextAnswerTime {
		attempt, cancel := context.WithTimeout(ctx, wait)
		msg, err := replies.NextMsgWithContext(attempt)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && len(answers) > 0 {
			return answers, nil
		}
		if err != nil {
			return nil, fmt.Errorf("asking the servers of the bus for %s: %w", question, err)
		}
		var reply struct {
			Server struct{ Name, Cluster string }
			Data   Answer
		}
		if err := json.Unmarshal(msg.Data, &reply); err != nil {
			return nil, err
		}
		// A server outside a cluster needs no name, and then takes a new one at each start.
		if reply.Server.Cluster == "" {
			return map[string]Answer{"of the bus": reply.Data}, nil
		}
		answers[reply.Server.Name] = reply.Data
	}
}

// findWriteProblems returns why each server that answers cannot write, or "" for one that can.
func findWriteProblems(ctx context.Context, system *nats.Conn) (map[string]string, error) {
	healths, err := askServers[natsserver.HealthStatus](ctx, system, "HEALTHZ", `{"details":true}`)
	if err != nil {
		return nil, err
	}
	usages, err := askServers[natsserver.JSInfo](ctx, system, "JSZ", "")
	if err != nil {
		return nil, err
	}
	problems := map[string]string{}
	for name, health := range healths {
		problems[name] = embedded.WriteProblem(&health)
		if usage := usages[name]; problems[name] == "" && int64(usage.Store) > usage.Config.MaxStore {
			problems[name] = "its stores have reached its max_file_store of " + diskspace.Format(usage.Config.MaxStore)
		}
	}
	return problems, nil
}

// measureRoom returns how many more bytes the bus can store, or zero if this server cannot tell.
func (s *Server) measureRoom(ctx context.Context) (int64, error) {
	if s.own != nil {
		space, err := diskspace.Measure(s.cfg.storeDir())
		return space.Free, err
	}
	if s.authority == nil {
		return 0, nil
	}
	system, err := s.Connect(ctx, api.RoleSystem, storageWatchName)
	if err != nil {
		return 0, err
	}
	defer system.Close()
	usages, err := askServers[natsserver.JSInfo](ctx, system, "JSZ", "")
	// A ca of an earlier release does not allow the question.
	if err != nil {
		s.cfg.Log.Warn().Err(err).Msg("cannot tell how much room the bus has")
		return 0, ctx.Err()
	}
	// Every server holds all of the stores, so the server with the least free space sets the limit.
	var least int64
	for _, usage := range usages {
		room := usage.Config.MaxStore - int64(usage.Store)
		if room > 0 && (least == 0 || room < least) {
			least = room
		}
	}
	return least, nil
}
