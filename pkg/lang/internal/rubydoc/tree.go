// Package rubydoc reads the docs and signatures of modules' types and functions from their Ruby, without running it. It finds only literal
// text, and nothing that the code computes.
package rubydoc

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

func parse(path string) (*syntax.Program, error) {
	source, err := environment.ReadSource(path)
	if err != nil {
		return nil, err
	}
	return syntax.Parse(source)
}

// statements lists the statements of a body, with those inside its modules, conditions and begin blocks.
func statements(node syntax.Node) []syntax.Node {
	var inner []syntax.Node
	switch node := node.(type) {
	case nil:
	case *syntax.Sequence:
		inner = node.Body
	case *syntax.Class:
		inner = []syntax.Node{node.Body.Body}
	case *syntax.Begin:
		inner = []syntax.Node{node.Body}
	case *syntax.If:
		inner = []syntax.Node{node.Then, node.Else}
	default:
		return []syntax.Node{node}
	}
	var all []syntax.Node
	for _, statement := range inner {
		all = append(all, statements(statement)...)
	}
	return all
}

// blockOf returns the statements of a call's block, if it has one.
func blockOf(call *syntax.Call) []syntax.Node {
	if call.Block == nil {
		return nil
	}
	return statements(call.Block.Body)
}

// calls returns the statements that are calls.
func calls(body []syntax.Node) []*syntax.Call {
	var found []*syntax.Call
	for _, statement := range body {
		if call, isCall := statement.(*syntax.Call); isCall {
			found = append(found, call)
		}
	}
	return found
}

// argument returns the text of a call's argument, or "" if it has too few.
func argument(call *syntax.Call, i int) string {
	if i >= len(call.Args) {
		return ""
	}
	return text(call.Args[i])
}

// options returns the entries of a call's last argument, if that argument is a hash.
func options(call *syntax.Call) map[string]syntax.Node {
	if len(call.Args) == 0 {
		return nil
	}
	return entries(call.Args[len(call.Args)-1])
}

func entries(node syntax.Node) map[string]syntax.Node {
	found := map[string]syntax.Node{}
	if hash, isHash := node.(*syntax.Hash); isHash {
		for _, pair := range hash.Pairs {
			found[text(pair.Key)] = pair.Value
		}
	}
	return found
}

// text returns the value of a literal. An interpolated part of a string becomes "...", and any other expression gives "".
func text(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Text:
		return node.Text
	case *syntax.Literal:
		if node.Value != nil {
			return fmt.Sprint(node.Value)
		}
	case *syntax.Regexp:
		return "/" + node.Compiled.Source() + "/"
	case *syntax.Interpolation:
		var joined strings.Builder
		for _, part := range node.Parts {
			joined.WriteString(textOr(part, "..."))
		}
		return joined.String()
	case *syntax.Array:
		var elements []string
		for _, element := range node.Elements {
			elements = append(elements, textOr(element, "..."))
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case *syntax.Call:
		switch node.Name {
		case "+":
			return text(node.Receiver) + argument(node, 0)
		case "strip", "chomp", "freeze":
			return text(node.Receiver)
		}
	}
	return ""
}

// textOr is text with a placeholder for an expression whose value is computed.
func textOr(node syntax.Node, computed string) string {
	if literal, isText := node.(*syntax.Text); isText {
		return literal.Text
	}
	return cmp.Or(text(node), computed)
}
