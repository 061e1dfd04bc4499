package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func caseMethods() vm.Methods {
	return merge(
		withBang("upcase", 0, 2, changeCase(rubytext.Upcase)),
		withBang("downcase", 0, 2, changeCase(rubytext.Downcase)),
		withBang("capitalize", 0, 2, changeCase(rubytext.Capitalize)),
		withBang("swapcase", 0, 2, changeCase(swapCase)),
		vm.Methods{
			"casecmp": caseComparison(func(_ vm.Call, a, b *vm.String) vm.Value {
				left := withinASCII(a.Text(), strings.ToLower)
				right := withinASCII(b.Text(), strings.ToLower)
				return strings.Compare(left, right)
			}),
			"casecmp?": caseComparison(func(c vm.Call, a, b *vm.String) vm.Value { return folded(c, a) == folded(c, b) }),
		},
	)
}

func changeCase(change func(string) string) edit {
	return func(c vm.Call, s *vm.String) *vm.String {
		onlyASCII := len(c.Args) == 1 && c.Args[0] == vm.Symbol("ascii")
		if len(c.Args) > 0 && !onlyASCII {
			c.Refuse("these options of %s", c.Name)
		}
		return withEncodingOf(s, mapCase(c, s, change, onlyASCII))
	}
}

func mapCase(c vm.Call, s *vm.String, change func(string) string, onlyASCII bool) string {
	text := read(c, s)
	if onlyASCII || isBytewise(s) {
		return withinASCII(text, change)
	}
	if strings.ContainsFunc(text, hasUnusualCase) {
		c.Refuse("changing the case of letters of this script")
	}
	changed := change(text)
	c.CheckBytes(len(changed))
	return changed
}

// withinASCII changes the case of the ASCII letters, and keeps all other bytes.
func withinASCII(text string, change func(string) string) string {
	if vm.IsASCII(text) {
		return change(text)
	}
	masked := []byte(text)
	for i, b := range masked {
		if b >= utf8.RuneSelf {
			masked[i] = '?'
		}
	}
	changed := []byte(change(string(masked)))
	for i := range changed {
		if text[i] >= utf8.RuneSelf {
			changed[i] = text[i]
		}
	}
	return string(changed)
}

// hasUnusualCase reports letters for which Go and Ruby may differ: letters that become several when their case changes, such
// as ß, and letters outside Latin, Greek and Cyrillic.
func hasUnusualCase(r rune) bool {
	const lastCyrillic = 0x52f
	if r <= lastCyrillic || r >= 'Ạ' && r <= 'ỹ' {
		return strings.ContainsRune("ŉǰΐΰǅǈǋǲ\u0345", r)
	}
	return unicode.IsLower(r) || unicode.SimpleFold(r) != r
}

func swapCase(text string) string {
	var swapped strings.Builder
	for _, r := range text {
		if unicode.IsUpper(r) {
			swapped.WriteString(rubytext.Downcase(string(r)))
		} else {
			swapped.WriteString(rubytext.Upcase(string(r)))
		}
	}
	return swapped.String()
}

// folded returns the form in which casecmp? compares a string.
func folded(c vm.Call, s *vm.String) string {
	if strings.Contains(s.Text(), "ı") {
		c.Refuse("ignoring the case of a dotless i")
	}
	fold := func(text string) string { return rubytext.Downcase(rubytext.Upcase(text)) }
	const onlyASCII = false
	return mapCase(c, s, fold, onlyASCII)
}

func caseComparison(compare func(c vm.Call, a, b *vm.String) vm.Value) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
		other := c.TryString(c.Args[0])
		if other == nil || !isCompatible(s, other) {
			return nil
		}
		read(c, s)
		read(c, other)
		return compare(c, s, other)
	})
}
