package command

import (
	"context"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// OwnService is the system service that this process runs as. A catalog may stop or restart that service. The
// command that does so usually waits for this process to end, so waiting for the command would be a deadlock.
// OwnService recognises such commands, and lets the run go on without them.
//
// It is safe for concurrent use.
type OwnService struct {
	// unit is the name of the systemd unit. It is empty under other supervisors, which do not tell a process its service's name.
	unit    string
	stopped chan struct{}

	mutex sync.Mutex
	// named is set once a command of the current run has named this service. The stop
	// that it asks for may arrive after the command has ended.
	named bool
	// unidentified counts the running commands that control some service, which might be this one.
	unidentified int
	// lastService is the service that the latest command controls. If a stop arrives and unit is empty,
	// it becomes alias: the name under which the catalog knows this service.
	lastService, alias string
	// abandoned are the process IDs of the commands that were left running.
	abandoned []int
}

// NewOwnService takes the name of this process's systemd unit, or "" if it has none.
func NewOwnService(unit string) *OwnService {
	return &OwnService{unit: unit, stopped: make(chan struct{})}
}

type ownServiceKey struct{}

// BeginRun returns the context for the commands of a new run.
func (s *OwnService) BeginRun(ctx context.Context) context.Context {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.named = false
	return context.WithValue(ctx, ownServiceKey{}, s)
}

// ownServiceIn returns nil outside a daemon's run.
func ownServiceIn(ctx context.Context) *OwnService {
	s, _ := ctx.Value(ownServiceKey{}).(*OwnService)
	return s
}

// RunAskedToStop reports whether the present run may have caused a stop that has just arrived.
func (s *OwnService) RunAskedToStop() bool {
	s.mutex.Lock()
	asked := s.named || s.unidentified > 0
	s.mutex.Unlock()
	return asked || slices.ContainsFunc(processTree(os.Getpid(), nil), s.isControlledBy)
}

// BeginStop says that this process has been asked to stop. From then on, a command that waits for this
// process to end is left running, and counts as a success. Call it once at most.
func (s *OwnService) BeginStop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unit == "" {
		s.alias = s.lastService
	}
	close(s.stopped)
}

// WaitsForSystemd reports whether the run is waiting for a call to systemd, which may in turn be waiting for this process to end.
func (s *OwnService) WaitsForSystemd() bool {
	s.mutex.Lock()
	left := slices.Clone(s.abandoned)
	s.mutex.Unlock()
	return anyRuns(processTree(os.Getpid(), left), []string{"systemctl"})
}

// stopping returns a channel that BeginStop closes. Like isStopping, it takes a nil receiver.
func (s *OwnService) stopping() <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.stopped
}

func (s *OwnService) isStopping() bool {
	select {
	case <-s.stopping():
		return true
	default:
		return false
	}
}

// track records a command that is about to start. Call forget when it has ended.
func (s *OwnService) track(c Command) (forget func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !c.MustFinish {
		s.lastService = c.Service
	}
	s.named = s.named || s.isNamedBy(c)
	if !s.mayBeControlledBy(c) {
		return func() {}
	}
	s.unidentified++
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.unidentified--
	}
}

// afterExitScript waits for each process in its first argument to end, and then runs its other arguments.
const afterExitScript = `for pid in $1; do while kill -0 "$pid" 2>/dev/null; do sleep 1; done; done; shift; exec "$@"`

// postpone wraps a command that starts this service again, so that it waits until the stop is complete. Otherwise an init
// script would find the process still running, start nothing, and leave the node with no agent.
func (s *OwnService) postpone(c Command) Command {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.isAlias(c.Service) || runtime.GOOS == "windows" {
		return c
	}
	pids := []string{strconv.Itoa(os.Getpid())}
	for _, pid := range s.abandoned {
		pids = append(pids, strconv.Itoa(pid))
	}
	c.Args = slices.Concat(Shell(afterExitScript), []string{"sh", strings.Join(pids, " ")}, c.Args)
	return c
}

// isAlias reports whether a service is this one under the catalog's name for it. It needs no
// lock, because alias is set before the channel stopped is closed.
func (s *OwnService) isAlias(service string) bool {
	return s.isStopping() && service != "" && service == s.alias
}

func (s *OwnService) abandon(pid int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.abandoned = append(s.abandoned, pid)
}

// isAwaitedBy reports whether a running command waits for this service to stop. A command that only
// might control this service counts if it started before the stop arrived.
func (s *OwnService) isAwaitedBy(c Command, pid int, startedBeforeStop bool) bool {
	if s.isNamedBy(c) || s.isAlias(c.Service) || startedBeforeStop && s.mayBeControlledBy(c) {
		return true
	}
	return slices.ContainsFunc(processTree(pid, nil), s.isControlledBy)
}

func (s *OwnService) isNamedBy(c Command) bool {
	return s.isOwnName(strings.ToLower(c.Service)) || s.isControlledBy(append([]string{c.Line}, c.Args...))
}

// mayBeControlledBy reports whether a command controls some service that might be this one,
// because this one's name is not known. On Windows the name is always known.
func (s *OwnService) mayBeControlledBy(c Command) bool {
	if s.unit != "" || runtime.GOOS == "windows" {
		return false
	}
	words := wordsOf(c.Args)
	return c.Service != "" || slices.Contains(words, "restart") || slices.Contains(words, "stop")
}

// isControlledBy reports whether arguments name both this service and something to do to it.
func (s *OwnService) isControlledBy(args []string) bool {
	words := wordsOf(args)
	return slices.ContainsFunc(words, s.isOwnName) && slices.ContainsFunc(words, isControlVerb)
}

func (s *OwnService) isOwnName(word string) bool {
	name := strings.TrimSuffix(word, ".service")
	unit := strings.TrimSuffix(strings.ToLower(s.unit), ".service")
	return name != "" && slices.Contains([]string{unit, "bunraku", "bunraku-agent", "bunraku*", "bunraku-*"}, name)
}

func isControlVerb(word string) bool {
	// The suffix also covers restart, try-restart, condrestart and reload-or-restart.
	return strings.HasSuffix(word, "start") || slices.Contains([]string{"stop", "force-reload", "--now", "kill", "pkill", "killall"}, word)
}

// wordsOf splits arguments, which may hold shell text, into words in lower case. It keeps only the last part of a path.
func wordsOf(args []string) []string {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;&|()'"`, r) }
	text := strings.ToLower(strings.Join(args, " "))
	words := strings.FieldsFunc(text, isSeparator)
	for i, word := range words {
		words[i] = path.Base(word)
	}
	return words
}
