package syntax_test

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// list writes an s-expression, and leaves out the items that are empty.
func list(items ...string) string { return "(" + words(items...) + ")" }

func words(items ...string) string {
	var present []string
	for _, item := range items {
		if item != "" {
			present = append(present, item)
		}
	}
	return strings.Join(present, " ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func tagged(tag string, node syntax.Node) string {
	if node == nil {
		return ""
	}
	return tag + dump(node)
}

func dumpAll(nodes []syntax.Node) string {
	var items []string
	for _, node := range nodes {
		items = append(items, dump(node))
	}
	return words(items...)
}

// dump writes a tree on one line. A local is %slot with a ^ for each level of depth, and a missing node is _.
// It panics on a node that the package does not document.
func dump(node syntax.Node) string {
	switch n := node.(type) {
	case nil:
		return "_"
	case *syntax.Literal:
		return dumpValue(n.Value)
	case *syntax.Text:
		return strconv.Quote(n.Text)
	case *syntax.Regexp:
		return "/" + strings.ReplaceAll(n.Compiled.Source(), "\n", "␤") + "/"
	case *syntax.Interpolation:
		return list("join", when(n.Symbol, "symbol"), when(n.Regexp, fmt.Sprint("regexp", n.Flags)), dumpAll(n.Parts))
	case *syntax.Output:
		return list("output", dump(n.Buffer), dump(n.Value))
	case *syntax.Array:
		return "[" + dumpAll(n.Elements) + "]"
	case *syntax.Hash:
		var pairs []string
		for _, pair := range n.Pairs {
			pairs = append(pairs, dump(pair.Key)+"=>"+dump(pair.Value))
		}
		return list("hash", when(n.Keywords, "keywords"), words(pairs...))
	case *syntax.Splat:
		return "*" + dump(n.Value)
	case *syntax.Range:
		return list(".."+when(n.Exclusive, "."), dump(n.From), dump(n.To))
	case *syntax.Lambda:
		return list("lambda", dumpFunction(n.Function))
	case *syntax.Unsupported:
		return list("unsupported", n.What)
	case *syntax.Self:
		return "self"
	case *syntax.Local:
		return "%" + strings.Repeat("^", n.Depth) + strconv.Itoa(n.Slot)
	case *syntax.InstanceVariable:
		return n.Name
	case *syntax.ClassVariable:
		return n.Name
	case *syntax.Global:
		return n.Name
	case *syntax.Constant:
		return tagged("", n.Scope) + when(n.Top || n.Scope != nil, "::") + n.Name
	case *syntax.Assign:
		return list(n.Operator+"=", dump(n.Target), dump(n.Value))
	case *syntax.Capture:
		return list("capture", dump(n.Match), words(n.Names...), dumpAll(n.Targets))
	case *syntax.Defined:
		return list("defined", dump(n.Value))
	case *syntax.Call:
		if n.Bare {
			return n.Name
		}
		name := when(n.Safe, "&") + when(n.Receiver != nil, ".") + n.Name
		return list(name, tagged("", n.Receiver), dumpAll(n.Args), tagged("&", n.BlockArg), dumpFunction(n.Block))
	case *syntax.Super:
		return list("super", when(n.Implicit, "implicit"), dumpAll(n.Args), tagged("&", n.BlockArg), dumpFunction(n.Block))
	case *syntax.Yield:
		return list("yield", dumpAll(n.Args))
	}
	return dumpStatement(node)
}

func dumpStatement(node syntax.Node) string {
	switch n := node.(type) {
	case *syntax.Sequence:
		return "{" + dumpAll(n.Body) + "}"
	case *syntax.Logic:
		return list(when(n.And, "and"), when(!n.And, "or"), dump(n.Left), dump(n.Right))
	case *syntax.Not:
		return list("not", dump(n.Value))
	case *syntax.If:
		return list("if", dump(n.Condition), dump(n.Then), dump(n.Else))
	case *syntax.Case:
		return list("case", dump(n.Subject), dumpClauses("when", n.Clauses), tagged("else ", n.Else))
	case *syntax.While:
		return list("while", when(n.Until, "not"), when(n.BodyFirst, "afterwards"), dump(n.Condition), dump(n.Body))
	case *syntax.For:
		return list("for", dump(n.Target), dump(n.List), dump(n.Body))
	case *syntax.Begin:
		return list("begin", dump(n.Body), dumpClauses("rescue", n.Rescues), tagged("else ", n.Else), tagged("ensure ", n.Ensure))
	case *syntax.Jump:
		names := map[syntax.JumpKind]string{syntax.Next: "next", syntax.Break: "break", syntax.Return: "return", syntax.Retry: "retry"}
		return list(names[n.Kind], tagged("", n.Value))
	case *syntax.Def:
		return list("def", tagged("", n.Receiver), n.Name, dumpFunction(n.Function))
	case *syntax.Class:
		return list(when(n.IsModule, "module"), when(!n.IsModule, "class"), dump(n.Name), tagged("< ", n.Superclass), dumpFunction(n.Body))
	case *syntax.SingletonClass:
		return list("class <<", dump(n.Object), dumpFunction(n.Body))
	case *syntax.Alias:
		return list("alias", n.New, n.Old)
	case *syntax.Undef:
		return list("undef", words(n.Names...))
	}
	panic(fmt.Sprintf("a tree holds a %T", node))
}

func dumpValue(value any) string {
	switch v := value.(type) {
	case nil:
		return "nil"
	case syntax.Symbol:
		return ":" + string(v)
	case float64:
		return fmt.Sprint(v, "f")
	case *big.Int:
		return v.String() + "big"
	}
	return fmt.Sprint(value)
}

func dumpClauses(keyword string, clauses []syntax.Clause) string {
	var items []string
	for _, clause := range clauses {
		items = append(items, list(keyword, dumpAll(clause.Patterns), tagged("=> ", clause.Target), dump(clause.Body)))
	}
	return words(items...)
}

func dumpFunction(f *syntax.Function) string {
	if f == nil {
		return ""
	}
	var parameters []string
	for _, parameter := range f.Positional {
		parameters = append(parameters, dumpParameter(when(parameter.Rest, "*"), &parameter))
	}
	for _, parameter := range f.Keywords {
		parameters = append(parameters, dumpParameter(":", &parameter))
	}
	parameters = append(parameters, dumpParameter("**", f.RestKeywords), dumpParameter("&", f.Block))
	return "|" + words(parameters...) + "|" + dump(f.Body)
}

func dumpParameter(prefix string, parameter *syntax.Parameter) string {
	if parameter == nil {
		return ""
	}
	return prefix + strings.Trim(parameter.Name, "*&") + dump(parameter.Target) + tagged("=", parameter.Default)
}
