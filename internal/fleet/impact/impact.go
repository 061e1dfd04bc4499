// Package impact works out what a change of code would do to nodes, for `bunraku impact`. A node is compiled with the
// old and the new code, and each compile gives an [Outcome]. [Compare] turns the two into a [Result], and a [Report]
// groups the nodes that change alike.
//
// Outcomes hold secrets. A Result holds none, and may leave the process.
package impact

import (
	"context"
	"regexp"
	"slices"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Outcome is the result of compiling a node with either the old or the new code.
type Outcome struct {
	// Dir is the environment's folder.
	Dir string
	// Error is set in place of a Catalog.
	Error   string
	Catalog *catalog.Catalog
	Exports []*catalog.Resource
	// Decrypted are the plaintexts that the compile took from eyaml or unwrapped.
	Decrypted []string
	// Types are the resource types that have a provider in Go. Schema knows the other types too, and gives nil for a class or defined type.
	Types  []resource.Type
	Schema func(typeName string) *resource.Schema
	// Sources are the catalog's module files, by paths such as "modules/ntp/ntp.conf". Read gives the content of one.
	Sources map[string]api.Source
	Read    func(sha256 string) (string, error)
}

// Verdict sums up a node's result.
type Verdict string

// The verdicts.
const (
	// Broken is a node that gains a compile error, a cycle or another reason to refuse its catalog.
	Broken Verdict = "broken"
	// Unknown is a node that could not be compiled at all, as when the classifier fails.
	Unknown Verdict = "unknown"
	Changed Verdict = "changed"
	// Fixed is a node that compiles only with the new code.
	Fixed Verdict = "fixed"
	// Failing is a node that has the same compile error both ways.
	Failing Verdict = "failing"
	// Skipped is a node that has never sent facts.
	Skipped   Verdict = "skipped"
	Unchanged Verdict = "unchanged"
)

// Verdicts lists them, gravest first.
func Verdicts() []Verdict {
	return []Verdict{Broken, Unknown, Changed, Fixed, Failing, Skipped, Unchanged}
}

// Result is what the change would do to one node.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Error is why there is no new catalog, and OldError why there is no old one.
	Error    string `json:"error,omitempty"`
	OldError string `json:"old_error,omitempty"`
	// In a cycle each resource comes before the next, and the last before the first.
	NewCycles   [][]string `json:"new_cycles,omitempty"`
	FixedCycles [][]string `json:"fixed_cycles,omitempty"`
	// NewFailures are the new problems that do not stop the compile, but make the agent refuse the catalog or fail a resource.
	NewFailures []string           `json:"new_failures,omitempty"`
	Catalog     catalog.Difference `json:"catalog,omitzero"`
	Exports     catalog.Difference `json:"exports,omitzero"`
	Files       []FileChange       `json:"files,omitempty"`
	Refreshes   []Refresh          `json:"refreshes,omitempty"`
	// Limits say what the comparison could not see.
	Limits []string `json:"limits,omitempty"`
}

// Compare returns the differences between a node's old and new outcome.
func Compare(ctx context.Context, facts *value.Hash, from, to Outcome) Result {
	folders := newFolders(from.Dir, to.Dir)
	old := newSide(from, folders)
	now := newSide(to, folders)
	if from.Catalog == nil || to.Catalog == nil {
		return compareErrors(old, now)
	}
	c := comparison{from: old, to: now}
	c.Catalog = catalog.Diff(old.Catalog, now.Catalog, c.isSecret)
	c.Exports = catalog.Diff(&catalog.Catalog{Resources: old.Exports}, &catalog.Catalog{Resources: now.Exports}, c.isSecret)
	if c.Catalog.IsEmpty() && c.Exports.IsEmpty() && sameSources(from.Sources, to.Sources) {
		return Result{Verdict: Unchanged}
	}
	old.rehearse(ctx, facts)
	now.rehearse(ctx, facts)
	c.secrets = findSecrets(old, now)
	c.room = maxShownTotal
	c.compareFiles()
	c.compareGraphs(facts)
	if !c.Exports.IsEmpty() {
		c.Limits = append(c.Limits, "Exports change. What that does to the nodes that collect them is not shown.")
	}
	c.conceal()
	switch {
	case len(c.NewCycles)+len(c.NewFailures) > 0:
		c.Verdict = Broken
	case c.Catalog.IsEmpty() && c.Exports.IsEmpty() && len(c.Files) == 0:
		return Result{Verdict: Unchanged}
	default:
		c.Verdict = Changed
	}
	return c.Result
}

// comparison holds the state while two catalogs are compared, and builds the result.
type comparison struct {
	Result
	from, to *side
	secrets  *redactor
	// room is how many more bytes of content the result may show.
	room int
	// rewritten holds the resources whose content would change on the machine.
	rewritten map[catalog.Ref]bool
	// identities holds the old resources by the thing that each manages, such as a file's path.
	identities map[catalog.Ref]*catalog.Resource
}

func (c *comparison) isSecret(typeName, parameter string) bool {
	return c.from.isSecret(typeName, parameter) || c.to.isSecret(typeName, parameter)
}

// compareErrors gives the result for a node that fails to compile on at least one side.
func compareErrors(from, to *side) Result {
	secrets := findSecrets(from, to)
	r := Result{Verdict: Broken, OldError: secrets.mask(from.Error), Error: secrets.mask(to.Error)}
	lineNumbers := regexp.MustCompile(`:\d+`)
	switch {
	case to.Error == "":
		r.Verdict = Fixed
	case lineNumbers.ReplaceAllString(from.Error, "") == lineNumbers.ReplaceAllString(to.Error, ""):
		r.Verdict = Failing
		r.OldError = ""
	}
	return r
}

// missing returns the candidates whose key is not among the keys of list.
func missing[T any](list, candidates []T, key func(T) string) []T {
	known := make(map[string]bool, len(list))
	for _, item := range list {
		known[key(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(item T) bool { return known[key(item)] })
}
