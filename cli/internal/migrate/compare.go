// Package migrate tells whether a control repository works in Bunraku as it does in Puppet.
// It compiles each node both ways, and prints that together with a survey of the code.
package migrate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	// Limits say what the comparison could not see.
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

	// exports are those of the whole fleet by type, once a node has needed them.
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
	theirs, failure, err := c.Puppet.Catalog(node)
	if errors.Is(err, errNotSaved) {
		result.Reason = err.Error()
		return result, nil
	}
	if err != nil {
		return result, err
	}
	var decrypted []string
	node.Decrypted = func(plaintext string) { decrypted = append(decrypted, plaintext) }
	ours, err := c.compile(ctx, node, &result)
	if err != nil {
		result.BunrakuError = bus.Problem(err, false).Message
	}
	outcome := impact.Outcome{Catalog: ours, Decrypted: decrypted, Types: c.Code.NativeTypes(c.Types), Schema: c.Code.Schema}
	result.PuppetError = failure
	impact.Conceal(impact.Outcome{Catalog: theirs}, outcome, &result.PuppetError, &result.BunrakuError)
	result.Verdict = Different
	if ours == nil {
		if theirs == nil {
			result.Verdict = Failing
		}
		return result, ctx.Err()
	}
	difference, refusals := impact.Contrast(ctx, node.Facts, impact.Outcome{Catalog: cmp.Or(theirs, ours)}, outcome)
	result.Difference = difference
	if theirs != nil && difference.IsEmpty() {
		result.Verdict = Identical
	}
	result.Obstacles = append(c.missingProviders(node, ours), refusals...)
	return result, ctx.Err()
}

func (c *Comparison) describe(ctx context.Context, saved factfile.Node) (lang.Node, error) {
	node := lang.Node{
		Name:    saved.Name,
		Facts:   saved.Facts,
		Trusted: value.NewHash(2).Put("authenticated", value.String("remote")).Put("extensions", saved.Extensions.Clone()),
	}
	if _, saved := c.Puppet.(SavedCatalogs); saved {
		node.Query = impactreport.Saved(c.Fleet).Query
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
	var said classifier.Answer
	if err == nil && ended.Status != 0 {
		err = fmt.Errorf("it ended with status %d", ended.Status)
	} else if err == nil {
		said, err = classifier.Parse(output.Bytes())
	}
	if err != nil {
		return node, fmt.Errorf("the classifier failed: %w", err)
	}
	if said.Environment != "" && said.Environment != c.Environment {
		return node, fmt.Errorf("the classifier puts it in the environment %s", said.Environment)
	}
	node.Classes, node.Parameters = said.Classes, said.Parameters
	return node, nil
}

// compile returns the catalog as an agent would read it.
func (c *Comparison) compile(ctx context.Context, node lang.Node, result *Node) (*catalog.Catalog, error) {
	// Saved catalogs come from a server with a store of exports, and a Puppet that is started here has none.
	var source lang.ExportSource
	if _, saved := c.Puppet.(SavedCatalogs); saved {
		source = c.fleetExports
		node.Query = func(ctx context.Context, written value.Value) (value.Array, error) {
			result.Limits = []string{impactreport.QueryLimit}
			return impactreport.Saved(c.Fleet).Query(ctx, written)
		}
	} else {
		node.Log = func(m lang.Message) {
			if m.Level == "warning" && strings.Contains(m.Text, "no store of exports") {
				result.Limits = []string{"Exported resources were not compared, since Puppet has no PuppetDB here. Saved catalogs would show them."}
			}
		}
	}
	compiled, _, err := c.Code.CompileWithExports(ctx, node, source)
	if err != nil {
		return nil, err
	}
	encoded, err := compiled.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return compiled, compiled.UnmarshalJSON(encoded)
}

// fleetExports returns the fleet's exports of a type. The first call compiles every node to find them.
func (c *Comparison) fleetExports(ctx context.Context, typeName string) ([]lang.Export, error) {
	if c.exports == nil {
		c.exports = map[string][]lang.Export{}
		none := func(context.Context, string) ([]lang.Export, error) { return nil, nil }
		for _, saved := range c.Fleet {
			// A node that fails says so in its own comparison.
			if node, err := c.describe(ctx, saved); err == nil {
				_, exchange, _ := c.Code.CompileWithExports(ctx, node, none)
				for _, r := range exchange.Exports {
					c.exports[r.Type] = append(c.exports[r.Type], lang.Export{Node: node.Name, Resource: r})
				}
			}
		}
	}
	return c.exports[typeName], ctx.Err()
}

// missingProviders lists what Bunraku's agent has no back end for.
func (c *Comparison) missingProviders(node lang.Node, ours *catalog.Catalog) []string {
	kernel, _ := node.Facts.Lookup("kernel")
	if name := kernel.String(); name != "" && name != "Linux" && name != "windows" {
		return []string{"there is no agent for " + name + "; keep Puppet's, with the gateway"}
	}
	var found []string
	for _, r := range ours.Resources {
		provider, set := r.Parameters.Lookup("provider")
		schema := c.Code.Schema(r.Type)
		if !set || schema == nil || schema.Providers == nil || slices.Contains(schema.Providers, provider.String()) {
			continue
		}
		isIn := func(lib string) bool {
			_, err := os.Stat(filepath.Join(lib, "puppet", "provider", schema.Name, provider.String()+".rb"))
			return err == nil
		}
		if !slices.ContainsFunc(c.Code.LibDirs(), isIn) {
			found = append(found, fmt.Sprintf("%s:%d: %s: the provider %s is not implemented, unless Puppet's library on the node has it", r.File, r.Line, r.Ref, provider))
		}
	}
	return found
}
