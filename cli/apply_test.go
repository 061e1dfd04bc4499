//go:build unix

package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestApplyCommand(t *testing.T) {
	t.Setenv("GOGC", "100")
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"-e", ""}, 0, "no resources"},
		{[]string{"-e", `notify { "on ${facts['kernel'] =~ String}": }`, "--detailed-exitcodes"}, 2, "changed   Notify[on true] message: on true"},
		{[]string{"-", "--detailed_exitcodes", "--noop"}, 0, "noop      Notify[from standard input]"},
		{[]string{"-e", `exec { '/bin/sh -c "echo why; exit 3"': }`}, 0, "(-e:1): the command ended with status 3, not 0"},
		{[]string{"-e", `exec { '/none': } -> notify { 'a': }`, "-t"}, 4, "skipped   Notify[a]: it depends on Exec[/none], which failed"},
		{[]string{"-e", `notify { 'a': message => "\u001b[2J" }`}, 0, `message: \x1b[2J`},
		{[]string{"-e", `notify { 'a': } -> Notify['a']`}, 1, "-e:1: dependency cycle"},
		{[]string{"-e", "1", "site.pp"}, 1, "give one of"},
		{[]string{"no-such.pp"}, 1, "no such file"},
	} {
		var said strings.Builder
		root := newRootCommand(Options{})
		root.SetArgs(append([]string{"apply", "--vardir", t.TempDir(), "--codedir", t.TempDir(), "--confdir", t.TempDir()}, c.args...))
		root.SetIn(strings.NewReader(`notify { 'from standard input': }`))
		root.SetOut(&said)
		root.SetErr(&said)
		err := root.ExecuteContext(t.Context())
		status, isStatus := errors.AsType[exitStatus](err)
		if err != nil && !isStatus {
			status = 1
			said.WriteString(err.Error())
		}
		if int(status) != c.status || !strings.Contains(said.String(), c.says) {
			t.Errorf("%q ended with %d and said:\n%s", c.args, status, &said)
		}
	}
}
