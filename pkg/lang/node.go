package lang

import (
	"context"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Node describes the node that a catalog is compiled for. Only Name is needed.
type Node struct {
	// Name chooses the node definition, and is $trusted['certname'].
	Name  string
	Facts *value.Hash
	// Trusted adds to, or replaces, the entries of $trusted.
	Trusted *value.Hash
	// ServerFacts adds to $server_facts.
	ServerFacts *value.Hash
	// Classes and Parameters come from a node classifier. Classes maps each
	// name to a hash of parameters, or to undef.
	Classes    *value.Hash
	Parameters *value.Hash
	// Query answers puppetdb_query. Without it, the function is an error.
	Query func(ctx context.Context, query value.Value) (value.Array, error)
	// Log receives the code's log messages, and warnings about the code.
	Log func(Message)
	// Debug asks for the debug messages of Ruby code, which may be many. ExplainRuby asks for the messages at the level "ruby".
	Debug, ExplainRuby bool
	// Decrypted, if set, is told each plaintext that a compile takes from eyaml or unwraps. Errors and messages have
	// these plaintexts masked.
	Decrypted func(plaintext string)
}

// Message is something that a compile logs.
type Message struct {
	// Level is one of Puppet's: debug, info, notice, warning, err, alert, emerg or crit.
	// The level "ruby" says where each plugin and template ran, how often and for how long.
	Level string
	Text  string
	// File and Line are zero if the place is unknown.
	File string
	Line int
}

// String gives "file:line: level: text".
func (m Message) String() string {
	located := &diag.Error{Location: diag.Location{File: m.File, Line: m.Line}, Message: m.Level + ": " + m.Text}
	return located.Error()
}

// evalNode converts a node for the evaluator, and fills in the defaults of $trusted and $server_facts.
func (e *Environment) evalNode(node Node) eval.Node {
	hostname, domain, qualified := strings.Cut(node.Name, ".")
	trusted := value.NewHash(6).
		Put("authenticated", value.String("local")).
		Put("certname", value.String(node.Name)).
		Put("extensions", value.NewHash(0)).
		Put("hostname", value.String(hostname)).
		Put("domain", value.Undef{}).
		Put("external", value.NewHash(0))
	if qualified {
		trusted.Put("domain", value.String(domain))
	}
	result := eval.Node{
		Name: node.Name, Facts: withUndefAsEmpty(node.Facts), Trusted: trusted.Merge(node.Trusted), Settings: e.settings,
		ServerFacts: node.ServerFacts.Clone().Put("environment", value.String(e.files.Name)),
		Classes:     node.Classes, Parameters: node.Parameters, Query: node.Query,
		Debug: node.Debug, ExplainRuby: node.ExplainRuby,
	}
	if node.Log != nil {
		result.Log = func(level string, where diag.Location, text string) {
			node.Log(Message{Level: level, Text: text, File: where.File, Line: where.Line})
		}
	}
	return result
}

// withUndefAsEmpty returns facts in which each undef is an empty string, as Puppet makes it before a compile.
func withUndefAsEmpty(facts *value.Hash) *value.Hash {
	if !valuetree.Contains(facts, value.IsUndef) {
		return facts
	}
	converted := valuetree.Map(facts, func(v value.Value) value.Value {
		if value.IsUndef(v) {
			return value.String("")
		}
		return v
	})
	return converted.(*value.Hash)
}
