package eval

import (
	"errors"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// jump is a call of next(), return() or break(). It is returned as an error until it reaches the code that it ends.
type jump struct {
	function string
	pos      diag.Pos
	value    value.Value
}

func (j *jump) Error() string {
	return j.function + "() was called where there is nothing for it to leave"
}

// Is lets the functions that iterate recognise break().
func (j *jump) Is(target error) bool { return j.function == "break" && target == function.ErrBreak }

// catchJump returns the jump's value if err is a jump of one of the given functions. Otherwise it returns v and err.
func catchJump(v value.Value, err error, functions ...string) (value.Value, error) {
	if j, ok := errors.AsType[*jump](err); ok && slices.Contains(functions, j.function) {
		return j.value, nil
	}
	return v, err
}

// strayJump turns a jump that can go no further into an ordinary error.
func strayJump(err error) error {
	if j, ok := errors.AsType[*jump](err); ok {
		return diag.Errorf(j.pos, "%s", j.Error())
	}
	return err
}

// locate puts an error at pos, unless it has a place already.
func locate(pos diag.Pos, err error) error {
	if err == nil {
		return nil
	}
	if j, ok := errors.AsType[*jump](err); ok {
		return j
	}
	if located, ok := errors.AsType[*diag.Error](err); ok && located.File != "" {
		return err
	}
	return diag.Errorf(pos, "%w", err)
}

// within adds a step to the chain that led to an error. It copies the error, which a cache may share.
func within(err error, name string, pos diag.Pos) error {
	located, ok := errors.AsType[*diag.Error](locate(pos, err))
	if !ok {
		return err
	}
	longer := *located
	longer.Chain = append(slices.Clip(located.Chain), diag.Frame{Location: pos.Location(), Name: name})
	return &longer
}

// withContainers completes the chain of an error that arose after its containers were evaluated.
func withContainers(err error, container *declaredResource) error {
	for ; err != nil && container.scope != nil; container = container.scope.container {
		err = within(err, container.ref.String(), container.pos)
	}
	return err
}

// reportStrict reports questionable code as an error, as a warning or not at all, according to the strict setting.
func (c *compiler) reportStrict(pos diag.Pos, message string) error {
	switch c.env.Strict {
	case environment.StrictError:
		return diag.Errorf(pos, "%s", message)
	case environment.StrictWarning:
		c.warnOnceAt(pos, message)
	case environment.StrictOff:
	}
	return nil
}

func (c *compiler) warnOnceAt(pos diag.Pos, message string) {
	if !c.warned[message] {
		c.warnOnce(pos.Location(), message)
	}
}

func (c *compiler) warnOnce(where diag.Location, message string) {
	if !c.warned[message] && c.node.Log != nil {
		c.node.Log("warning", where, message)
	}
	c.warned[message] = true
}

// describe names the kind of a value, and never the value, which may be large or a secret.
func describe(v value.Value) string {
	name := v.TypeName()
	switch {
	case value.IsUndef(v):
		return "undef"
	case strings.IndexAny(name, "AEIO") == 0:
		return "an " + name
	}
	return "a " + name
}
