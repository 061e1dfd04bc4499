package ruby

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/filemode"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/system"
	"github.com/bunraku-project/bunraku/internal/ruby/versioncmp"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// perform answers the questions that need no compile, and passes the others on.
func (a *attempt) perform(q *Question) (value.Value, error) {
	switch q.Operation {
	case "unimplemented":
		return nil, Unimplemented(q.Text(0))
	case "module_file":
		return a.session.runtime.moduleFile(value.Flatten(q.Arg(0)), q.Text(1)), nil
	case "which":
		return which(q.Text(0), value.Flatten(q.Arg(1))), nil
	case "warn_once":
		return a.warnOnce(q)
	case "same?":
		return value.Boolean(value.Identical(q.Arg(0), q.Arg(1))), nil
	case "versioncmp":
		ignoreTrailingZeroes := value.Truthy(q.Arg(2))
		return value.Integer(versioncmp.Compare(q.Text(0), q.Text(1), ignoreTrailingZeroes)), nil
	case "symbolic_mode":
		return applySymbolicMode(q)
	case "text":
		if unknown, ok := q.Arg(0).(value.Unknown); ok {
			return nil, Fatal{unknown.Err()}
		}
		return value.String(q.Text(0)), nil
	case "execute!":
		return execute(q)
	case "http!":
		return a.requestHTTP(q)
	}
	return a.request.Host.Answer(q)
}

// applySymbolicMode answers with the permission bits that result from a symbolic mode such as "u+x". Its arguments are the
// mode, the current bits, and whether the file is a directory.
func applySymbolicMode(q *Question) (value.Value, error) {
	current, isNumber := q.Arg(1).(value.Integer)
	isDirectory := value.Truthy(q.Arg(2))
	bits, valid := filemode.ApplySymbolic(q.Text(0), int(current), isDirectory)
	if !isNumber || !valid {
		return nil, Raise{Class: "Puppet::Error", Err: fmt.Errorf("the mode '%s' cannot be applied to '%s'", q.Text(0), q.Text(1))}
	}
	return value.Integer(bits), nil
}

// moduleFile looks for a file in each of dirs, and returns the first path that exists within a module, or undef. Nearly
// every function asks for a file of Puppet's library, in every compile, so the answers are kept.
func (r *Runtime) moduleFile(dirs value.Array, name string) value.Value {
	for _, dir := range dirs {
		path := dir.String() + "/" + name
		found, known := r.inModule.Load(path)
		if !known {
			found = r.isInModule(path)
			r.inModule.Store(path, found)
		}
		if found.(bool) {
			return value.String(path)
		}
	}
	return value.Undef{}
}

// isInModule reports whether a file exists within a module. That rules out Ruby's own folders, where Puppet's real
// library may be installed.
func (r *Runtime) isInModule(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	path = filepath.Clean(path)
	return slices.ContainsFunc(r.libDirs(), func(dir string) bool {
		modulesDir := filepath.Dir(filepath.Dir(dir))
		return strings.HasPrefix(path, modulesDir+string(filepath.Separator))
	})
}

func which(program string, folders value.Array) value.Value {
	dirs := make([]string, len(folders))
	for i, folder := range folders {
		dirs[i] = folder.String()
	}
	if path, err := command.Find(program, dirs); err == nil {
		return value.String(path)
	}
	return value.Undef{}
}

// warnOnce logs a warning, unless the session has logged it before. The question has a kind, a key and the message.
func (a *attempt) warnOnce(q *Question) (value.Value, error) {
	key := [2]string{q.Text(0), q.Text(1)}
	if a.session.warned[key] {
		return value.Undef{}, nil
	}
	if a.session.warned == nil {
		a.session.warned = map[[2]string]bool{}
	}
	a.session.warned[key] = true
	args := value.Array{value.String("warning"), q.Arg(2)}
	return a.request.Host.Answer(&Question{Context: q.Context, Operation: "log", Args: args})
}

// execute runs a command, and returns its output and its exit status. In place of the status it returns the text
// "timeout", or the reason why the command could not run.
func execute(q *Question) (value.Value, error) {
	options, _ := q.Arg(1).(*value.Hash)
	option := func(name string) value.Value {
		v, _ := options.Lookup(name)
		return v
	}
	c := command.Command{Args: commandArguments(q.Arg(0)), Dir: option("cwd").String(), Env: []string{}}
	environment, _ := option("environment").(*value.Hash)
	for name, v := range environment.All() {
		c.Env = append(c.Env, name.String()+"="+v.String())
	}
	if seconds, limited := option("timeout").(value.Float); limited {
		limit := time.Duration(float64(seconds) * float64(time.Second))
		// A timeout of zero would mean that there is no limit.
		c.Timeout = max(limit, time.Millisecond)
	}
	var err error
	if c.As, err = identity(q.Context, option("uid"), option("gid")); err != nil {
		return nil, Raise{Class: "Puppet::Error", Err: err}
	}
	if path := option("stdin").String(); path != "" {
		input, err := os.Open(path)
		if err != nil {
			return nil, Raise{Class: "Errno::ENOENT", Err: err}
		}
		defer func() { _ = input.Close() }()
		c.Stdin = input
	}
	return run(q.Context, c, value.Truthy(option("combine")))
}

func run(ctx context.Context, c command.Command, combine bool) (value.Value, error) {
	output := &system.Output{}
	c.Stdout = output
	c.Combine = combine
	result, err := c.Run(ctx)
	var status value.Value = value.Integer(result.Status)
	switch {
	case output.Overflowed:
		return nil, Fatal{fmt.Errorf("a command printed more than %d MiB, which is the limit", vm.MaxBytes>>20)}
	case errors.Is(err, command.ErrTimeout):
		status = value.String("timeout")
	case err != nil:
		status = value.String(err.Error())
	}
	return value.Array{value.String(output.String()), status}, nil
}

func commandArguments(given value.Value) []string {
	var args []string
	for _, word := range value.Flatten(given) {
		args = append(args, word.String())
	}
	return system.CommandArguments(args)
}

// identity returns the user and group that a command runs as, or nil if they are this process's own.
func identity(ctx context.Context, user, group value.Value) (*command.Identity, error) {
	as := &command.Identity{UID: os.Geteuid(), GID: os.Getegid()}
	groups := account.Groups()
	if !value.IsUndef(user) {
		found, err := account.Users().Find(ctx, user.String())
		if err != nil {
			return nil, err
		}
		if found.ID != as.UID {
			memberships, err := groups.Of(ctx, found)
			if err != nil {
				return nil, err
			}
			memberships = append([]int{found.GID}, memberships...)
			as = &command.Identity{UID: found.ID, GID: found.GID, Groups: memberships}
		}
	}
	if !value.IsUndef(group) {
		var err error
		if as.GID, err = groups.ID(ctx, group.String()); err != nil {
			return nil, err
		}
	}
	if as.UID == os.Geteuid() && as.GID == os.Getegid() {
		return nil, nil
	}
	return as, nil
}
