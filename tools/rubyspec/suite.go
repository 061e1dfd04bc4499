package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

var (
	//go:embed harness.rb
	harnessCode string
	//go:embed oracle.rb
	oracleCode string
)

// timePerFile stops a spec file that blocks, which the limit on steps would not catch.
const timePerFile = 20 * time.Second

// outsideExamples starts the name of a result that is about the loading of a file or of a group.
const outsideExamples = "outside examples: "

type outcome string

const (
	passed  outcome = "passed"
	refused outcome = "refused"
	// A failure becomes one of the three outcomes after it, once real Ruby has been asked.
	failed      outcome = "failed"
	failsInRuby outcome = "fails in Ruby too"
	deviation   outcome = "deviation"
	wrong       outcome = "wrong"
)

type result struct {
	file, name string
	outcome    outcome
	detail     string
}

// suite is a checkout of ruby/spec, with what is needed to run it.
type suite struct {
	root, mspecLib   string
	scratch, harness string
	library          *vm.Library
	programs         programCache
}

func newSuite(mspec, root string) (*suite, error) {
	version, err := exec.Command("ruby", "-e", "print RUBY_VERSION").Output()
	if err != nil || !strings.HasPrefix(string(version), "3.1.") {
		return nil, errors.New("failures are compared with Ruby 3.1, which is not on the PATH")
	}
	s := &suite{library: ruby.Library()}
	if s.root, err = filepath.Abs(root); err != nil {
		return nil, err
	}
	if s.mspecLib, err = filepath.Abs(filepath.Join(mspec, "lib")); err != nil {
		return nil, err
	}
	if s.scratch, err = os.MkdirTemp("", "rubyspec"); err != nil {
		return nil, err
	}
	s.harness = filepath.Join(s.scratch, "harness.rb")
	return s, os.WriteFile(s.harness, []byte(harnessCode), 0o600)
}

// helper is the file that each spec requires. It is never run, since it insists on a newer Ruby.
func (s *suite) helper() string { return filepath.Join(s.root, "spec_helper.rb") }

func (s *suite) runFile(path string) ([]result, error) {
	results, err := s.interpret(path)
	if err != nil {
		return nil, fmt.Errorf("loading mspec: %w", err)
	}
	if slices.ContainsFunc(results, func(r result) bool { return r.outcome != refused }) {
		s.compareWithRuby(path, results)
	}
	results, err = countUnreached(path, results)
	for i := range results {
		results[i].file = strings.TrimPrefix(path, s.root+string(filepath.Separator))
	}
	return results, err
}

// compareWithRuby runs the file in real Ruby. That skips the refused examples too,
// so an example that only lacks what one of those would have left behind fails in both.
func (s *suite) compareWithRuby(path string, results []result) {
	var skipped strings.Builder
	for _, r := range results {
		if r.outcome == refused {
			skipped.WriteString(r.name + "\x00")
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), timePerFile)
	defer cancel()
	command := exec.CommandContext(ctx, "ruby", "--disable-gems", "-EUTF-8", "-I", s.mspecLib, "-e", oracleCode, s.harness, path, s.helper())
	command.Stdin = strings.NewReader(skipped.String())
	// If Ruby ends early, the failures that it has not confirmed stay wrong.
	output, _ := command.Output()
	rubysFailures := strings.Split(string(output), "\x00")
	for i, r := range results {
		switch {
		case r.outcome == passed && slices.Contains(rubysFailures, r.name):
			results[i].outcome = wrong
			results[i].detail = "this passes, but fails in Ruby 3.1"
			// The suite asks for the wording of later versions, which leave out the receiver's contents too.
			if strings.HasPrefix(r.name, "NoMethodError#message ") {
				results[i].outcome = deviation
			}
		case r.outcome != failed:
		case slices.Contains(rubysFailures, r.name) || slices.Contains(rubysFailures, outsideExamples+"loading"):
			results[i].outcome = failsInRuby
		case isDeviation(r):
			results[i].outcome = deviation
		default:
			results[i].outcome = wrong
		}
	}
}

// isDeviation recognises where the interpreter differs from Ruby on purpose: the message about a missing method leaves
// out the contents of the receiver, and a backtrace has no lines for built-in methods.
func isDeviation(r result) bool {
	expectsError := strings.Contains(r.name, "NoMethodError") || strings.Contains(r.name, "NameError")
	showsBacktrace := strings.Contains(r.name, "backtrace") && strings.Contains(r.detail, ":in `")
	return expectsError && strings.Contains(r.detail, " for an instance of ") || showsBacktrace
}

// countUnreached replaces the refusals outside examples by one for each example of the file that never ran.
func countUnreached(path string, results []result) ([]result, error) {
	isRefusedLoad := func(r result) bool { return r.outcome == refused && strings.HasPrefix(r.name, outsideExamples) }
	first := slices.IndexFunc(results, isRefusedLoad)
	if first < 0 {
		return results, nil
	}
	refusal := results[first]
	results = slices.DeleteFunc(results, isRefusedLoad)
	text, err := os.ReadFile(path)
	exampleStart := regexp.MustCompile(`(?m)^\s*it(_behaves_like)? `)
	written := len(exampleStart.FindAll(text, -1))
	unreached := max(1, written-len(results))
	return append(results, slices.Repeat([]result{refusal}, unreached)...), err
}
