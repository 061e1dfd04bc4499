package escapes

import (
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func shellwordsDefinitions() []vm.Definition {
	onArgument := func(run func(*vm.Machine, vm.Value) vm.Value) vm.Builtin {
		return vm.Func(1, 1, func(c vm.Call) vm.Value { return run(c.Machine, c.Args[0]) })
	}
	onSelf := func(run func(*vm.Machine, vm.Value) vm.Value) vm.Builtin {
		return vm.Func(0, 0, func(c vm.Call) vm.Value { return run(c.Machine, c.Self) })
	}
	return []vm.Definition{
		{
			Name: "Shellwords", IsModule: true,
			Functions: vm.Methods{
				"shellescape":           onArgument(shellEscape),
				"shelljoin":             onArgument(shellJoin),
				"shellsplit shellwords": onArgument(shellSplit),
			},
			ClassMethods: vm.Methods{"escape": onArgument(shellEscape), "join": onArgument(shellJoin), "split": onArgument(shellSplit)},
		},
		{Name: "String", Methods: vm.Methods{"shellescape": onSelf(shellEscape), "shellsplit": onSelf(shellSplit)}},
		{Name: "Array", Methods: vm.Methods{"shelljoin": onSelf(shellJoin)}},
	}
}

func checkValid(m *vm.Machine, text *vm.String) {
	if !text.IsValid() {
		m.Raise("ArgumentError", "invalid byte sequence in UTF-8")
	}
}

func shellEscape(m *vm.Machine, v vm.Value) vm.Value {
	source := m.Stringify(v)
	text := source.Text()
	if text == "" {
		return vm.NewString("''")
	}
	checkValid(m, source)
	charge(m, text, 3)
	var out strings.Builder
	for i := range len(text) {
		next := text[i]
		switch {
		case next == '\n':
			// A backslash before a line break would join the lines.
			out.WriteString("'\n'")
			continue
		case isAlphanumeric(next), strings.IndexByte("_-.,:+/@", next) >= 0:
		case source.Encoding == vm.Binary || utf8.RuneStart(next):
			out.WriteByte('\\')
		}
		out.WriteByte(next)
	}
	return vm.NewEncoded(out.String(), source.Encoding)
}

func shellJoin(m *vm.Machine, v vm.Value) vm.Value {
	block := vm.NewBlock(func(given vm.Arguments) vm.Value { return shellEscape(m, given.Arg(0)) })
	words := m.SendWith(v, "map", vm.Arguments{Block: block})
	return m.Send(words, "join", vm.NewString(" "))
}

func shellSplit(m *vm.Machine, v vm.Value) vm.Value {
	line, ok := v.(*vm.String)
	if !ok {
		m.Refuse("Shellwords.split of a %s", m.TypeName(v))
	}
	checkValid(m, line)
	m.Spend(len(line.Text()))
	words := vm.NewArray()
	rest := strings.TrimLeft(line.Text(), rubytext.Space)
	for rest != "" {
		var word string
		word, rest = readWord(m, rest)
		m.CheckLength(len(words.Items) + 1)
		// Ruby appends to an empty binary string, which takes on the line's encoding only if the word has non-ASCII characters.
		encoding := vm.Binary
		if !vm.IsASCII(word) {
			encoding = line.Encoding
		}
		words.Items = append(words.Items, vm.NewEncoded(word, encoding))
		rest = strings.TrimLeft(rest, rubytext.Space)
	}
	return words
}

// readWord reads up to the first white space that is neither quoted nor escaped.
func readWord(m *vm.Machine, text string) (word, rest string) {
	var out strings.Builder
	var quote byte
	for i := 0; i < len(text); i++ {
		next := text[i]
		switch {
		case quote == 0 && strings.IndexByte(rubytext.Space, next) >= 0:
			return out.String(), text[i:]
		case quote == 0 && (next == '"' || next == '\''):
			quote = next
		case quote != 0 && next == quote:
			quote = 0
		case next == '\\' && quote != '\'' && i+1 < len(text):
			i++
			isSpecial := strings.IndexByte("$`\"\\\n", text[i]) >= 0
			if quote == '"' && !isSpecial || quote == 0 && text[i] == '\n' {
				out.WriteByte('\\')
			}
			out.WriteByte(text[i])
		default:
			out.WriteByte(next)
		}
	}
	if quote != 0 {
		m.Raise("ArgumentError", "Unmatched quote")
	}
	return out.String(), ""
}
