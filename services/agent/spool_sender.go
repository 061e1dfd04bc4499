package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

const (
	maxSpoolItems = 4096
	maxSpoolBytes = 128 << 20
	// maxReport is the size to which a report is cut before it is spooled.
	maxReport = 32 << 20
	// smallReport is the size to which a report is cut if the server will not take it whole. It fits in one message.
	smallReport = 200 << 10
	// largeAttempts is how many times a large report may fail, while a reporter is answering, before it is cut down.
	largeAttempts = 10
	// flushTimeout is how long the end of a run waits for delivery.
	flushTimeout = time.Minute
)

// spoolSender delivers the items in the spool, in order.
type spoolSender struct {
	node      *node
	spool     spool.Spool
	unspooled memoryQueue
	posted    signal
	// posting is held while an item is added, since the watcher of edits may post while a run does.
	posting sync.Mutex
	// flushes takes requests to deliver now. Each is a channel that is told whether everything was delivered.
	flushes chan chan bool
	// failures counts the failed attempts at each item that is still there.
	failures map[spool.Item]int
}

func newSpoolSender(n *node) *spoolSender {
	return &spoolSender{
		node:     n,
		posted:   newSignal(),
		flushes:  make(chan chan bool),
		failures: map[spool.Item]int{},
		spool:    spool.Spool{Dir: n.home.path("spool"), MaxItems: maxSpoolItems, MaxBytes: maxSpoolBytes},
	}
}

// post adds an item to the spool, or keeps it in memory if the disk cannot be written.
func (c *spoolSender) post(kind spool.Kind, content any) {
	defer c.posted.raise()
	c.posting.Lock()
	defer c.posting.Unlock()
	// The items in memory are older, and so must be spooled first.
	err := c.spoolFromMemory()
	if err == nil {
		err = c.add(kind, content)
	}
	if err != nil {
		c.node.cfg.Log.Warn().Err(err).Str("kind", string(kind)).Msg("cannot spool; keeping it in memory")
		dropped := c.unspooled.add(kind, content)
		c.logDropped(dropped)
	}
}

// spoolFromMemory moves the items that are in memory to the disk, as far as there is room.
func (c *spoolSender) spoolFromMemory() error {
	for _, item := range c.unspooled.list() {
		if err := c.add(item.kind, item.content); err != nil {
			return err
		}
		c.unspooled.remove(item)
	}
	return nil
}

func (c *spoolSender) add(kind spool.Kind, content any) error {
	dropped, err := c.spool.Add(kind, content)
	c.logDropped(dropped)
	return err
}

func (c *spoolSender) logDropped(dropped spool.Dropped) {
	if len(dropped) > 0 {
		c.node.cfg.Log.Warn().Msgf("the spool is full: dropped %v", dropped)
	}
}

// close saves the items that are still in memory, if it can. The spool sender must have stopped serving.
func (c *spoolSender) close() {
	if len(c.unspooled.list()) == 0 {
		return
	}
	unlock, err := filelock.Try(c.node.home.path("run.lock"))
	if unlock != nil {
		defer unlock()
		err = c.spoolFromMemory()
	}
	for _, item := range c.unspooled.list() {
		c.node.cfg.Log.Error().Err(err).Str("kind", string(item.kind)).Msg("lost what could neither be spooled nor delivered")
	}
}

// flush waits for one round of delivery, and reports whether it emptied the spool.
func (c *spoolSender) flush(ctx context.Context) bool {
	ctx, cancel := withGrace(ctx, flushTimeout)
	defer cancel()
	done := make(chan bool, 1)
	// The first turn of the loop sends the request. With requests set to nil, the second only waits for the answer.
	for requests := c.flushes; ; requests = nil {
		select {
		case requests <- done:
		case emptied := <-done:
			return emptied
		case <-ctx.Done():
			return false
		}
	}
}

// withGrace returns a context that ends after a time-out, or a few seconds after its parent. That gives an interrupted run time
// to deliver its report.
func withGrace(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), timeout)
	stop := context.AfterFunc(parent, func() { time.AfterFunc(stopGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// serve does a round of delivery whenever an item is posted, a flush is asked for or the connection is back, until ctx ends.
func (c *spoolSender) serve(ctx context.Context) {
	conn := c.node.cfg.Conn
	connected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(connected)
	var flush chan bool
	for failures := 0; ctx.Err() == nil; {
		// The spool is polled too, since a single run beside the daemon may add items without waking this loop.
		wait := pollInterval
		err := c.round(ctx)
		if flush != nil {
			flush <- err == nil
		}
		flush = nil
		if err == nil {
			failures = 0
		} else if conn.IsConnected() && ctx.Err() == nil {
			failures++
			if failures == 1 {
				c.node.cfg.Log.Warn().Err(err).Msg("cannot deliver all that is spooled; it is kept for later")
			}
			wait = retry.Delay(failures)
		}
		select {
		case <-ctx.Done():
		case flush = <-c.flushes:
		case <-c.posted:
		case <-connected:
		case <-time.After(wait):
		}
	}
}

// round tries to deliver each item once. After a failure it skips the later items for the same service, to keep their order.
func (c *spoolSender) round(ctx context.Context) error {
	if !c.node.cfg.Conn.IsConnected() {
		return nats.ErrDisconnected
	}
	var bucketErr, reporterErr error
	try := func(kind spool.Kind, deliver func() error) {
		failure := &reporterErr
		if kind == spool.Backups {
			failure = &bucketErr
		}
		if *failure == nil {
			*failure = deliver()
		}
	}
	// The items in memory are listed before those on disk, so that one that moves to the disk meanwhile is not overtaken by a later
	// one.
	inMemory := c.unspooled.list()
	var items []spool.Item
	unlock, err := waitForLock(ctx, c.node.home.path("spool.lock"), func() {})
	if err == nil {
		defer unlock()
		items, err = c.spool.List()
	}
	for _, item := range items {
		try(item.Kind, func() error { return c.deliver(ctx, item) })
	}
	for _, item := range inMemory {
		try(item.kind, func() error { return c.deliverFromMemory(ctx, item) })
	}
	return errors.Join(err, reporterErr, bucketErr)
}

func (c *spoolSender) deliverFromMemory(ctx context.Context, item *unspooledItem) error {
	err := c.sendOrCutDown(ctx, item.content, int64(item.size), &item.failures)
	if rpc.IsRefusal(err) {
		c.node.cfg.Log.Error().Err(err).Str("kind", string(item.kind)).Msg("lost what could neither be spooled nor delivered")
	} else if err != nil {
		return err
	}
	c.unspooled.remove(item)
	return nil
}

// deliver sends an item, or sets it aside if it can never be sent. After an error the item is still in the spool.
func (c *spoolSender) deliver(ctx context.Context, item spool.Item) error {
	content, err := c.read(item)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// The spool was full, and has dropped the item since it was listed.
		return nil
	case stored.IsShortage(err):
		return err
	case err != nil:
		return c.setAside(item, err)
	}
	failures := c.failures[item]
	err = c.sendOrCutDown(ctx, content, item.Size, &failures)
	if failures > 0 {
		c.failures[item] = failures
	}
	switch {
	case err == nil:
		delete(c.failures, item)
		return c.spool.Remove(item)
	case rpc.IsRefusal(err):
		return c.setAside(item, err)
	}
	return err
}

// sendOrCutDown sends an item. If it is a large report that the server will clearly not take, it sends a shortened report in
// its place.
func (c *spoolSender) sendOrCutDown(ctx context.Context, content any, size int64, failures *int) error {
	err := c.send(ctx, content)
	report, isReport := content.(events.Report)
	if !isReport || size <= smallReport {
		return err
	}
	if shouldGiveUp(err, failures) {
		c.node.cfg.Log.Warn().Err(err).Str("run", report.RunID).Msg("the server will not take a large report; sending it cut down")
		return c.send(ctx, runevents.Shrink(report, smallReport))
	}
	return err
}

// shouldGiveUp counts a failure, and reports whether the failures so far show that the item will never be accepted as it is.
func shouldGiveUp(err error, failures *int) bool {
	if err == nil || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrDisconnected) {
		return false
	}
	*failures++
	return rpc.IsRefusal(err) || *failures >= largeAttempts
}

func (c *spoolSender) setAside(item spool.Item, reason error) error {
	delete(c.failures, item)
	path, err := c.spool.SetAside(item)
	if err == nil {
		c.node.cfg.Log.Error().Err(reason).Str("file", path).Msg("set aside what cannot be delivered")
	}
	return err
}

func (c *spoolSender) read(item spool.Item) (any, error) {
	switch item.Kind {
	case spool.Events:
		return readAs[[]events.Event](c.spool, item)
	case spool.Backups:
		return readAs[[]pendingBackup](c.spool, item)
	case spool.Report:
		return readAs[events.Report](c.spool, item)
	}
	return nil, fmt.Errorf("this release knows no item of the kind %q", item.Kind)
}

func readAs[T any](s spool.Spool, item spool.Item) (any, error) {
	var content T
	err := s.Read(item, &content)
	return content, err
}

func (c *spoolSender) send(ctx context.Context, content any) (err error) {
	switch content := content.(type) {
	case []events.Event:
		_, err = api.IngestEvents.Call(ctx, c.node.caller, content)
	case []pendingBackup:
		err = c.node.forwardAll(ctx, content)
	case events.Report:
		err = c.sendReport(ctx, content)
	}
	return err
}

// sendReport sends a report without its list of resources, and then whole if the server turns out to need the list.
func (c *spoolSender) sendReport(ctx context.Context, report events.Report) error {
	if short, list := runevents.Shorten(report); list != nil {
		reply, err := api.IngestShortReport.Call(ctx, c.node.caller, short)
		// Agents may be upgraded before their server, whose reporter then does not answer this call.
		needsWhole := reply.NeedsWhole || errors.Is(err, nats.ErrNoResponders)
		if !needsWhole {
			return err
		}
	}
	_, err := api.IngestReport.Call(ctx, c.node.caller, report)
	return err
}
