package migrate

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// CustomFacts runs the custom facts of an environment on this machine, to find those that an agent could not gather.
// Their values are of no use, since they describe this machine.
type CustomFacts struct {
	gatherer ruby.Facts
	// own holds this machine's built-in facts.
	own *value.Hash
	// trials holds the outcome for each kind of system.
	trials map[string]*factTrial
}

// factTrial is the outcome of running the custom facts once.
type factTrial struct {
	// unknown holds, by name, the facts that could not be gathered in whole or in part.
	unknown map[string]value.Value
	// inRuby lists the files that the interpreter cannot run.
	inRuby []string
	// err is set if it is impossible to tell which facts are missing. Every run would then fail.
	err error
}

// NewCustomFacts gathers this machine's built-in facts. The settings stand for an agent's, and the inspector answers facts that ask a built-in type.
func NewCustomFacts(ctx context.Context, code *lang.Environment, agentSettings *value.Hash, inspector ruby.Inspector) (*CustomFacts, error) {
	own, err := facts.Gather(ctx, facts.Options{})
	gatherer := ruby.Facts{
		LibDirs:   code.LibDirs(),
		Settings:  code.Settings().Merge(agentSettings),
		Inspector: inspector,
		Log:       func(string, string) {},
	}
	return &CustomFacts{gatherer: gatherer, own: own, trials: map[string]*factTrial{}}, err
}

// TryHere runs the facts as for this machine.
func (c *CustomFacts) TryHere(ctx context.Context) { c.tryAs(ctx, c.own) }

// tryAs runs the facts as for a node, once for each kind of system. The node's own values of the built-in facts choose which
// custom ones apply. The facts of another kernel are not run, since they would load libraries that this machine lacks.
func (c *CustomFacts) tryAs(ctx context.Context, node *value.Hash) *factTrial {
	if kernel := factText(node, "kernel"); kernel != "" && !strings.EqualFold(kernel, runtime.GOOS) {
		return &factTrial{}
	}
	kind := factText(node, "os", "name") + " " + factText(node, "os", "release", "major") + " " + factText(node, "virtual")
	if c.trials[kind] != nil {
		return c.trials[kind]
	}
	builtIn := c.own.Clone()
	for name := range c.own.All() {
		if saved, found := node.Lookup(name.String()); found {
			builtIn.Set(name, saved)
		}
	}
	trial := &factTrial{unknown: map[string]value.Value{}}
	gatherer := c.gatherer
	gatherer.InWorker = func(file string) { trial.inRuby = append(trial.inRuby, file) }
	found, err := gatherer.Gather(ctx, builtIn, value.NewHash(0))
	trial.err = err
	for name, fact := range found.All() {
		if value.CheckKnown(fact) != nil {
			trial.unknown[name.String()] = fact
		}
	}
	c.trials[kind] = trial
	return trial
}

// Findings returns the findings of all trials so far.
func (c *CustomFacts) Findings() []lang.SurveyFinding {
	var findings []lang.SurveyFinding
	for _, kind := range slices.Sorted(maps.Keys(c.trials)) {
		trial := c.trials[kind]
		if trial.err != nil {
			findings = append(findings, lang.SurveyFinding{Unsupported: true, What: "the custom facts cannot be gathered: " + trial.err.Error()})
		}
		for _, name := range slices.Sorted(maps.Keys(trial.unknown)) {
			for _, unknown := range value.Unknowns(trial.unknown[name]) {
				what := "the custom fact " + unknown.Fact + ", which cannot be gathered: " + unknown.Cause
				findings = append(findings, lang.SurveyFinding{Unsupported: true, What: what})
			}
		}
		for _, file := range trial.inRuby {
			findings = append(findings, lang.SurveyFinding{What: "custom facts", File: file})
		}
	}
	return findings
}
