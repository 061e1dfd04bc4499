// Package migrate tells whether a control repository works in Bunraku as it does in Puppet.
// It compiles each node both ways, and prints that together with a survey of the code.
package migrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/cli/internal/impactreport"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/classifier"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/node/factfile"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler"
)

// Reference supplies Puppet's catalogs, to compare Bunraku's with.
type Reference interface {
	// Catalog returns a node's catalog, or the compile error that took its place.
	Catalog(node lang.Node) (c *catalog.Catalog, failure string, err error)
}

// withoutCode keeps [bus.Problem] from quoting a line of code, which may hold a secret.
const withoutCode = false

// Verdict sums up a node's comparison.
type Verdict string

// The verdicts.
const (
	Identical Verdict = "identical"
	Different Verdict = "different"
	// Failing is a node that neither side compiles, which proves nothing.
	Failing Verdict = "failing"
	Skipped Verdict = "skipped"
)

// Node is the result of one node's comparison. It holds none of the values that the compile knew to be secret.
type Node struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Difference leads from Puppet's catalog to Bunraku's.
	Difference   catalog.Difference `json:"difference,omitzero"`
	PuppetError  string             `json:"puppet_error,omitempty"`
	BunrakuError string             `json:"bunraku_error,omitempty"`
	// Reason is why it was skipped.
	Reason string `json:"reason,omitempty"`
	// Obstacles are the parts of the catalog that Bunraku's agent would refuse or fail to apply.
	Obstacles []string `json:"obstacles,omitempty"`
	// Needs lists the software that the node must have beside Bunraku. It is nil, and not empty, if the needs are not known.
	Needs []string `json:"needs"`
	// Limits describe the data that the comparison could not see.
	Limits []string `json:"limits,omitempty"`
}

// Comparison compiles nodes both ways, one at a time.
type Comparison struct {
	Code        *lang.Environment
	Types       []resource.Type
	Environment string
	Puppet      Reference
	Fleet       []factfile.Node
	// Classifier is a command, or nil.
	Classifier []string
	// ServerFacts are the facts of this machine, which stands in for the server.
	ServerFacts *value.Hash
	Sources     *compiler.SourceFinder
	CustomFacts *CustomFacts

	// exports are the whole fleet's exports by type, once a node has needed them.
	exports map[string][]lang.Export
}

// Compare compares one node of the fleet. An error means that no comparison can go on.
func (c *Comparison) Compare(ctx context.Context, saved factfile.Node) (Node, error) {
	result := Node{Name: saved.Name, Verdict: Skipped}
	node, err := c.describe(ctx, saved)
	if err != nil {
		result.Reason = err.Error()
		return result, ctx.Err()
	}
	puppetCatalog, failure, err := c.Puppet.Catalog(node)
	if errors.Is(err, errNotSaved) {
		result.Reason = err.Error()
		return result, nil
	}
	if err != nil {
		return result, err
	}
	if puppetCatalog != nil {
		// A title that is not UTF-8 cannot be sent, and then shows as a difference.
		_, _ = asSent(puppetCatalog)
	}
	var decrypted []string
	node.Decrypted = func(plaintext string) { decrypted = append(decrypted, plaintext) }
	ownCatalog, err := c.compile(ctx, node, &result)
	if err != nil {
		result.BunrakuError = bus.Problem(err, withoutCode).Message
	}
	outcome := impact.Outcome{Catalog: ownCatalog, Decrypted: decrypted, Types: c.Code.NativeTypes(c.Types), Schema: c.Code.Schema}
	result.PuppetError = failure
	impact.Conceal(impact.Outcome{Catalog: puppetCatalog}, outcome, &result.PuppetError, &result.BunrakuError)
	result.Verdict = Different
	if ownCatalog == nil {
		if puppetCatalog == nil {
			result.Verdict = Failing
		}
		return result, ctx.Err()
	}
	if puppetCatalog != nil {
		result.Difference = impact.Contrast(ctx, node.Facts, impact.Outcome{Catalog: puppetCatalog}, outcome)
		if result.Difference.IsEmpty() {
			result.Verdict = Identical
		}
	}
	c.rehearse(ctx, node, outcome, &result)
	return result, ctx.Err()
}

// describe returns a node as the server would compile it: with its facts, its trusted data and its classification.
func (c *Comparison) describe(ctx context.Context, saved factfile.Node) (lang.Node, error) {
	trusted := value.NewHash(2)
	trusted.Put("authenticated", value.String("remote"))
	trusted.Put("extensions", saved.Extensions.Clone())
	node := lang.Node{
		Name:        saved.Name,
		Facts:       saved.Facts,
		ServerFacts: c.ServerFacts,
		Trusted:     trusted,
	}
	if len(c.Classifier) == 0 {
		return node, nil
	}
	if strings.HasPrefix(node.Name, "-") {
		return node, errors.New("the classifier would take its name for an option")
	}
	var output bytes.Buffer
	ended, err := command.Command{
		Args:    append(slices.Clone(c.Classifier), node.Name),
		Env:     command.Environment(),
		Timeout: compiler.DefaultCommandTimeout,
		Stdout:  &output,
	}.Run(ctx)
	var answer classifier.Answer
	if err == nil && ended.Status != 0 {
		err = fmt.Errorf("it ended with status %d", ended.Status)
	} else if err == nil {
		answer, err = classifier.Parse(output.Bytes())
	}
	if err != nil {
		return node, fmt.Errorf("the classifier failed: %w", err)
	}
	if answer.Environment != "" && answer.Environment != c.Environment {
		return node, fmt.Errorf("the classifier puts it in the environment %s", answer.Environment)
	}
	node.Classes = answer.Classes
	node.Parameters = answer.Parameters
	return node, nil
}

// compile compiles a node as the reference did. Saved catalogs come from a server with a store of exports, and a Puppet that is
// started here has none.
func (c *Comparison) compile(ctx context.Context, node lang.Node, result *Node) (*catalog.Catalog, error) {
	if _, saved := c.Puppet.(SavedCatalogs); saved {
		return c.compileAsServer(ctx, node, result)
	}
	node.Log = func(m lang.Message) {
		if m.Level == "warning" && strings.Contains(m.Text, "no store of exports") {
			result.addLimit("Exported resources were not compared, since Puppet has no PuppetDB here. Saved catalogs would show them.")
		}
	}
	compiled, err := c.Code.Compile(ctx, node)
	if err != nil {
		return nil, err
	}
	return asSent(compiled)
}

// compileAsServer compiles a node with the fleet's exports, and with queries.
func (c *Comparison) compileAsServer(ctx context.Context, node lang.Node, result *Node) (*catalog.Catalog, error) {
	node.Query = func(ctx context.Context, written value.Value) (value.Array, error) {
		result.addLimit(impactreport.QueryLimit)
		return impactreport.Saved(c.Fleet).Query(ctx, written)
	}
	compiled, _, err := c.Code.CompileWithExports(ctx, node, c.fleetExports)
	if err != nil {
		return nil, err
	}
	return asSent(compiled)
}

// asSent returns a catalog as an agent would read it. Text that is not UTF-8 has then become Binary.
func asSent(c *catalog.Catalog) (*catalog.Catalog, error) {
	encoded, err := c.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return c, c.UnmarshalJSON(encoded)
}

func (n *Node) addLimit(text string) {
	if !slices.Contains(n.Limits, text) {
		n.Limits = append(n.Limits, text)
	}
}

// fleetExports returns the fleet's exports of a type. The first call compiles every node to find them.
func (c *Comparison) fleetExports(ctx context.Context, typeName string) ([]lang.Export, error) {
	if c.exports == nil {
		c.exports = map[string][]lang.Export{}
		none := func(context.Context, string) ([]lang.Export, error) { return nil, nil }
		for _, saved := range c.Fleet {
			// A node that fails says so in its own comparison.
			if node, err := c.describe(ctx, saved); err == nil {
				node.Query = impactreport.Saved(c.Fleet).Query
				_, exchange, _ := c.Code.CompileWithExports(ctx, node, none)
				for _, r := range exchange.Exports {
					c.exports[r.Type] = append(c.exports[r.Type], lang.Export{Node: node.Name, Resource: r})
				}
			}
		}
	}
	return c.exports[typeName], ctx.Err()
}
