package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/sys/diskspace"
)

const (
	// storageWatchName is the name of the storage watch in the log and in /healthz, beside the services' names.
	storageWatchName = "storage"
	// storageInterval is how often the bus is asked whether it can write.
	storageInterval = 2 * time.Second
	// announceTime is how long to wait for a bus that may not be able to store an alert.
	announceTime = 3 * time.Second
	// lowDisk is the free space below which an alert is raised, unless that is more than a tenth of the disk.
	lowDisk = 1 << 30
)

// storageWatch reports a bus that cannot write: in the log, in /healthz, and by an alert once the alert can be stored.
type storageWatch struct {
	bus *bus.Service
	// own is the server's own bus, on the disk of storeDir. Without one, system reaches the servers of the other bus.
	own      *embedded.Server
	storeDir string
	system   *nats.Conn

	unwritable, diskLow *bus.StorageAlert

	// unannounced is the latest problem until its alert has been stored, even if the problem is over by then.
	unannounced string
	// ownFailures counts the failures of the own bus that have been seen.
	ownFailures int
	wasDiskLow  bool

	mu sync.Mutex
	// problems holds, for each server of the other bus, the reason why it could not write when it last answered, or "" if it could.
	problems map[string]string
}

func (s *Server) watchStorage(ctx context.Context, conn *nats.Conn) (_ *storageWatch, err error) {
	w := &storageWatch{own: s.own, storeDir: s.cfg.storeDir(), problems: map[string]string{}}
	if w.bus, err = bus.NewService(ctx, conn, storageWatchName, s.log(storageWatchName)); err != nil {
		return nil, err
	}
	if w.unwritable, err = w.bus.OpenStorageAlert(ctx, events.RuleStoreUnwritable, "the bus can write again"); err != nil {
		return nil, err
	}
	if w.diskLow, err = w.bus.OpenStorageAlert(ctx, events.RuleDiskLow, "the disk has room again"); err != nil {
		return nil, err
	}
	if w.own == nil {
		if w.system, err = s.Connect(ctx, api.RoleSystem, storageWatchName); err != nil {
			return nil, err
		}
	}
	if err := w.bus.Ready(); err != nil {
		w.Stop()
		return nil, err
	}
	w.bus.Go(w.keepChecking)
	return w, nil
}

// Stop ends the watch.
func (w *storageWatch) Stop() {
	w.bus.Stop()
	w.system.Close()
}

// Metrics returns the metrics that are common to all services.
func (w *storageWatch) Metrics() prometheus.Gatherer { return w.bus.Metrics() }

// Healthy returns an error while any store refuses writes. A cluster accepts writes as long as most of its servers do.
func (w *storageWatch) Healthy(context.Context) error {
	if w.own != nil {
		if failure := w.own.LastWriteFailure(); failure.Number > 0 && !failure.Mended {
			return errors.New(describeOwnFailure(failure))
		}
		return nil
	}
	if failing, servers := w.listProblems(); 2*len(failing) > servers {
		return errors.New(describeProblems(failing))
	}
	return nil
}

func (w *storageWatch) keepChecking(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(storageInterval):
		}
		var problem, diskProblem string
		if w.own != nil {
			problem = w.checkOwnBus()
			diskProblem = w.checkDisk()
		} else {
			problem = w.checkOtherBus(ctx)
		}
		if err := w.announce(ctx, problem, diskProblem); err != nil {
			w.bus.Log.Debug().Err(err).Msg("cannot store an alert yet")
		}
	}
}

// announce stores the alerts for the present problems. It also raises one for a problem that is over, since that problem may
// have kept its own alert from being stored.
func (w *storageWatch) announce(ctx context.Context, problem, diskProblem string) error {
	ctx, cancel := context.WithTimeout(ctx, announceTime)
	defer cancel()
	if problem != "" {
		w.unannounced = problem
	}
	if w.unannounced != "" {
		if err := w.unwritable.Set(ctx, w.unannounced); err != nil {
			return err
		}
		w.unannounced = ""
	}
	if err := w.unwritable.Set(ctx, problem); err != nil {
		return err
	}
	// Only the server that has the disk can say that it has room again.
	if w.own == nil {
		return nil
	}
	return w.diskLow.Set(ctx, diskProblem)
}

// checkOwnBus returns why the bus cannot write, or "". The bus logs the problem itself.
func (w *storageWatch) checkOwnBus() string {
	failure := w.own.LastWriteFailure()
	if failure.Number > w.ownFailures {
		w.ownFailures = failure.Number
		w.unannounced = describeOwnFailure(failure)
	}
	if failure.Number == 0 || failure.Mended {
		return ""
	}
	return describeOwnFailure(failure)
}

func describeOwnFailure(failure embedded.WriteFailure) string {
	return "the bus cannot write, and restarts once its disk has room: " + failure.Reason
}

// checkDisk returns a warning if the disk is nearly full, and otherwise "".
func (w *storageWatch) checkDisk() string {
	space, err := diskspace.Measure(w.storeDir)
	if err != nil {
		return err.Error()
	}
	least := min(lowDisk, space.Total/10)
	// Without this margin, a disk that stays near the limit would raise one alert after another.
	if w.wasDiskLow && space.Free >= least+least/4 {
		w.wasDiskLow = false
	}
	problem := fmt.Sprintf("the disk of %s has come below %s of free space, and nothing is stored once it is full", w.storeDir, diskspace.Format(least))
	if !w.wasDiskLow && space.Free < least {
		w.wasDiskLow = true
		w.bus.Log.Warn().Msg(problem)
	}
	if !w.wasDiskLow {
		return ""
	}
	return problem
}

// checkOtherBus returns which servers cannot write, or "". A server that does not answer stays as it was last seen.
func (w *storageWatch) checkOtherBus(ctx context.Context) string {
	found, err := findWriteProblems(ctx, w.system)
	if err != nil {
		w.bus.Log.Debug().Err(err).Msg("cannot tell whether the bus can write")
	}
	before, _ := w.listProblems()
	w.mu.Lock()
	maps.Copy(w.problems, found)
	w.mu.Unlock()
	failing, _ := w.listProblems()
	if len(failing) == 0 {
		return ""
	}
	problem := describeProblems(failing)
	if !slices.Equal(before, failing) {
		w.bus.Log.Error().Msg(problem)
	}
	return problem
}

func (w *storageWatch) listProblems() (failing []string, servers int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.problems)) {
		if problem := w.problems[name]; problem != "" {
			failing = append(failing, fmt.Sprintf("the NATS server %s cannot write: %s", name, problem))
		}
	}
	return failing, len(w.problems)
}

func describeProblems(failing []string) string {
	return strings.Join(failing, "; ") + ". Make room on its disk. A stock nats-server must then be restarted"
}
