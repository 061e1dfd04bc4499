package json

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// state holds the layout and the current depth of nesting. It is passed to a to_json that is written in Ruby, which
// passes it on.
type state struct {
	rubytext.JSONLayout
	allowNaN bool
	depth    int
}

func compactState() *state {
	return &state{JSONLayout: rubytext.JSONLayout{MaxNesting: rubytext.JSONNesting}}
}

// configure applies options. Like Ruby, it ignores unknown keys.
func (s *state) configure(m *vm.Machine, options vm.Value) *state {
	if options == nil {
		return s
	}
	if running, ok := vm.As[*state](options); ok {
		return running
	}
	hash, ok := options.(*vm.Hash)
	if !ok {
		m.Refuse("options for JSON that are no hash")
	}
	texts := s.Texts()
	hasEmptyBreak := false
	for key, v := range hash.All(m) {
		name, _ := key.(vm.Symbol)
		switch {
		case name == "max_nesting":
			s.MaxNesting = nestingLimit(m, v)
		case !vm.Truthy(v):
		case texts[string(name)] != nil:
			*texts[string(name)] = m.Text(v)
			hasEmptyBreak = hasEmptyBreak || strings.HasSuffix(string(name), "_nl") && m.Text(v) == ""
		case name == "allow_nan":
			s.allowNaN = true
		case name == "ascii_only", name == "escape_slash", name == "depth", name == "buffer_initial_length":
			m.Refuse("the option %s for JSON", name)
		}
	}
	if hasEmptyBreak && s.Indent != "" {
		m.Refuse("JSON that is indented, with an empty line break")
	}
	return s
}

type generator struct {
	*vm.Machine
	*state
	out []byte
}

func (g *generator) add(text string) {
	g.CheckBytes(len(g.out) + len(text))
	g.SpendBytes(len(text))
	g.out = append(g.out, text...)
}

// write calls to_json only on a value whose class is not exactly a core class, as Ruby does.
func (g *generator) write(v vm.Value) {
	g.Spend(1)
	isCore := false
	switch v.(type) {
	case nil, bool, int, *big.Int, float64:
		isCore = true
	case *vm.String:
		isCore = g.ClassOf(v) == g.Class("String")
	case *vm.Array:
		isCore = g.ClassOf(v) == g.Class("Array")
	case *vm.Hash:
		isCore = g.ClassOf(v) == g.Class("Hash")
	}
	if isCore && !g.HasSingletonClass(v) {
		g.writeCore(v)
		return
	}
	stateObject := vm.NewObject(g.Class(stateClass), g.state)
	text := g.Send(v, "to_json", stateObject)
	g.add(g.Text(text))
}

func (g *generator) writeCore(v vm.Value) {
	switch v := v.(type) {
	case nil:
		g.add("null")
	case *vm.String:
		g.writeText(v.Text())
	case *vm.Array:
		g.writeArray(v)
	case *vm.Hash:
		g.writeHash(v)
	case float64:
		if (math.IsNaN(v) || math.IsInf(v, 0)) && !g.allowNaN {
			g.Raise("JSON::GeneratorError", "%s not allowed in JSON", g.ToS(v))
		}
		g.add(g.ToS(v))
	default:
		g.add(g.ToS(v))
	}
}

func (g *generator) writeText(text string) {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	if !utf8.ValidString(text) {
		g.Raise("JSON::GeneratorError", "source sequence is illegal/malformed utf-8")
	}
	g.add(`"`)
	start := 0
	for i := range len(text) {
		if text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
			continue
		}
		g.add(text[start:i])
		start = i + 1
		if known := strings.IndexByte(special, text[i]); known >= 0 {
			g.add(`\` + letters[known:known+1])
		} else {
			g.add(fmt.Sprintf(`\u%04x`, text[i]))
		}
	}
	g.add(text[start:])
	g.add(`"`)
}

func (g *generator) indent() {
	for i := 0; i < g.depth && g.Indent != ""; i++ {
		g.add(g.Indent)
	}
}

func (g *generator) open(bracket string) {
	checkDepth(g.Machine, g.depth+1, g.MaxNesting)
	g.depth++
	g.add(bracket)
}

func (g *generator) close(lineBreak, bracket string) {
	g.depth--
	if lineBreak != "" {
		g.add(lineBreak)
		g.indent()
	}
	g.add(bracket)
}

func (g *generator) writeArray(array *vm.Array) {
	g.open("[")
	g.add(g.ArrayBreak)
	// The length is read each time, since a to_json may change the array.
	for i := 0; i < len(array.Items); i++ {
		if i > 0 {
			g.add("," + g.ArrayBreak)
		}
		g.indent()
		g.write(array.Items[i])
	}
	g.close(g.ArrayBreak, "]")
}

func (g *generator) writeHash(hash *vm.Hash) {
	g.open("{")
	separator := ""
	for key, v := range hash.All(g.Machine) {
		g.add(separator)
		separator = ","
		g.add(g.ObjectBreak)
		g.indent()
		g.writeText(g.ToS(key))
		g.add(g.SpaceBefore + ":" + g.Space)
		g.write(v)
	}
	g.close(g.ObjectBreak, "}")
}
