package exec

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// defaultTimeout is Puppet's default for the attribute timeout.
const defaultTimeout = 300 * time.Second

type provider struct {
	log           resource.Logger
	users, groups *account.Table
}

// NewProvider returns the provider of commands.
func NewProvider(host *resource.Host) resource.Provider {
	return &provider{log: host.Log, users: account.Users(), groups: account.Groups()}
}

// instance is one exec resource.
type instance struct {
	*provider
	command        invocation
	refresh        *invocation
	onlyif, unless []invocation
	creates        []string
	refreshOnly    bool
	returns        []string

	// implementation is the value of the attribute "provider".
	implementation string
	// path is nil if none is given.
	path              []string
	environment       []string
	cwd, umask        string
	user, group       string
	timeout, trySleep time.Duration
	tries             int
	logOutput         string
	// secret hides the commands and their output.
	secret bool
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	e := &instance{
		provider:       p,
		implementation: a.Choice("provider", "posix", "shell", "windows", "powershell", "pwsh"),
		creates:        a.Texts("creates"),
		refreshOnly:    a.Bool("refreshonly", false),
		returns:        a.Texts("returns"),
		cwd:            a.Text("cwd", ""),
		umask:          a.Text("umask", ""),
		user:           a.Text("user", ""),
		group:          a.Text("group", ""),
		timeout:        max(a.Seconds("timeout", defaultTimeout), 0),
		trySleep:       a.Seconds("try_sleep", 0),
		tries:          a.Int("tries", 1, 1),
		logOutput:      a.Choice("logoutput", "on_failure", "true", "false"),
		secret:         value.HasSensitive(r.Parameters),
	}
	if onWindows && !a.Has("provider") {
		e.implementation = "windows"
	}
	if len(e.returns) == 0 {
		e.returns = []string{"0"}
	}
	e.readSettings(a)
	given := a.Value("command")
	if !a.Has("command") {
		given = value.String(r.Title)
	}
	e.command = e.readInvocation(a, "command", given)
	if a.Has("refresh") {
		e.refresh = new(e.readInvocation(a, "refresh", a.Value("refresh")))
	}
	e.onlyif = e.readGuards(a, "onlyif")
	e.unless = e.readGuards(a, "unless")
	return e, a.Err()
}

// readSettings reads path and environment, and checks cwd, creates, umask and try_sleep.
func (e *instance) readSettings(a *attributes.Reader) {
	if a.Has("path") {
		e.path = []string{}
		for _, dirs := range a.Texts("path") {
			e.path = append(e.path, filepath.SplitList(dirs)...)
		}
	}
	for _, setting := range a.Texts("environment") {
		if name, _, found := strings.Cut(setting, "="); !found || name == "" {
			a.Refuse("environment", "settings of the form NAME=value")
		}
		e.environment = append(e.environment, setting)
	}
	if a.Has("cwd") && !filepath.IsAbs(e.cwd) {
		a.Refuse("cwd", "an absolute path")
	}
	for _, path := range e.creates {
		if !filepath.IsAbs(path) {
			a.Refuse("creates", "absolute paths")
		}
	}
	if a.Has("umask") {
		mask, err := strconv.ParseUint(e.umask, 8, 12)
		if _, isText := a.Value("umask").(value.String); err != nil || !isText {
			a.Refuse("umask", "a string of octal digits")
		}
		e.umask = fmt.Sprintf("%04o", mask&0o777)
	}
	if e.trySleep < 0 {
		a.Refuse("try_sleep", "0 or more")
	}
}

// readGuards reads onlyif or unless, which is one command or an array of commands. An
// array within that array is a program and its arguments.
func (e *instance) readGuards(a *attributes.Reader, name string) []invocation {
	if !a.Has(name) {
		return nil
	}
	given := a.Value(name)
	list, isList := given.(value.Array)
	if !isList {
		list = value.Array{given}
	}
	guards := make([]invocation, len(list))
	for i, guard := range list {
		guards[i] = e.readInvocation(a, name, guard)
	}
	return guards
}

// readInvocation reads one command, which the attribute name gives as a line or as an array.
func (e *instance) readInvocation(a *attributes.Reader, name string, given value.Value) (i invocation) {
	switch given := given.(type) {
	case value.String:
		i.line = string(given)
	case value.Array:
		for _, argument := range value.Flatten(given...) {
			i.args = append(i.args, argument.String())
		}
	default:
		a.Refuse(name, "a string or an array of strings")
	}
	needsProgram := e.implementation == "posix" || onWindows && e.implementation == "windows"
	if needsProgram && e.path == nil && !filepath.IsAbs(i.program()) {
		a.Fail("%s must start with an absolute path, unless path says where to look for %s", name, e.quote(i.program()))
	}
	return i
}

// Relationships requires the directory, the user, and the programs that are named by their paths.
func (e *instance) Relationships() []resource.Relationship {
	var required []resource.Relationship
	require := func(typeName, title string) {
		if title != "" {
			required = append(required, resource.Relationship{Kind: resource.Require, Target: catalog.Ref{Type: typeName, Title: title}})
		}
	}
	require("File", e.cwd)
	for _, invocations := range [][]invocation{{e.command}, e.onlyif, e.unless} {
		for _, i := range invocations {
			for _, program := range i.programs() {
				if filepath.IsAbs(program) {
					require("File", program)
				}
			}
		}
	}
	if _, numeric := account.Number(e.user); !numeric {
		require("User", e.user)
	}
	return required
}
