// Package runsetup prepares a run on this machine, in the same way for `bunraku apply` and for the agent.
//
// A run has three steps here. [Setup.GatherFacts] comes before the compile. [Setup.Options] connects the engines
// for the catalog that results. [Setup.Close] comes after the report. The caller gets the catalog, calls [apply.Run],
// and decides where module files come from and where backups and events go.
package runsetup

import (
	"cmp"
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Setup holds the state that one run needs from its facts to its report. It is not safe for concurrent use.
type Setup struct {
	// Certname is the node's name. If it is empty, [Setup.GatherFacts] sets it from the facts.
	Certname string
	// VarDir is the folder for the state that lasts between runs.
	VarDir string
	// Noop says that the run is a noop run. It sets the fact clientnoop, and is passed to modules' resource types.
	Noop bool
	// Types are the resource types that are written in Go.
	Types []resource.Type
	// ExplainRuby, if set, is told of each type and provider that runs in Ruby.
	ExplainRuby func(message string)

	// survey is the check of the managed files that went into the facts.
	survey apply.DriftSurvey
	// library is Puppet's Ruby library, which loads while the catalog is compiled. It is nil if no run has needed it.
	library *ruby.Library
	// moduleTypes is nil until there is a catalog.
	moduleTypes *ruby.Types
}

// GatherFacts calls gather, and returns a copy of its facts with the facts that Puppet adds for a run, and the list of files
// that were edited by hand. It may be called again if the environment changes before there is a catalog.
func (s *Setup) GatherFacts(ctx context.Context, env *lang.Environment, gather func() (*value.Hash, error)) (*value.Hash, error) {
	// A library that was loaded for another environment may have seen that environment's modules.
	s.library.Close()
	s.library = ruby.Preload(env.LibDirs(), s.VarDir)

	// Gathering mostly waits for programs, so the managed files are read meanwhile.
	surveyErr := make(chan error)
	go func() {
		var err error
		s.survey, err = apply.SurveyDrift(ctx, s.VarDir)
		surveyErr <- err
	}()
	gathered, gatherErr := gather()
	if err := errors.Join(gatherErr, <-surveyErr); err != nil {
		return nil, err
	}

	all := gathered.Clone()
	s.survey.AddFact(all)
	s.Certname = cmp.Or(s.Certname, facts.NodeName(all))
	all.Put("clientcert", value.String(s.Certname))
	if version, known := all.Lookup("puppetversion"); known {
		all.Put("clientversion", version)
	}
	all.Put("clientnoop", value.Boolean(s.Noop))
	return all, nil
}

// Options returns the caller's options, completed with the types, providers, facts and Deferred functions for a catalog.
// Call it at most once, with the environment that was last given to [Setup.GatherFacts].
func (s *Setup) Options(options apply.Options, env *lang.Environment, node lang.Node, compiled *catalog.Catalog) apply.Options {
	s.moduleTypes = ruby.NewTypes(ruby.Options{
		LibDirs:   env.LibDirs(),
		Catalog:   compiled,
		Facts:     node.Facts,
		VarDir:    s.VarDir,
		Noop:      s.Noop,
		Preloaded: s.library,
		Explain:   s.ExplainRuby,
	})
	options.Types = s.Types
	options.AdaptType = env.NativeType
	options.FindType = env.WithNativeHint(s.moduleTypes.Find)
	options.FindProvider = s.moduleTypes.FindProvider
	options.Facts = node.Facts
	options.LibDirs = env.LibDirs()
	options.VarDir = s.VarDir
	options.Survey = s.survey
	options.Resolve = func(ctx context.Context, call value.Deferred) (value.Value, error) {
		return env.Resolve(ctx, node, call)
	}
	return options
}

// Close ends the run's Ruby. Call it only once the report is safe, since a module may have left a reboot for this moment.
func (s *Setup) Close() error {
	s.library.Close()
	if s.moduleTypes == nil {
		return nil
	}
	return s.moduleTypes.Close()
}
