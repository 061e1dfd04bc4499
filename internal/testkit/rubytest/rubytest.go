// Package rubytest compares the built-in interpreter with real Ruby, in tests.
//
// A snippet's answer is the result of inspect on its value, or else the class of the exception that it raises.
package rubytest

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

const (
	// answerMark starts the line of an answer in a .cases file.
	answerMark = "# => "
	// mostSteps ends a snippet that would run for ever.
	mostSteps = 20_000_000
)

// oracle answers snippets in real Ruby.
//
//go:embed oracle.rb
var oracle string

// Evaluate runs a snippet in a new interpreter. An error means that the interpreter does not support the code, or reached a
// limit.
func Evaluate(library *vm.Library, code string) (string, error) {
	program, err := syntax.Parse(&diag.Source{Name: "snippet.rb", Text: code})
	if _, refused := errors.AsType[*syntax.UnsupportedError](err); refused {
		return "", err
	}
	if err != nil {
		return "raises SyntaxError", nil //nolint:nilerr // The mistake is the snippet's answer.
	}
	spent := 0
	spend := func(steps int) error {
		spent += steps
		if spent > mostSteps {
			return errors.New("too many steps")
		}
		return nil
	}
	m := vm.New(library, vm.Options{Spend: spend})
	answer, err := m.Run(func() vm.Value { return m.Inspect(m.Execute(program)) })
	if exception, raised := errors.AsType[*vm.Error](err); raised {
		return "raises " + exception.Class, nil
	}
	if err != nil {
		return "", err
	}
	return answer.(string), nil
}

// AskRuby returns real Ruby's answers. It skips the test unless Ruby 3.1 is installed.
func AskRuby(t *testing.T, snippets []string) []string {
	t.Helper()
	version, err := exec.Command("ruby", "-e", "print RUBY_VERSION").Output()
	if err != nil || !strings.HasPrefix(string(version), "3.1.") {
		t.Skip("this test compares with Ruby 3.1, which is not on the PATH")
	}
	input, err := json.Marshal(snippets)
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command("ruby", "-W0", "-EUTF-8", "--disable-did_you_mean", "--disable-error_highlight", "-e", oracle)
	command.Stdin = strings.NewReader(string(input))
	output, err := command.Output()
	lines := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	if err != nil || len(lines) != len(snippets) {
		t.Fatalf("Ruby gave %d answers to %d snippets: %v", len(lines), len(snippets), err)
	}
	answers := make([]string, len(lines))
	for i, line := range lines {
		// A []byte is read from Base64.
		var answer []byte
		if err := json.Unmarshal([]byte(`"`+line+`"`), &answer); err != nil {
			t.Fatal(err)
		}
		answers[i] = string(answer)
	}
	return answers
}

// Compare checks snippets against real Ruby. A wrong answer fails the test, and so do refusals beyond the given share.
func Compare(t *testing.T, library *vm.Library, snippets []string, mostRefused float64) {
	t.Helper()
	refused := 0
	for i, want := range AskRuby(t, snippets) {
		got, err := Evaluate(library, snippets[i])
		switch {
		case err != nil && strings.Contains(err.Error(), "a fault in Bunraku"):
			t.Errorf("%s\n\t%v", snippets[i], err)
		case err != nil:
			refused++
		case got != want:
			t.Errorf("%s\n\tgives %s\n\tRuby: %s", snippets[i], got, want)
		}
	}
	t.Logf("%d snippets, %d refused", len(snippets), refused)
	if float64(refused) > mostRefused*float64(len(snippets)) {
		t.Errorf("%d of %d snippets were refused", refused, len(snippets))
	}
}

// CheckRecorded runs the files testdata/*.cases, each snippet in an empty folder. None may be refused.
//
// A snippet is one line, or several up to a line that does not end in a backslash. The next line is "# => " and Ruby's answer.
// With RECORD=1 in the environment the answers are first written anew, so a new snippet needs none.
func CheckRecorded(t *testing.T, library *vm.Library) {
	t.Helper()
	for _, path := range caseFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			snippets, answers := readCases(t, path)
			if os.Getenv("RECORD") != "" {
				answers = record(t, path, snippets)
			}
			if len(answers) != len(snippets) {
				t.Fatal("a snippet has no answer; run the test with RECORD=1")
			}
			for i, snippet := range snippets {
				t.Chdir(t.TempDir())
				got, err := Evaluate(library, snippet)
				if err != nil || oneLine(got) != answers[i] {
					t.Errorf("%s\n\tgives %s %v\n\tRuby: %s", snippet, got, err, answers[i])
				}
			}
		})
	}
}

func oneLine(answer string) string { return strings.ReplaceAll(answer, "\n", `\n`) }

func readCases(t *testing.T, path string) (snippets, answers []string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	pending := ""
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n")
		if answer, isAnswer := strings.CutPrefix(line, answerMark); isAnswer {
			answers = append(answers, answer)
		} else if start, goesOn := strings.CutSuffix(line, `\`); goesOn {
			pending += start + "\n"
		} else if pending+line != "" {
			snippets = append(snippets, pending+line)
			pending = ""
		}
	}
	return snippets, answers
}

// record asks Ruby for the answers, and writes the file anew with them.
func record(t *testing.T, path string, snippets []string) []string {
	answers := AskRuby(t, snippets)
	var text strings.Builder
	for i, snippet := range snippets {
		answers[i] = oneLine(answers[i])
		fmt.Fprintf(&text, "%s\n%s%s\n", strings.ReplaceAll(snippet, "\n", "\\\n"), answerMark, answers[i])
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	return answers
}

// RecordedSnippets returns the snippets of the files testdata/*.cases.
func RecordedSnippets(t *testing.T) []string {
	t.Helper()
	var all []string
	for _, path := range caseFiles(t) {
		snippets, _ := readCases(t, path)
		all = append(all, snippets...)
	}
	return all
}

func caseFiles(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*.cases")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no cases: %v", err)
	}
	return paths
}
