package dispatcher

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// paceInterval is how often the compilers are asked for their queue, and wakesPerInterval how many nodes of large
	// jobs may be woken after each answer.
	paceInterval     = 100 * time.Millisecond
	wakesPerInterval = 128
	// longQueue is the number of waiting calls from which no more nodes are woken. It keeps a compiler busy while the
	// next nodes gather their facts.
	longQueue = 128
	// queueTimeout is how long the jobs wait for that answer.
	queueTimeout = time.Second
)

// pacer lets large jobs wake nodes only as fast as the compilers serve them. A node that is woken too early holds its
// facts in the server's memory, and keeps asking whether its call is still there.
type pacer struct {
	caller rpc.Caller
	asked  time.Time
	left   int
}

// allowance returns how many nodes may be woken now.
func (p *pacer) allowance(ctx context.Context) int {
	if time.Since(p.asked) < paceInterval {
		return p.left
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	// The bus picks one compiler at random, as it does for the nodes' calls. If none is running, the job goes on, and
	// its nodes find that out for themselves. One that is slow to answer counts as busy.
	waiting, _ := api.CountWaiting.Call(ctx, p.caller, rpc.Empty{})
	p.asked = time.Now()
	p.left = wakesPerInterval
	if waiting >= longQueue || ctx.Err() != nil {
		p.left = 0
	}
	return p.left
}

func (p *pacer) spend(wakes int) { p.left -= wakes }

// isHoldingBack reports whether a job has just run out of its allowance, and so should be looked at again soon.
func (p *pacer) isHoldingBack() bool { return p.left == 0 && time.Since(p.asked) < advanceInterval }
