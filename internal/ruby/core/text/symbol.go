package text

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// symbolMethods borrows most methods from String.
func symbolMethods(stringTable vm.Methods) vm.Methods {
	methods := vm.Methods{
		"to_s id2name": vm.Method(0, 0, func(_ vm.Call, name vm.Symbol) vm.Value { return asciiIfPossible(string(name)) }),
		"name":         vm.Method(0, 0, func(c vm.Call, name vm.Symbol) vm.Value { return c.Freeze(asciiIfPossible(string(name))) }),
		"to_sym":       vm.Func(0, 0, itself),
		"to_proc":      vm.Method(0, 0, func(c vm.Call, name vm.Symbol) vm.Value { return c.SymbolProc(name) }),
		"== ===":       vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Self == c.Args[0] }),
		"inspect": vm.Method(0, 0, func(c vm.Call, name vm.Symbol) vm.Value {
			text := asciiIfPossible(string(name))
			if isBareSymbol(read(c, text)) {
				return withEncodingOf(text, ":"+text.Text())
			}
			return vm.NewString(":" + inspect(c, text))
		}),
	}
	for name := range strings.FieldsSeq("length size empty? [] slice =~ match match? start_with? end_with? encoding") {
		methods[name] = onText(stringTable[name])
	}
	for name := range strings.FieldsSeq("upcase downcase capitalize swapcase succ next") {
		methods[name] = givingSymbol(onText(stringTable[name]))
	}
	for name := range strings.FieldsSeq("<=> casecmp casecmp?") {
		methods[name] = betweenSymbols(onText(stringTable[name]))
	}
	return methods
}

// onText runs a method of String on the text of a symbol.
func onText(method vm.Builtin) vm.Builtin {
	return vm.Method(method.Least, method.Most, func(c vm.Call, name vm.Symbol) vm.Value {
		c.Self = asciiIfPossible(string(name))
		return method.Run(c)
	})
}

func givingSymbol(method vm.Builtin) vm.Builtin {
	return vm.Func(method.Least, method.Most, func(c vm.Call) vm.Value {
		result := method.Run(c)
		return vm.Symbol(c.Text(result))
	})
}

// betweenSymbols makes a comparison that gives nil for anything but another symbol.
func betweenSymbols(method vm.Builtin) vm.Builtin {
	return vm.Func(1, 1, func(c vm.Call) vm.Value {
		other, ok := c.Args[0].(vm.Symbol)
		if !ok {
			return nil
		}
		c.Args = []vm.Value{asciiIfPossible(string(other))}
		return method.Run(c)
	})
}

// isBareSymbol reports whether a symbol can be written without quotes.
func isBareSymbol(name string) bool {
	if global, ok := strings.CutPrefix(name, "$"); ok {
		return isIdentifier(global) || isSpecialGlobal(global)
	}
	if variable, ok := strings.CutPrefix(name, "@"); ok {
		return isIdentifier(strings.TrimPrefix(variable, "@"))
	}
	if name != "" && strings.ContainsAny(name[len(name)-1:], "?!=") && isIdentifier(name[:len(name)-1]) {
		return true
	}
	const operators = "+ - * / % ** +@ -@ ~ ! != !~ == === =~ < <= <=> << > >= >> & | ^ [] []= `"
	return isIdentifier(name) || slices.Contains(strings.Fields(operators), name)
}

func isIdentifier(name string) bool {
	isForeign := func(r rune) bool { return !isIdentifierPart(r) }
	return name != "" && !isDigit(name[0]) && !strings.ContainsFunc(name, isForeign)
}

func isIdentifierPart(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxASCII && unicode.IsGraphic(r)
}

func isSpecialGlobal(name string) bool {
	if option, ok := strings.CutPrefix(name, "-"); ok {
		letters := []rune(option)
		return len(letters) == 1 && isIdentifierPart(letters[0])
	}
	isGroup := isDigits(name) && name[0] != '0'
	isPunctuation := len(name) == 1 && strings.ContainsAny(name, "0~*$?!@/\\;,.=:<>\"&`'+")
	return isGroup || isPunctuation
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
