package command

import (
	"context"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// Changes is how the environment of a run differs from that of this process. It maps the name of a
// variable to its new value, or to nil if the variable is removed.
//
// A module's provider may change ENV, and in Puppet the rest of the run sees that. The changes travel
// in the run's context, and not in the process's environment, so that they end with the run.
type Changes map[string]*string

type changesKey struct{}

// WithEnvironment returns the context for a run. Its environment is the process's own until [SetChanges] is called. A context that belongs
// to a run already is returned as it is, so a caller can share the run's environment.
func WithEnvironment(ctx context.Context) context.Context {
	if ctx.Value(changesKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, changesKey{}, new(atomic.Pointer[Changes]))
}

// SetChanges replaces the changes of the run that ctx belongs to. Outside a run it does nothing.
// The caller must not modify the map afterwards.
func SetChanges(ctx context.Context, changes Changes) {
	if current, inRun := ctx.Value(changesKey{}).(*atomic.Pointer[Changes]); inRun {
		current.Store(&changes)
	}
}

// ChangesIn returns the changes of the run that ctx belongs to. The caller must not modify them.
func ChangesIn(ctx context.Context) Changes {
	current, inRun := ctx.Value(changesKey{}).(*atomic.Pointer[Changes])
	if !inRun || current.Load() == nil {
		return nil
	}
	return *current.Load()
}

// lookup finds the change to a variable. On Windows the case of a name makes no difference.
func (c Changes) lookup(name string) (text *string, isChanged bool) {
	text, isChanged = c[name]
	if text != nil || runtime.GOOS != "windows" {
		return text, isChanged
	}
	// A new spelling of a name shows as a removal and an addition, so a value wins over a removal.
	for other, otherText := range c {
		if !strings.EqualFold(other, name) {
			continue
		}
		if otherText != nil {
			return otherText, true
		}
		isChanged = true
	}
	return nil, isChanged
}

// Getenv is [os.Getenv] for the run that ctx belongs to.
func Getenv(ctx context.Context, name string) string {
	text, isChanged := ChangesIn(ctx).lookup(name)
	switch {
	case !isChanged:
		return os.Getenv(name)
	case text == nil:
		return ""
	}
	return *text
}

// Environment returns this process's environment without HOME, USER and LOGNAME, which Puppet keeps from commands too.
// A provider wants [RunEnvironment].
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), describesUser)
}

// RunEnvironment is [Environment] with the changes of the run that ctx belongs to.
func RunEnvironment(ctx context.Context) []string {
	return slices.DeleteFunc(Environ(ctx), describesUser)
}

// Environ is [os.Environ] for the run that ctx belongs to.
func Environ(ctx context.Context) []string {
	changes := ChangesIn(ctx)
	settings := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		_, isChanged := changes.lookup(name)
		return isChanged
	})
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if text := changes[name]; text != nil {
			settings = append(settings, name+"="+*text)
		}
	}
	return settings
}

func describesUser(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	return name == "HOME" || name == "USER" || name == "LOGNAME"
}
