// Package survey finds, without compiling any node, the parts of an environment that need Ruby or are not supported.
package survey

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/hiera"
)

// Survey holds the findings for a whole environment.
type Survey struct {
	// Parts has the environment's own code first, and then the modules by name.
	Parts []*Part
}

// Part is a module, or the environment's own code.
type Part struct {
	// Name is empty for the environment's own code.
	Name string
	// Files counts the manifests and templates that were read.
	Files    int
	Findings []Finding
}

// Finding is one place in the code that needs Ruby or is not supported.
type Finding struct {
	// Unsupported is false if the feature works when Ruby is installed.
	Unsupported bool
	// NeedsLibrary is set for a type or a provider that runs on Puppet's Ruby library, on each node that uses it.
	NeedsLibrary bool
	// What names the feature. The text is the same for every use of that feature, so findings can be grouped by it.
	What string
	File string
	Line int
}

type surveyor struct {
	env     *environment.Environment
	program *eval.Program
	part    *Part
	// interpreted records, for each Ruby file that has been read, whether the built-in interpreter can run it.
	interpreted map[string]bool
	// declared holds the outcome of running each Ruby type's declaration.
	declared map[string]error
}

// Take surveys an environment. An error means that its files cannot be listed.
func Take(env *environment.Environment, program *eval.Program) (Survey, error) {
	s := &surveyor{env: env, program: program, part: &Part{}, interpreted: map[string]bool{}, declared: map[string]error{}}
	manifests, err := env.ManifestFiles()
	if err != nil {
		return Survey{}, err
	}
	for _, path := range manifests {
		s.code(path)
	}
	s.hiera(env.HieraConfig)
	if env.Dir != "" {
		s.puppetfile()
		err = s.folder(env.Dir, "functions", "types")
	}
	survey := Survey{Parts: []*Part{s.part}}
	for _, module := range env.Modules() {
		s.part = &Part{Name: module.Name}
		survey.Parts = append(survey.Parts, s.part)
		err = errors.Join(err, s.folder(module.Dir, "manifests", "functions", "types", "templates"))
	}
	for _, part := range survey.Parts {
		slices.SortFunc(part.Findings, func(a, b Finding) int {
			return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.What, b.What))
		})
		part.Findings = append([]Finding{}, slices.Compact(part.Findings)...)
	}
	return survey, err
}

// folder surveys a module or an environment: its hiera.yaml, its Ruby, and the code in the given subfolders.
func (s *surveyor) folder(dir string, codeFolders ...string) error {
	s.hiera(filepath.Join(dir, "hiera.yaml"))
	err := eachFile(filepath.Join(dir, "lib"), s.plugin)
	for _, name := range codeFolders {
		visit := func(path, _ string) {
			// Manifests count everywhere but among the templates, where they are only text. Other files count only there.
			inTemplates := name == "templates"
			isManifest := filepath.Ext(path) == ".pp"
			if inTemplates != isManifest {
				s.code(path)
			}
		}
		err = errors.Join(err, eachFile(filepath.Join(dir, name), visit))
	}
	return err
}

func eachFile(dir string, visit func(path, relative string)) error {
	// The separator makes the walk enter a folder that is a link.
	root := dir + string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if path == root && !environment.Exists(root) {
			return nil
		}
		if err == nil && !entry.IsDir() {
			visit(path, filepath.ToSlash(strings.TrimPrefix(path, root)))
		}
		return err
	})
}

func (s *surveyor) needsRuby(at diag.Location, what string) {
	s.part.Findings = append(s.part.Findings, Finding{What: what, File: at.File, Line: at.Line})
}

func (s *surveyor) needsLibrary(at diag.Location, what string) {
	s.part.Findings = append(s.part.Findings, Finding{NeedsLibrary: true, What: what, File: at.File, Line: at.Line})
}

func (s *surveyor) unsupported(at diag.Location, what string) {
	s.part.Findings = append(s.part.Findings, Finding{Unsupported: true, What: what, File: at.File, Line: at.Line})
}

func (s *surveyor) recordErrors(path string, err error) {
	for _, part := range diag.Split(err) {
		if located, ok := errors.AsType[*diag.Error](part); ok {
			s.unsupported(located.Location, located.Message)
		} else if part != nil {
			s.unsupported(diag.Location{File: path}, part.Error())
		}
	}
}

func (s *surveyor) hiera(path string) {
	if path == "" {
		return
	}
	functions, err := hiera.Backends(s.env, path)
	s.recordErrors(path, err)
	for _, name := range functions {
		s.function(diag.Location{File: path}, "the Hiera back end "+name, name)
	}
}

// plugin checks Ruby files of a module. Functions are checked only where they are used.
func (s *surveyor) plugin(path, relative string) {
	name, isRuby := strings.CutSuffix(filepath.Base(path), ".rb")
	at := diag.Location{File: path}
	switch {
	case !isRuby:
	case relative == "facter/"+name+".rb" && !s.runsInInterpreter(path):
		s.needsRuby(at, "custom facts")
	case relative == "puppet/type/"+name+".rb" && s.program.IsRubyType(name):
		s.needsLibrary(at, "the resource type "+name)
	case strings.HasPrefix(relative, "puppet/provider/"):
		s.providerFile(at, filepath.Base(filepath.Dir(path)), name)
	case strings.HasPrefix(relative, "puppet/reports/"):
		s.needsRuby(at, "the report processor "+name+", as an action")
	case strings.HasPrefix(relative, "puppet/indirector/"):
		s.unsupported(at, "a terminus of Puppet's indirector")
	case strings.HasPrefix(relative, "puppet/face/"):
		s.unsupported(at, "a subcommand of puppet")
	}
}
