// Package applytest lets tests apply Puppet code to a temporary folder, through
// the real compiler, harness and providers, and compare the outcome as text.
package applytest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Site is a folder that stands for a machine. In code and in expectations it is spelled "~".
type Site struct {
	T   testing.TB
	Dir string
	// Options apply to the next run.
	Options apply.Options
	// Functions are extra functions that code can call, beside the built-in ones.
	Functions []lang.Function
}

// New returns an empty site with a VarDir of its own. Modules are the folders in ~/modules.
func New(t testing.TB) *Site {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return At(t, dir, t.TempDir())
}

// At returns a site in existing folders.
func At(t testing.TB, dir, varDir string) *Site {
	content := apply.ModuleFiles(func(name string) (string, bool) { return filepath.Join(dir, "modules", name), true })
	return &Site{T: t, Dir: dir, Options: apply.Options{Types: providers.Types(), VarDir: varDir, Content: content}}
}

// prelude lets code run commands in the site, and note their order in ~/log with mark { WORD: }.
const prelude = `Exec { path => '/usr/bin:/bin', cwd => '~/', provider => shell }
define mark($refreshonly = false) { exec { $title: command => "echo ${title} >>log", refreshonly => $refreshonly } } `

// Run compiles and applies code.
func (s *Site) Run(ctx context.Context, code string) (*apply.Report, error) {
	s.T.Helper()
	var schemas []*resource.Schema
	for _, t := range s.Options.Types {
		schema := *t.Schema
		// Tests use the types of modules without installing them.
		schema.Module = ""
		schemas = append(schemas, &schema)
	}
	// The prelude is put on the first line, so that the lines of the code keep their numbers.
	code = strings.ReplaceAll(prelude, "\n", " ") + code
	code = strings.ReplaceAll(code, "~/", s.Dir+"/")
	env, err := lang.OpenEnvironment(lang.Options{Code: code, Schemas: schemas, Functions: s.Functions})
	s.Must(err)
	node := lang.Node{Name: "node1"}
	compiled, err := env.Compile(context.WithoutCancel(ctx), node)
	s.Must(err)
	options := s.Options
	options.Resolve = func(ctx context.Context, call value.Deferred) (value.Value, error) {
		return env.Resolve(ctx, node, call)
	}
	return apply.Run(ctx, compiled, options)
}

// Apply applies code, and checks the [Site.Digest] of the run.
func (s *Site) Apply(code, want string) *apply.Report {
	s.T.Helper()
	report, err := s.Run(s.T.Context(), code)
	s.Must(err)
	if got := s.Digest(report); got != trimLines(want) {
		s.T.Fatalf("the run did\n%s\nwant\n%s\nfor\n%s\n%s", got, trimLines(want), code, messages(report))
	}
	return report
}

// Add lets code use resource types that are not built in.
func (s *Site) Add(types ...resource.Type) { s.Options.Types = append(s.Options.Types, types...) }

// Use gives a type another provider.
func (s *Site) Use(typeName string, newProvider func(*resource.Host) resource.Provider) {
	for i := range s.Options.Types {
		if s.Options.Types[i].Schema.Name == typeName {
			s.Options.Types[i].NewProvider = newProvider
		}
	}
}

// Fails checks that a run is refused or has a failure, with a message that contains complaint.
func (s *Site) Fails(code, complaint string) {
	s.T.Helper()
	report, err := s.Run(s.T.Context(), code)
	said := fmt.Sprint(err)
	if err == nil && strings.Contains(s.Digest(report), "=failure") {
		said = messages(report)
	}
	if !strings.Contains(said, complaint) {
		s.T.Fatalf("want a failure with %q, got\n%s\nfor\n%s", complaint, said, code)
	}
}

// Converge checks that noop changes nothing, that a run's digest equals want, and that a second run changes nothing.
func (s *Site) Converge(code, want string) *apply.Report {
	s.T.Helper()
	before := s.Tree(".")
	s.Options.Noop = true
	_, err := s.Run(s.T.Context(), code)
	s.Must(err)
	s.Options.Noop = false
	s.Expect("after noop the site", s.Tree("."), before)
	report := s.Apply(code, want)
	s.Apply(code, "")
	return report
}

// Digest summarises a report, with one line for each resource that anything happened to, such as "File[~/a] content mode=failure".
// An event shows as its property, or as "refresh" or "resource", followed by its status unless that is success.
func (s *Site) Digest(report *apply.Report) string {
	var lines []string
	for _, status := range report.Resources {
		words := []string{strings.ReplaceAll(status.Ref().String(), s.Dir, "~")}
		for _, event := range status.Events {
			word := event.Property
			if event.Refresh {
				word = "refresh"
			} else if word == "" {
				word = "resource"
			}
			words = append(words, strings.TrimSuffix(word+"="+string(event.Status), "=success"))
		}
		if status.RefreshPending {
			words = append(words, "refresh=noop")
		}
		if status.Skipped != "" {
			words = append(words, "skipped")
		}
		if len(words) > 1 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func messages(report *apply.Report) (text string) {
	for _, status := range report.Resources {
		for _, event := range status.Events {
			text += status.Ref().String() + ": " + event.Message + "\n"
		}
	}
	return text
}

// Path returns the path of a name in the site.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Put writes files of mode 0644, each given as "name" or "name=content", in directories of mode 0755.
func (s *Site) Put(files ...string) {
	s.T.Helper()
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		path := s.Path(name)
		s.Must(os.MkdirAll(filepath.Dir(path), 0o755))
		s.Must(os.WriteFile(path, []byte(content), 0o644))
		// The modes are set again, because the umask may have narrowed them.
		s.Must(os.Chmod(path, 0o644))
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			s.Must(os.Chmod(s.Path(dir), 0o755))
		}
	}
}

// Read returns the content of a file, or "" if there is none.
func (s *Site) Read(name string) string {
	data, _ := os.ReadFile(s.Path(name))
	return string(data)
}

// Tree lists everything below a directory, one entry a line: "dir/ 755", "file 644 content" or "link -> target".
func (s *Site) Tree(name string) string {
	s.T.Helper()
	var lines []string
	root := os.DirFS(s.Path(name))
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		info, err := fs.Lstat(root, path)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			lines = append(lines, fmt.Sprintf("%s/ %o", path, info.Mode().Perm()))
		case info.Mode().IsRegular():
			content := s.Read(filepath.Join(name, path))
			lines = append(lines, fmt.Sprintf("%s %o %s", path, info.Mode().Perm(), content))
		default:
			target, _ := fs.ReadLink(root, path)
			lines = append(lines, path+" -> "+strings.ReplaceAll(target, s.Dir, "~"))
		}
		return nil
	})
	s.Must(err)
	return strings.Join(lines, "\n")
}

// Expect compares two texts, apart from blank lines and the space around lines.
func (s *Site) Expect(what, got, want string) {
	s.T.Helper()
	got = strings.ReplaceAll(got, s.Dir, "~")
	if trimLines(got) != trimLines(want) {
		s.T.Fatalf("%s is\n%s\nwant\n%s", what, trimLines(got), trimLines(want))
	}
}

// Must ends the test on an error.
func (s *Site) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// trimLines removes blank lines, and the space around the others.
func trimLines(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}
