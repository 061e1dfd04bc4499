package ruby

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	plugin "github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// errCircular says that a fact depends on itself. As in Facter, that is an error in the fact, and not in the gathering.
var errCircular = errors.New("needs its own value")

// gathering is one run of the custom facts. Each file and each resolution gets a call
// of its own, so that one failure does not stop the others.
type gathering struct {
	Facts
	session           *plugin.Session
	builtIn, external *value.Hash
	// pending lists the files that are still to be loaded.
	pending []string
	facts   map[string]*fact
	// names lists the custom facts in the order in which they were added.
	names []string
	steps int
	// incomplete is set once a file could not be loaded. Other files may need that file's definitions.
	incomplete bool
	// unfinished maps a file whose facts share variables to the failure of one of
	// them, which may have left the variables half set.
	unfinished map[string]error
	// failure is set if some facts are missing and their names are not known.
	failure error
}

// fact is a custom fact.
type fact struct {
	resolutions []*resolution
	// value is nil until it is known, and undef if the fact has none.
	value     value.Value
	resolving bool
}

// resolution is one way to find a fact's value.
type resolution struct {
	file     string
	position value.Value
	weight   float64
	// unknown is why its file could not be loaded. If it is set, the other fields are not.
	unknown error
}

// spend counts the interpreter's steps, and fails once the current call has taken too many.
func (g *gathering) spend(steps int) error {
	g.steps += steps
	if g.steps > maxFactSteps {
		return fmt.Errorf("it has taken more than %d steps, which is the limit", maxFactSteps)
	}
	return nil
}

// all loads the files, and returns the value of each custom fact that has one.
func (g *gathering) all() (*value.Hash, error) {
	g.loadPending()
	found := value.NewHash(len(g.names))
	// A fact that a resolution adds can be read by others, but Facter does not report it.
	declared := len(g.names)
	for i := 0; i < declared && g.failure == nil; i++ {
		v, _ := g.lookup(g.names[i])
		if !value.IsUndef(v) {
			found.Put(g.names[i], valuetree.Map(v, nilAsText))
		}
	}
	return found, g.failure
}

// nilAsText turns a nil inside a fact into an empty string, as Puppet does. Other facts still read it as nil.
func nilAsText(v value.Value) value.Value {
	if value.IsUndef(v) {
		return value.String("")
	}
	return v
}

// call runs an operation for one file, with a fresh count of steps. Calls nest when one fact reads another.
func (g *gathering) call(file, operation string, args ...value.Value) (value.Value, error) {
	steps := g.steps
	g.steps = 0
	defer func() { g.steps = steps }()
	return g.session.Call(plugin.Request{
		Plugin:    file,
		What:      "the custom facts of " + file,
		Operation: operation,
		Args:      args,
		Shared:    true,
		Host:      factHost{gathering: g, file: file},
	})
}

// isPluginError reports whether a fact raised an error that it would raise under Puppet too. Such an error is
// only logged. Any other error is a limit of Bunraku, and makes the fact unknown.
func (g *gathering) isPluginError(err error) bool {
	if errors.Is(err, errCircular) {
		return true
	}
	raised, ok := errors.AsType[*plugin.Error](err)
	_, fatal := errors.AsType[plugin.Fatal](err)
	if !ok || fatal || !raised.IsStandard {
		return false
	}
	if raised.IsNameError && g.mayBeMissing(raised.Message) {
		return false
	}
	// Puppet's own Ruby may well have a library that is missing here, unless that library is for Windows.
	return raised.Class != "LoadError" || strings.Contains(raised.Message, "-- win32")
}

// mayBeMissing reports whether the message of a NameError may be about a name that is defined in a file which could not be loaded.
func (g *gathering) mayBeMissing(message string) bool {
	return g.incomplete && !strings.Contains(message, " for nil")
}

// isStandIn reports whether a built-in fact only imitates a fact of stdlib, and so yields to stdlib's own. The fact puppet_server is not
// listed, because stdlib reads it from a setting that Bunraku lacks.
func isStandIn(name string) bool {
	return slices.Contains([]string{
		"is_pe", "package_provider", "puppet_environmentpath", "puppet_vardir", "root_home", "service_provider",
	}, name)
}

func (g *gathering) loadPending() {
	for len(g.pending) > 0 && g.failure == nil {
		path := g.pending[0]
		g.pending = g.pending[1:]
		_, err := g.call(path, "load_facts", value.String(path))
		switch {
		case err == nil:
		case g.isPluginError(err):
			g.Log("err", fmt.Sprintf("the custom facts of %s failed to load: %v", path, err))
		default:
			g.markFileUnknown(path, err)
		}
	}
}

// markFileUnknown marks as unknown all the facts of a file that could not be loaded. If their
// names cannot be found in its text, the whole gathering fails.
func (g *gathering) markFileUnknown(path string, cause error) {
	g.incomplete = true
	names, certain := declaredFacts(path)
	if !certain {
		g.failure = fmt.Errorf("the custom facts of %s cannot be gathered, and there is no telling which they are: %w", path, cause)
	}
	for _, name := range names {
		g.add(name, &resolution{unknown: cause})
	}
}

// add records a resolution. It replaces one from the same place, since a file runs again when it moves to a worker.
func (g *gathering) add(name string, added *resolution) {
	f := g.facts[name]
	if f == nil {
		f = &fact{}
		g.facts[name] = f
		g.names = append(g.names, name)
	}
	if f.value != nil && value.IsUndef(f.value) {
		// It had no value so far, and may have one now.
		f.value = nil
	}
	same := func(r *resolution) bool {
		return r.unknown == nil && r.file == added.file && r.position == added.position
	}
	if i := slices.IndexFunc(f.resolutions, same); i >= 0 {
		f.resolutions[i] = added
	} else {
		f.resolutions = append(f.resolutions, added)
	}
}

// lookup returns any fact's value, or undef. An external fact wins over all others.
func (g *gathering) lookup(name string) (value.Value, error) {
	if g.Skip != nil && g.Skip(name) {
		return value.Undef{}, nil
	}
	if v, found := g.external.Lookup(name); found {
		return v, nil
	}
	builtIn, isBuiltIn := g.builtIn.Lookup(name)
	if g.facts[name] == nil && !isBuiltIn {
		// A file that is being loaded may ask for a fact that a later file defines.
		g.loadPending()
	}
	f := g.facts[name]
	switch {
	case f == nil:
		return builtIn, nil
	case f.resolving:
		return nil, plugin.Raise{Class: "RuntimeError", Err: fmt.Errorf("the fact %s %w", name, errCircular)}
	case f.value == nil:
		f.resolving = true
		f.value = g.resolve(name, f, builtIn)
		f.resolving = false
	}
	return f.value, nil
}

// resolve takes the value of the heaviest resolution that has one. A core fact yields only to a weight above 0.
func (g *gathering) resolve(name string, f *fact, builtIn value.Value) value.Value {
	candidates := slices.Clone(f.resolutions)
	isUnknown := func(r *resolution) bool { return r.unknown != nil }
	if i := slices.IndexFunc(candidates, isUnknown); i >= 0 {
		return value.Unknown{Fact: name, Cause: candidates[i].unknown.Error()}
	}
	slices.SortStableFunc(candidates, func(a, b *resolution) int { return cmp.Compare(b.weight, a.weight) })
	for _, r := range candidates {
		if r.weight <= 0 && !value.IsUndef(builtIn) && !isStandIn(name) {
			break
		}
		v, err := g.run(r)
		switch {
		case err != nil && g.isPluginError(err):
			g.Log("err", fmt.Sprintf("the fact %s failed: %v", name, err))
			return builtIn
		case err != nil:
			return value.Unknown{Fact: name, Cause: err.Error()}
		case !value.IsUndef(v):
			return asFact(name, v)
		}
	}
	return builtIn
}

// run returns the value of one resolution, or undef if it has none or is confined away.
func (g *gathering) run(r *resolution) (value.Value, error) {
	if cause := g.unfinished[r.file]; cause != nil {
		return nil, cause
	}
	v, err := g.call(r.file, "resolve", value.String(r.file), r.position)
	if err != nil && !g.isPluginError(err) && sharesVariables(r.file) {
		g.unfinished[r.file] = fmt.Errorf("it shares variables with a fact that could not be finished: %w", err)
	}
	return v, err
}

// asFact copies the value of a fact. A number beyond 64 bits, which Puppet cannot hold, becomes unknown.
func asFact(name string, v value.Value) value.Value {
	copied := valuetree.Map(v, func(v value.Value) value.Value {
		if _, tooLarge := v.(*plugin.Object); tooLarge {
			return value.Unknown{Cause: "it is a number beyond 64 bits"}
		}
		return v
	})
	// Decoding the value under its name gives each unknown within it the name of the fact.
	decoded := value.DecodeUnknowns(value.NewHash(1).Put(name, copied))
	named, _ := decoded.(*value.Hash).Lookup(name)
	return named
}

// factHost answers the Ruby code of one file.
type factHost struct {
	*gathering
	file string
}

// Answer implements [plugin.Host].
func (h factHost) Answer(q *plugin.Question) (value.Value, error) {
	switch q.Operation {
	case "log":
		h.Log(q.Text(0), q.Text(1))
		return value.Undef{}, nil
	case "fact", "fact?":
		if q.Operation == "fact?" && h.facts[q.Text(0)] != nil {
			return value.Boolean(true), nil
		}
		return plugin.AnswerFact(q, func(name string) (value.Value, error) {
			v, err := h.lookup(name)
			if err == nil && q.Operation == "fact?" && h.facts[name] != nil && value.IsUndef(v) {
				// A custom fact is there even if it has no value.
				return value.Boolean(true), nil
			}
			return v, err
		})
	case "may_be_missing?":
		return value.Boolean(h.mayBeMissing(q.Text(0))), nil
	case "fact_file":
		return value.String(h.file), nil
	case "add_resolution!":
		h.add(q.Text(0), &resolution{file: h.file, position: q.Arg(1), weight: weightOf(q.Arg(2))})
		return value.Undef{}, nil
	case "setting":
		if setting, known := h.Settings.Lookup(q.Text(0)); known {
			return setting, nil
		}
		return nil, plugin.Fatal{Err: value.MissingSetting(q.Text(0)).Err()}
	case "resource_type":
		if readableProperties(q.Text(0)) != nil {
			// A fact may ask these types for the state of their resources, but cannot list their attributes.
			return value.Boolean(true), nil
		}
		return nil, plugin.Unimplemented("asking the type " + q.Text(0) + " in a fact")
	case "resource_state":
		return h.resourceState(q)
	case "resource_states":
		return h.resourceStates(q)
	case "default_provider":
		if provider, known := h.builtIn.Lookup(q.Text(0) + "_provider"); known {
			return provider, nil
		}
	}
	return nil, plugin.Unimplemented(fmt.Sprintf("'%s' in a fact", strings.TrimSuffix(q.Operation, "!")))
}

func weightOf(v value.Value) float64 {
	if whole, ok := v.(value.Integer); ok {
		return float64(whole)
	}
	fraction, _ := v.(value.Float)
	return float64(fraction)
}
