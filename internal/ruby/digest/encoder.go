package digest

import (
	"encoding/binary"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// encoder writes trees as bytes, so that different trees give different bytes.
// It names each field that it writes, so a field that the parser adds for its own use changes nothing.
type encoder struct {
	out []byte
	// err is set by a node whose meaning would be left out.
	err error
}

func (e *encoder) write(kind string, parts ...any) {
	e.text(kind)
	for _, part := range parts {
		e.part(part)
	}
}

func (e *encoder) text(text string) {
	e.number(len(text))
	e.out = append(e.out, text...)
}

func (e *encoder) number(n int) { e.out = binary.AppendVarint(e.out, int64(n)) }

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

func writeList[T any](e *encoder, list []T) {
	e.number(len(list))
	for i := range list {
		e.part(list[i])
	}
}

func (e *encoder) part(part any) {
	switch p := part.(type) {
	case nil:
		e.text("none")
	case string:
		e.text(p)
	case int:
		e.number(p)
	case bool:
		e.flag(p)
	case []string:
		writeList(e, p)
	case []syntax.Node:
		writeList(e, p)
	case []syntax.Pair:
		writeList(e, p)
	case []syntax.Clause:
		writeList(e, p)
	case []syntax.Parameter:
		writeList(e, p)
	case syntax.Pair:
		e.write("pair", p.Key, p.Value)
	case syntax.Clause:
		e.write("clause", p.Patterns, p.Target, p.Body)
	case syntax.Parameter:
		e.write("parameter", p.Target, p.Default, p.Rest)
	case *syntax.Parameter:
		e.optionalParameter(p)
	case *syntax.Function:
		e.function(p)
	default:
		e.valueNode(part)
	}
}

func (e *encoder) optionalParameter(p *syntax.Parameter) {
	if p == nil {
		e.part(nil)
		return
	}
	e.part(*p)
}

func (e *encoder) function(f *syntax.Function) {
	if f == nil {
		e.part(nil)
		return
	}
	e.write("function", f.Positional, f.Keywords, f.RestKeywords, f.Block, f.Spreads, f.Body)
	// Callers see the names of keywords, unlike those of other parameters.
	for _, keyword := range f.Keywords {
		e.text(keyword.Name)
	}
}

func (e *encoder) valueNode(node any) {
	switch n := node.(type) {
	case *syntax.Literal:
		e.literal(n.Value)
	case *syntax.Text:
		e.write("text", n.Text)
	case *syntax.Regexp:
		e.write("regexp", n.Compiled.Source(), int(n.Compiled.Flags()))
	case *syntax.Interpolation:
		e.write("interpolation", n.Parts, n.Symbol, n.Regexp, int(n.Flags))
	case *syntax.Array:
		e.write("array", n.Elements)
	case *syntax.Hash:
		e.write("hash", n.Pairs, n.Keywords)
	case *syntax.Splat:
		e.write("splat", n.Value)
	case *syntax.Range:
		e.write("range", n.From, n.To, n.Exclusive)
	case *syntax.Lambda:
		e.write("lambda", n.Function)
	default:
		e.nameNode(node)
	}
}

func (e *encoder) literal(v any) {
	switch v := v.(type) {
	case syntax.Symbol:
		e.write("symbol", string(v))
	case float64:
		e.write("float", fmt.Sprint(v))
	default:
		e.write("literal", fmt.Sprint(v))
	}
}

func (e *encoder) nameNode(node any) {
	switch n := node.(type) {
	case *syntax.Self:
		e.write("self")
	case *syntax.Local:
		e.write("local", n.Depth, n.Slot)
	case *syntax.InstanceVariable:
		e.write("variable", n.Name)
	case *syntax.ClassVariable:
		e.write("variable", n.Name)
	case *syntax.Global:
		e.write("variable", n.Name)
	case *syntax.Constant:
		e.write("constant", n.Scope, n.Top, n.Name)
	case *syntax.Assign:
		e.assignment(n)
	case *syntax.Capture:
		e.write("capture", n.Match, n.Names, n.Targets)
	case *syntax.Defined:
		e.write("defined", n.Value)
	case *syntax.Call:
		e.call(n)
	case *syntax.Super:
		e.write("super", n.Args, n.Block, n.BlockArg, n.Implicit)
	case *syntax.Yield:
		e.write("yield", n.Args)
	default:
		e.statementNode(node)
	}
}

func (e *encoder) assignment(n *syntax.Assign) {
	variable, isVariable := n.Target.(*syntax.InstanceVariable)
	if isVariable && variable.Name == "@doc" && isPlainText(n.Value) {
		e.write("documentation")
		return
	}
	e.write("assign", n.Target, n.Operator, n.Value)
}

func (e *encoder) call(n *syntax.Call) {
	isDesc := n.Name == "desc" && n.Receiver == nil && n.Block == nil && n.BlockArg == nil
	if isDesc && len(n.Args) == 1 && isPlainText(n.Args[0]) {
		e.write("documentation")
		return
	}
	e.write("call", n.Receiver, n.Name, n.Args, n.Block, n.BlockArg, n.Safe)
}

func isPlainText(node syntax.Node) bool {
	_, isText := node.(*syntax.Text)
	return isText
}

func (e *encoder) statementNode(node any) {
	switch n := node.(type) {
	case *syntax.Sequence:
		e.sequence(n.Body)
	case *syntax.Logic:
		e.write("logic", n.Left, n.Right, n.And)
	case *syntax.Not:
		e.write("not", n.Value)
	case *syntax.If:
		e.write("if", n.Condition, n.Then, n.Else)
	case *syntax.Case:
		e.write("case", n.Subject, n.Clauses, n.Else)
	case *syntax.While:
		e.write("while", n.Condition, n.Body, n.Until, n.BodyFirst)
	case *syntax.For:
		e.write("for", n.Target, n.List, n.Body)
	case *syntax.Begin:
		e.write("begin", n.Body, n.Rescues, n.Else, n.Ensure)
	case *syntax.Jump:
		e.write("jump", int(n.Kind), n.Value)
	case *syntax.Def:
		e.write("def", n.Receiver, n.Name, n.Function)
	case *syntax.Class:
		e.write("class", n.Name, n.Superclass, n.IsModule, n.Body)
	case *syntax.SingletonClass:
		e.write("singleton", n.Object, n.Body)
	case *syntax.Alias:
		e.write("alias", n.New, n.Old)
	case *syntax.Undef:
		e.write("undef", n.Names)
	case *syntax.Unsupported:
		e.err = &syntax.UnsupportedError{What: n.What}
	default:
		e.err = fmt.Errorf("a digest has no form for %T", node)
	}
}

// sequence leaves out parentheses around one expression, since the tree shows what they group.
func (e *encoder) sequence(body []syntax.Node) {
	if len(body) == 1 {
		e.part(body[0])
		return
	}
	e.write("sequence", body)
}
