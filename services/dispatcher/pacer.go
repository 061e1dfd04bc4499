package dispatcher

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// paceInterval is how often the compilers are asked for their queue, and wakesPerInterval how many nodes of large
	// jobs may be woken after each answer.
	paceInterval     = 100 * time.Millisecond
	wakesPerInterval = 128
	// longQueue is the number of waiting calls at or above which no more nodes are woken. It keeps a compiler busy
	// while the next nodes gather their facts.
	longQueue = 128
	// fullQueue is the number of waiting calls at or above which a node is not even given its run when it asks by itself, as every agent
	// does after a heartbeat. It leaves room for the nodes that have been woken already.
	fullQueue = 4 * longQueue
	// queueTimeout is how long the jobs wait for a compiler to report its queue.
	queueTimeout = time.Second
)

// pacer lets large jobs wake nodes only as fast as the compilers serve them. A node that is woken too early holds its
// facts in the server's memory, and keeps asking whether its call is still there.
type pacer struct {
	caller rpc.Caller
	// asked is when the compilers last answered, and left is how many nodes may be woken until they are asked again.
	asked time.Time
	left  int
	// isFull says that the queue was last found full. Any goroutine may read it, and only one uses the other fields.
	isFull atomic.Bool
}

// isPaced reports whether a job is large enough to wait for the compilers. A small one is never stuck behind a large one.
func (r rollout) isPaced() bool { return len(r.States) > maxWoken }

// allowance returns how many nodes may be woken now.
func (p *pacer) allowance(ctx context.Context) int {
	if time.Since(p.asked) < paceInterval {
		return p.left
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	// The bus picks one compiler at random, as it does for the nodes' calls. If none is running, the job goes on, and its nodes find that
	// out for themselves. A compiler that is slow to answer counts as busy.
	waiting, _ := api.CountWaiting.Call(ctx, p.caller, rpc.Empty{})
	p.asked = time.Now()
	p.isFull.Store(waiting >= fullQueue || ctx.Err() != nil)
	p.left = wakesPerInterval
	if waiting >= longQueue || ctx.Err() != nil {
		p.left = 0
	}
	return p.left
}

func (p *pacer) spend(wakes int) { p.left -= wakes }

// isHoldingBack reports whether a job has just run out of its allowance, and so should be looked at again soon.
func (p *pacer) isHoldingBack() bool { return p.left == 0 && time.Since(p.asked) < advanceInterval }
