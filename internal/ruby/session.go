package ruby

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/system"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Options describe a session.
type Options struct {
	Context context.Context
	// Spend is told of the interpreter's steps. Its error ends the call.
	Spend func(steps int) error
	// Changes records the values that Ruby code changes in place.
	Changes *valuetree.Changes
	// Kind names the Ruby class of a value that stays with the host; see Bunraku::Handle.
	Kind func(v value.Value) string
	// Debug says that somebody reads messages at that level. Otherwise they are not sent.
	Debug bool
	// Timed turns on measuring each plugin's time, for [Session.Usage].
	Timed bool
	// Together is for plugins that share methods and variables. Once one has gone to the worker, all follow it.
	Together bool
}

// Session is one compile's use of Ruby. No state of Ruby code outlasts it in the interpreter. One goroutine uses it.
type Session struct {
	runtime *Runtime
	options Options
	local   *interpreter
	remote  *remote

	plugins map[string]*plugin
	// used lists the plugins in the order of their first calls.
	used []*plugin
	// shared holds the finished calls that a worker repeats before any other.
	shared []*attempt
	// sharing lists the plugins that have touched state which others can reach, and are still in the interpreter.
	sharing []*plugin
	// finishedCalls counts the calls that went into a history.
	finishedCalls int
	// moved is the first plugin that went to the worker, if [Options.Together] makes the other plugins follow it.
	moved *plugin
	// nested is the time of the calls that were made within the running one.
	nested time.Duration

	// binary holds the strings that Ruby gave with no encoding.
	binary map[valuetree.Identity]bool
	// hasRubyValues is set once Ruby has given a symbol or an object.
	hasRubyValues bool
	// warned holds the kind and the key of each warning that is given only once.
	warned map[[2]string]bool
}

// plugin holds a session's state for one plugin file.
type plugin struct {
	usage Usage
	// history holds its calls in the interpreter, which a worker repeats to reach the same state.
	history  []*attempt
	inWorker bool
	// shares is set once the plugin has touched state that other plugins can reach.
	shares bool
}

// NewSession returns a session, and starts nothing.
func (r *Runtime) NewSession(options Options) *Session {
	if options.Changes == nil {
		options.Changes = &valuetree.Changes{}
	}
	return &Session{runtime: r, options: options, plugins: map[string]*plugin{}}
}

// Close returns the session's worker, if it has one, to the idle pool, and closes the files that Ruby code has left
// open.
func (s *Session) Close() {
	s.releaseWorker()
	if s.local != nil {
		system.Release(s.local.Machine)
	}
}

// CheckLateChanges fails if a plugin in the worker has kept a value, and changed it in a later call. The worker
// watches a value only during the call that was given it, so the compile has gone on with the old contents.
func (s *Session) CheckLateChanges() error {
	if s.remote == nil || s.remote.worker.Broken() {
		return nil
	}
	changed, err := s.remote.worker.Call(s.options.Context, nil, "late_change?")
	if err != nil || changed != value.Boolean(true) {
		return err
	}
	var suspects []string
	for _, p := range s.used {
		if p.inWorker {
			suspects = append(suspects, p.usage.What)
		}
	}
	return fmt.Errorf("changing a value that was kept from an earlier call is not implemented for plugins in real Ruby, "+
		"and one of these did so: %s. Have it keep a copy", strings.Join(suspects, ", "))
}

func (s *Session) releaseWorker() {
	if s.remote != nil {
		s.runtime.releaseWorker(s.remote.worker)
		s.remote = nil
	}
}

// Call runs a request. An exception comes back as an [*Error]. An error of the host that nothing rescued comes back
// unchanged.
func (s *Session) Call(request Request) (value.Value, error) {
	p := s.pluginOf(&request)
	a := &attempt{session: s, request: request}
	a.journal = &a.outermost
	if s.options.Timed {
		defer s.measure(p, time.Now(), s.nested)
		s.nested = 0
	}
	s.followToWorker(p)
	if !p.inWorker {
		result, err := s.interpreter().run(a)
		refusal := s.refusalIn(a, err)
		s.followToWorker(p)
		switch {
		case refusal == nil && p.inWorker && (s.options.Together || p.shares):
			// A call within this one went to the worker, so this call may have missed the changes that the inner call made.
		case refusal == nil:
			a.result = result
			s.finished(p, a)
			return result, err
		case !s.runtime.hasRuby():
			return nil, needsRuby(refusal)
		default:
			s.moveToWorker(p, request.Plugin, refusal)
		}
	}
	if !request.Uncounted {
		p.usage.WorkerCalls++
	}
	return s.runInWorker(p, a)
}

func (s *Session) pluginOf(request *Request) *plugin {
	p := s.plugins[request.Plugin]
	if p == nil {
		p = &plugin{usage: Usage{What: request.What, File: request.Plugin}}
		p.inWorker = s.runtime.RealRuby
		if refusal, refused := s.runtime.refusals.Load(request.Plugin); refused {
			p.inWorker = true
			p.usage.Refusal = refusal.(error)
		}
		s.plugins[request.Plugin] = p
		s.used = append(s.used, p)
	}
	return p
}

// finished counts a call that the interpreter has completed, and keeps it if a worker may have to repeat it.
func (s *Session) finished(p *plugin, a *attempt) {
	if a.request.Uncounted {
		return
	}
	p.usage.Calls++
	switch {
	case !s.runtime.hasRuby() || a.request.Template != nil && !p.shares:
		// A template starts afresh each time, so it has no state of its own to repeat.
	case a.request.Shared:
		s.shared = append(s.shared, a)
	default:
		s.finishedCalls++
		a.number = s.finishedCalls
		p.history = append(p.history, a)
	}
}

// refusalIn returns the reason for which real Ruby should make the call instead, or nil.
func (s *Session) refusalIn(a *attempt, err error) error {
	if IsRefusal(err) {
		return err
	}
	// The name may be one that a plugin in the worker has defined.
	raised, ok := err.(*Error) //nolint:errorlint // The exception of a nested call is not this one's to repeat.
	if ok && raised.IsNameError && s.remote != nil && !a.relayed(raised) {
		return err
	}
	return nil
}

func (s *Session) moveToWorker(p *plugin, name string, refusal error) {
	p.inWorker = true
	p.usage.Refusal = refusal
	if s.options.Together && s.moved == nil {
		s.moved = p
	}
	if IsRefusal(refusal) {
		s.runtime.refusals.Store(name, refusal)
	}
}

// followToWorker sends a plugin to the worker if it shares state with a plugin that already runs in the worker.
func (s *Session) followToWorker(p *plugin) {
	if s.moved != nil && !p.inWorker {
		p.inWorker = true
		p.usage.Refusal = fmt.Errorf("it shares its Ruby with %s", s.moved.usage.File)
	}
}

// needsRuby returns the error for a refusal where no Ruby is installed. It does not wrap the refusal, so that an outer
// call does not mistake it for its own.
func needsRuby(refusal error) error {
	if located, ok := errors.AsType[*diag.Error](refusal); ok {
		return Fatal{diag.ErrorAt(located.Location, "%s, and %w", located.Message, ErrNoRuby)}
	}
	return Fatal{fmt.Errorf("%s, and %w", refusal.Error(), ErrNoRuby)}
}

func (s *Session) runInWorker(p *plugin, a *attempt) (value.Value, error) {
	if s.remote == nil || s.remote.worker.Broken() && s.remote.depth == 0 {
		if err := s.startWorker(); err != nil {
			return nil, Fatal{fmt.Errorf("%s needs real Ruby, and %w", a.request.What, err)}
		}
	}
	for s.remote.replayedShared < len(s.shared) {
		s.remote.replayedShared++
		s.remote.repeat(s.shared[s.remote.replayedShared-1])
	}
	for _, earlier := range s.takeHistory(p) {
		s.remote.repeat(earlier)
	}
	a.journal.rewind()
	result, err := s.remote.run(a)
	_, raised := err.(*Error) //nolint:errorlint // Only this call's own exception counts.
	if a.request.Shared && (err == nil || raised) {
		// The call is kept so that another worker can repeat it if this one dies. Even if the call raised, its earlier
		// definitions still stand.
		s.shared = append(s.shared, a)
		s.remote.replayedShared++
	}
	return result, err
}

// takeHistory returns the calls that the worker has to repeat before it runs a plugin. They are the plugin's own, and
// those of the plugins that it may share state with, which move to the worker too.
func (s *Session) takeHistory(p *plugin) []*attempt {
	history := p.history
	p.history = nil
	for _, other := range s.sharing {
		if !other.inWorker {
			other.inWorker = true
			other.usage.Refusal = fmt.Errorf("it may share state with %s", p.usage.What)
		}
		history = append(history, other.history...)
		other.history = nil
	}
	s.sharing = nil
	slices.SortFunc(history, func(a, b *attempt) int { return a.number - b.number })
	return history
}

func (s *Session) startWorker() error {
	s.releaseWorker()
	started, err := s.runtime.takeWorker(s.options.Context)
	if err != nil {
		return err
	}
	s.remote = newRemote(s, started)
	return s.remote.configure()
}

// markBinary returns a string that [Session.ForCatalog] will recognise as binary, that is, as having no encoding.
func (s *Session) markBinary(text string) value.Value {
	// The copy has bytes of its own, so that no equal string is taken for it.
	text = strings.Clone(text)
	if id, identified := valuetree.IdentifyBytes(text); identified {
		if s.binary == nil {
			s.binary = map[valuetree.Identity]bool{}
		}
		s.binary[id] = true
	}
	return valuetree.NewString(text)
}

func (s *Session) isBinary(text value.String) bool {
	if s.binary == nil {
		return false
	}
	id, _ := valuetree.IdentifyBytes(string(text))
	return s.binary[id]
}

// ForCatalog returns v as Puppet writes it into a catalog: a string with no encoding is Binary, and a symbol or an object is its text.
func (s *Session) ForCatalog(v value.Value) value.Value {
	if s.binary == nil && !s.hasRubyValues || !valuetree.Contains(v, s.mayBeRubyValue) {
		return v
	}
	switch v := v.(type) {
	case value.Array:
		array := make(value.Array, len(v))
		for i, element := range v {
			array[i] = s.ForCatalog(element)
		}
		return array
	case *value.Hash:
		return s.hashForCatalog(v)
	case value.Sensitive:
		return value.NewSensitive(s.ForCatalog(v.Unwrap()))
	case value.Deferred:
		return value.Deferred{Function: v.Function, Arguments: s.ForCatalog(v.Arguments).(value.Array)}
	case value.String:
		// A string that has an encoding was returned above.
		return value.Binary(v)
	}
	// Only a symbol or an object is left.
	return value.String(v.String())
}

// hashForCatalog converts keys and values. As in Puppet, a key that is a string stays one even if it has no encoding.
func (s *Session) hashForCatalog(hash *value.Hash) *value.Hash {
	converted := value.NewHash(hash.Len())
	for key, element := range hash.All() {
		if _, isString := key.(value.String); !isString {
			key = s.ForCatalog(key)
		}
		converted.Set(key, s.ForCatalog(element))
	}
	return converted
}

// mayBeRubyValue reports whether [Session.ForCatalog] may have to convert a value, other than an array or a hash.
func (s *Session) mayBeRubyValue(v value.Value) bool {
	switch v := v.(type) {
	case value.Sensitive, value.Deferred, rubyyaml.Symbol, *Object:
		return true
	case value.String:
		return s.isBinary(v)
	}
	return false
}
