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

// OwnService is the service that this process runs as. It tells a stop that one of this process's own commands
// asked for from any other. Such a command usually waits for the process to end, and so cannot be waited for in turn.
//
// It is safe for concurrent use.
type OwnService struct {
	// unit is empty unless systemd runs this process, since no other supervisor tells it its name.
	unit    string
	stopped chan struct{}

	mutex sync.Mutex
	// named is set once a command of the present run has named this service. Its request may arrive after it has ended.
	named bool
	// suspects counts the running commands that control some service, which might be this one.
	suspects int
	// inHand is the service that the latest command controls. At a stop it becomes the alias, as which the catalog knows this one.
	inHand, alias string
	// left are the commands that were left running.
	left []int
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
	asked := s.named || s.suspects > 0
	s.mutex.Unlock()
	return asked || slices.ContainsFunc(processTree(os.Getpid(), nil), s.isControlledBy)
}

// BeginStop has each command that waits for this process to end left running, and count as a success. Call it once at most.
func (s *OwnService) BeginStop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unit == "" {
		s.alias = s.inHand
	}
	close(s.stopped)
}

// WaitsForSystemd reports whether the run is waiting for a call to systemd, which may in turn be waiting for this process to end.
func (s *OwnService) WaitsForSystemd() bool {
	s.mutex.Lock()
	left := slices.Clone(s.left)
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

// note takes account of a command that is about to start. Call the result when it has ended.
func (s *OwnService) note(c Command) (forget func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !c.MustFinish {
		s.inHand = c.Service
	}
	s.named = s.named || s.isNamedBy(c)
	if !s.isSuspect(c) {
		return func() {}
	}
	s.suspects++
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.suspects--
	}
}

// afterExitScript waits for each process in its first argument to end, and then runs its other arguments.
const afterExitScript = `for pid in $1; do while kill -0 "$pid" 2>/dev/null; do sleep 1; done; done; shift; exec "$@"`

// postpone has a command that starts this service again wait until the stop is complete.
// An init script would find the process still running, start nothing, and so leave the node with no agent.
func (s *OwnService) postpone(c Command) Command {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.isAlias(c.Service) || runtime.GOOS == "windows" {
		return c
	}
	pids := []string{strconv.Itoa(os.Getpid())}
	for _, pid := range s.left {
		pids = append(pids, strconv.Itoa(pid))
	}
	c.Args = slices.Concat(Shell(afterExitScript), []string{"sh", strings.Join(pids, " ")}, c.Args)
	return c
}

// isAlias needs no lock, since the alias is fixed before the stop shows.
func (s *OwnService) isAlias(service string) bool {
	return s.isStopping() && service != "" && service == s.alias
}

func (s *OwnService) leave(pid int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.left = append(s.left, pid)
}

// isAwaitedBy reports whether a running command waits for this service to stop. A mere suspect does only if the stop came while it ran.
func (s *OwnService) isAwaitedBy(c Command, pid int, precededStop bool) bool {
	if s.isNamedBy(c) || s.isAlias(c.Service) || precededStop && s.isSuspect(c) {
		return true
	}
	return slices.ContainsFunc(processTree(pid, nil), s.isControlledBy)
}

func (s *OwnService) isNamedBy(c Command) bool {
	return s.isOwnName(strings.ToLower(c.Service)) || s.isControlledBy(append([]string{c.Line}, c.Args...))
}

// isSuspect reports whether a command controls some service, while this one's name is not known. On Windows it always is.
func (s *OwnService) isSuspect(c Command) bool {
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

// wordsOf splits arguments, which may hold shell text, into words in lower case. Of a path it keeps the last part.
func wordsOf(args []string) []string {
	words := strings.FieldsFunc(strings.ToLower(strings.Join(args, " ")), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`;&|()'"`, r)
	})
	for i, word := range words {
		words[i] = path.Base(word)
	}
	return words
}
