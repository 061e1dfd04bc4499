// Package live follows the progress of runs for the console. A [Board] holds each node's latest run, and browsers are
// sent small snapshots of it. All browsers share one subscription, which is closed when none is watching.
package live

import (
	"context"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

// Feed keeps a board up to date for as long as anyone looks at it. It is safe for concurrent use.
type Feed struct {
	client *events.Client

	mu      sync.Mutex
	viewers int
	board   *Board
	stop    context.CancelFunc
}

// NewFeed returns a feed that has yet to subscribe.
func NewFeed(client *events.Client) *Feed { return &Feed{client: client} }

// Watch returns the board, which includes the runs that are already under way. Call leave once, when done with it.
func (f *Feed) Watch(ctx context.Context) (board *Board, leave func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.viewers == 0 {
		sub, err := f.client.Join(ctx, events.Filter{Types: []events.Type{
			events.TypeRunStarted, events.TypeRunFinished, events.TypeResourceStarted, events.TypeResourceOutput,
			events.TypeResourceUnchanged, events.TypeResourceChanged, events.TypeResourceRefreshed,
			events.TypeResourceFailed, events.TypeResourceSkipped,
		}})
		if err != nil {
			return nil, nil, err
		}
		f.board = &Board{runs: map[string]*Run{}}
		// The subscription must outlast the request of its first viewer.
		ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
		go follow(ctx, sub, f.board)
	}
	f.viewers++
	return f.board, f.leave, nil
}

func (f *Feed) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.viewers--
	if f.viewers == 0 {
		f.stop()
		f.board = nil
	}
}

func follow(ctx context.Context, sub *events.Subscription, board *Board) {
	// An error from Close is ignored, since nobody is watching any more.
	defer func() { _ = sub.Close() }()
	for ctx.Err() == nil {
		e, err := sub.Next(ctx)
		if err != nil {
			return
		}
		board.note(e, time.Now())
	}
}
