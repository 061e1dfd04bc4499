//go:build unix

package providers_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func TestExec(t *testing.T) {
	t.Setenv("INHERITED", "yes")
	for _, c := range []struct{ attributes, did, log string }{
		{`creates => ['~/none', '~/there']`, "", ""},
		{`onlyif => ['true', 'false']`, "", ""},
		{`unless => ['false', 'true']`, "", ""},
		{`unless => [['test', 'a b', '=', '*']], onlyif => 'true'`, "returns", "ran"},
		{`unless => '~/none'`, "resource=failure", ""},
		{`onlyif => 'sleep 600', timeout => 0.01`, "resource=failure", ""},
		{`returns => [1, '2']`, "returns=failure", "ran"},
		{`command => 'echo try >>log; test $(wc -l <log) -eq 2', tries => 5`, "returns", "try\ntry"},
		{`command => 'kill -9 $$'`, "returns=failure", ""},
		{`command => 'echo "[$A][$HOME][$INHERITED][$PATH]" >log', environment => ['A=1', 'A=$B c']`, "returns", "[$B c][][yes][/usr/bin:/bin]"},
		{`command => 'umask >log', umask => '27'`, "returns", "0027"},
		{`command => ['sh', '-c', 'echo "$0" >log', '$HOME *'], provider => posix`, "returns", "$HOME *"},
		{`command => '~/script plain words', provider => posix`, "returns", "plain words"},
		{`command => 'cd / && true', provider => posix`, "returns=failure", ""},
		{`cwd => '~/none'`, "returns=failure", ""},
		{`user => 'no such user'`, "returns=failure", ""},
		{`provider => powershell, subscribe => Notify['n']`, "resource=failure", ""},
		{`refresh => 'echo other >>log', subscribe => Notify['n']`, "returns refresh", "ran\nother"},
		{`refreshonly => true, creates => '~/there', subscribe => Notify['n']`, "refresh", ""},
	} {
		site := applytest.New(t)
		site.Put("there", `script=echo "$*" >log`)
		site.Must(os.Chmod(site.Path("script"), 0o755))
		if !strings.HasPrefix(c.attributes, "command") {
			c.attributes += `, command => 'echo ran >>log'`
		}
		if c.did != "" {
			c.did = "Exec[e] " + c.did
		}
		site.Apply("notify { 'n': } exec { 'e': "+c.attributes+" }", "Notify[n] message\n"+c.did)
		site.Expect("the log of "+c.attributes, site.Read("log"), c.log)
	}
}

func TestExecLogsOutput(t *testing.T) {
	site := applytest.New(t)
	report, err := site.Run(t.Context(), `
		exec { 'echo quiet':; 'echo asked >&2': logoutput => true; 'echo failed; false':; 'echo hidden; false': logoutput => false }`)
	site.Must(err)
	var logged []string
	for _, entry := range report.Logs {
		logged = append(logged, entry.Message)
	}
	site.Expect("the log", strings.Join(logged, " "), "asked failed")
}
