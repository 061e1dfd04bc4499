package ruby

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// likelihood says whether a provider's defaultfor can hold on this node, judging by the facts alone. A higher value is likelier.
type likelihood int

const (
	ruledOut likelihood = iota
	// needsFeature means that the facts fit, but the defaultfor also asks for a feature, which only Puppet's library can check.
	needsFeature
	possible
)

var defaultforLine = regexp.MustCompile(`(?m)^[^#\n]*\bdefaultfor\b`)

// defaultProvider names the module's provider that Puppet would choose for a built-in type, if there is one.
// The library is asked only if some module's defaultfor could hold, since loading it is slow.
func (t *Types) defaultProvider(ctx context.Context, typeName string) (string, error) {
	best := ruledOut
	bestPath := ""
	for _, path := range t.providerFiles(typeName) {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		found := likelihoodOfDefault(&diag.Source{Name: path, Text: string(text)}, t.options.Facts)
		if found > best {
			best = found
			bestPath = path
		}
	}
	if best == ruledOut || best == needsFeature && !t.hasLibrary(ctx) {
		return "", ctx.Err()
	}
	answer, err := t.call(ctx, "default_provider", value.String(typeName))
	if err != nil {
		return "", fmt.Errorf("it names no provider, and the one in %s may be the default here: %w", bestPath, err)
	}
	name, found := answer.(value.String)
	if !found || t.providerFile(typeName, string(name)) == "" {
		return "", nil
	}
	return string(name), nil
}

func (t *Types) hasLibrary(ctx context.Context) bool { return t.ensureWorker(ctx) == nil }

// providerFiles lists the providers that modules add to a type.
func (t *Types) providerFiles(typeName string) []string {
	var paths []string
	for _, dir := range t.options.LibDirs {
		// Most modules have no such folder.
		entries, _ := os.ReadDir(filepath.Join(dir, "puppet", "provider", typeName))
		for _, entry := range entries {
			name, isRuby := strings.CutSuffix(entry.Name(), ".rb")
			if path := t.providerFile(typeName, name); isRuby && path != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// likelihoodOfDefault judges a provider's defaultfor calls from its source, without
// running it. Code that it cannot understand counts as possible.
func likelihoodOfDefault(source *diag.Source, facts *value.Hash) likelihood {
	mentions := len(defaultforLine.FindAllString(source.Text, -1))
	if mentions == 0 {
		return ruledOut
	}
	program, err := syntax.Parse(source)
	if err != nil {
		return possible
	}
	calls := defaultforCalls(program.Main.Body)
	if len(calls) < mentions {
		return possible
	}
	best := ruledOut
	for _, call := range calls {
		best = max(best, likelihoodOfCall(call, facts))
	}
	return best
}

// defaultforCalls finds the calls of defaultfor in a list of statements, and in its branches and blocks.
func defaultforCalls(node syntax.Node) []*syntax.Call {
	var calls []*syntax.Call
	switch node := node.(type) {
	case *syntax.Sequence:
		for _, statement := range node.Body {
			calls = append(calls, defaultforCalls(statement)...)
		}
	case *syntax.If:
		calls = append(defaultforCalls(node.Then), defaultforCalls(node.Else)...)
	case *syntax.Call:
		if node.Name == "defaultfor" {
			calls = append(calls, node)
		}
		if node.Block != nil {
			calls = append(calls, defaultforCalls(node.Block.Body)...)
		}
	}
	return calls
}

// likelihoodOfCall judges one defaultfor call by its least likely condition, since all of them must hold.
func likelihoodOfCall(call *syntax.Call, facts *value.Hash) likelihood {
	if len(call.Args) != 1 {
		return possible
	}
	conditions, isHash := call.Args[0].(*syntax.Hash)
	if !isHash {
		return possible
	}
	weakest := possible
	for _, pair := range conditions.Pairs {
		name, isLiteral := literalText(pair.Key)
		fact, isKnown := facts.Dig(name)
		switch {
		case !isLiteral:
			// A name that is computed could be any fact, so it rules nothing out.
		case name == "feature":
			weakest = min(weakest, needsFeature)
		case !isKnown || !couldMatch(pair.Value, strings.ToLower(fact.String())):
			weakest = ruledOut
		}
	}
	return weakest
}

// couldMatch reports whether a value that was given to defaultfor may fit a fact. A computed value always may.
func couldMatch(wanted syntax.Node, fact string) bool {
	switch wanted := wanted.(type) {
	case *syntax.Array:
		return slices.ContainsFunc(wanted.Elements, func(element syntax.Node) bool { return couldMatch(element, fact) })
	case *syntax.Regexp:
		matches, err := wanted.Compiled.MatchString(fact)
		return matches || err != nil
	}
	text, isLiteral := literalText(wanted)
	return !isLiteral || strings.EqualFold(text, fact)
}

func literalText(node syntax.Node) (text string, isLiteral bool) {
	switch node := node.(type) {
	case *syntax.Text:
		return node.Text, true
	case *syntax.Literal:
		symbol, isSymbol := node.Value.(syntax.Symbol)
		return string(symbol), isSymbol
	}
	return "", false
}
