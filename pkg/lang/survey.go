package lang

import (
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/survey"
)

// Survey lists the parts of an environment's code that need Ruby or are not supported.
type Survey struct {
	// Parts has the environment's own code first, and then the modules by name.
	Parts []*SurveyPart `json:"parts"`
}

// SurveyPart is a module, or the environment's own code.
type SurveyPart struct {
	// Name is empty for the environment's own code.
	Name string `json:"module"`
	// Files counts the manifests and templates that were read.
	Files    int             `json:"files"`
	Findings []SurveyFinding `json:"findings"`
}

// SurveyFinding is one place that needs Ruby or is not supported.
type SurveyFinding struct {
	// Unsupported is false if the feature works when Ruby is installed.
	Unsupported bool `json:"unsupported"`
	// NeedsLibrary is set for a type or a provider that runs on Puppet's Ruby library, on each node that uses it.
	NeedsLibrary bool `json:"needs_library,omitempty"`
	// What names the feature. The text is the same for every use of that feature, so findings can be grouped by it.
	What string `json:"what"`
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// Survey reads all the code of the environment and its modules, and runs only the declarations of Ruby types.
// It therefore also covers code that no node uses, but misses names that are computed at run time.
func (e *Environment) Survey() (Survey, error) {
	taken, err := survey.Take(e.files, e.program)
	var result Survey
	for _, part := range taken.Parts {
		findings := make([]SurveyFinding, len(part.Findings))
		for i, finding := range part.Findings {
			findings[i] = SurveyFinding(finding)
		}
		result.Parts = append(result.Parts, &SurveyPart{Name: part.Name, Files: part.Files, Findings: findings})
	}
	return result, err
}

// HasRubyProvider reports whether a module, or Puppet's library, has a provider for a built-in type.
func (e *Environment) HasRubyProvider(typeName, provider string) bool {
	return survey.HasRubyProvider(e.files, typeName, provider)
}

// FunctionNeedsRuby reports whether a function has syntax or a constant that the built-in interpreter lacks.
func (e *Environment) FunctionNeedsRuby(name string) bool {
	found, err := e.program.FindFunction(name)
	if err != nil || found.Ruby == "" {
		return false
	}
	refusals, err := ruby.Check(vm.ParseFile(found.Ruby))
	return err != nil || len(refusals) > 0
}

// AgentHasFunction reports whether a Deferred call could use a function on a node. An agent has the built-in functions
// and those in Ruby, but none that is written in Puppet's language.
func (e *Environment) AgentHasFunction(name string) bool {
	_, isBuiltIn := e.program.NativeFunction(name)
	_, isPlugin := e.program.Loader().RubyFunction(name)
	return isBuiltIn || isPlugin
}

// ModulePath returns the folders in which modules are looked for. They need not exist.
func (e *Environment) ModulePath() []string { return slices.Clone(e.files.ModulePath) }

// UnlistedModuleDirs returns the folders into which the environment's Puppetfile installs modules, and that are not on its module path.
func (e *Environment) UnlistedModuleDirs() []string {
	// The survey reports a Puppetfile that cannot be read.
	modules, _ := survey.ReadPuppetfile(e.files.Dir)
	var dirs []string
	for _, module := range modules {
		isListed := slices.ContainsFunc(e.files.ModulePath, func(entry string) bool {
			absolute, err := filepath.Abs(entry)
			return err == nil && absolute == module.Folder
		})
		if !isListed && e.files.Module(module.Name) == nil && !slices.Contains(dirs, module.Folder) {
			dirs = append(dirs, module.Folder)
		}
	}
	return dirs
}
