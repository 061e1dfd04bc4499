//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestReportsAnswerQuestionsAboutThePast(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "db", "web")
	s.write("code/environments/production/manifests/site.pp", `exec { "bad\u001b[2J": command => '/bin/false' }`)
	s.follow(0, "db", "--noop")
	s.follow(4, "web")
	failures, _ := s.operate(0, "reports", "failures", "--resource", "exec[bad*]", "--since", "7d")
	run := strings.Fields(strings.Split(failures, "\n")[1])[3]
	for args, want := range map[string]string{
		"":                  `RESOURCES \| .* web .* failed 1 failed, of 1 \| .* changed .* \| .* changed 1 changed, of 3$`,
		"--noop":            `RESOURCES \| [^|]* db [^|]* changed \(noop\) [^|]*$`,
		"changes db":        `WHAT \| [^|]* db \w{8} File\[[^|]*/db/version\] ensure: created$`,
		"failures":          `WHAT \| [^|]* web \w{8} Exec\[bad\\x1b\[2J\] returns: [^|]*$`,
		"quiet":             `^NODE LAST RUN LAST NOOP RUN$`,
		"show " + run:       `^Run ` + run + `.* of web, .* failed Exec\[bad\\x1b.* 1 failed`,
		"--status=failed d": `RESOURCES$`,
	} {
		out, _ := s.operate(0, append([]string{"reports"}, strings.Fields(args)...)...)
		if !regexp.MustCompile(want).MatchString(oneLine(out)) || strings.Contains(out, "\x1b") {
			t.Errorf("reports %s printed\n%s", args, out)
		}
	}
	for args, want := range map[string]string{"show 0000000000": "has no run", "--status ok": "not \"ok\"", "changes -r File[/a": "a reference such as", "--limit 20000": "1 to 10000 rows"} {
		if _, said := s.operate(1, append([]string{"reports"}, strings.Fields(args)...)...); !strings.Contains(said, want) {
			t.Errorf("reports %s said %q", args, said)
		}
	}
}
