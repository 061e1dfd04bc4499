// Package gem holds the two classes of RubyGems that modules use to compare versions.
package gem

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	versionClass = "Gem::Version"
	digits       = "0123456789"
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	// longestVersion bounds the work of reading and comparing one.
	longestVersion = 1000
)

// Definitions returns Gem::Version and Gem::Requirement.
func Definitions() []vm.Definition {
	return []vm.Definition{
		{Name: "Gem", IsModule: true},
		versionDefinition(),
		requirementDefinition(),
		{Name: "Gem::Requirement::BadRequirementError", Superclass: "ArgumentError"},
	}
}

// segment is a run of letters, or a run of digits without its leading zeros. So zero is empty.
type segment string

func (s segment) isWord() bool { return s != "" && s[0] > '9' }

func (s segment) number() *big.Int {
	number, _ := new(big.Int).SetString("0"+string(s), 10)
	return number
}

// compareSegments puts words before numbers.
func compareSegments(a, b segment) int {
	switch {
	case a.isWord() && b.isWord():
		return cmp.Compare(a, b)
	case a.isWord():
		return -1
	case b.isWord():
		return 1
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

type version struct {
	text     string
	encoding vm.Encoding
	segments []segment
	// numbers are the segments before the first word.
	numbers []segment
	// canonical lacks the zeros at the end, and those before the first word.
	canonical []segment
}

// isCorrect is Gem::Version.correct?.
func isCorrect(text string) bool {
	text = strings.Trim(text, rubytext.Space)
	if text == "" {
		return true
	}
	release, suffix, hasSuffix := strings.Cut(text, "-")
	first, _, _ := strings.Cut(release, ".")
	return isDotted(first, digits) && isDotted(release, digits+letters) && (!hasSuffix || isDotted(suffix, digits+letters+"-"))
}

// isDotted reports whether text is runs of the given characters, with single dots between them.
func isDotted(text, characters string) bool {
	for part := range strings.SplitSeq(text, ".") {
		if part == "" || strings.Trim(part, characters) != "" {
			return false
		}
	}
	return true
}

// readVersion parses a version. The text must have passed [isCorrect].
func readVersion(text string, encoding vm.Encoding) *version {
	v := &version{text: strings.ReplaceAll(text, "-", ".pre."), encoding: encoding}
	for rest := v.text; rest != ""; rest = strings.TrimLeft(rest, ".") {
		after := strings.TrimLeft(rest, digits)
		if len(after) == len(rest) {
			after = strings.TrimLeft(rest, letters)
		}
		run := rest[:len(rest)-len(after)]
		v.segments = append(v.segments, segment(strings.TrimLeft(run, "0")))
		rest = after
	}
	v.numbers = v.segments
	if firstWord := slices.IndexFunc(v.segments, segment.isWord); firstWord >= 0 {
		v.numbers = v.segments[:firstWord]
	}
	v.canonical = slices.Concat(trimZeros(v.numbers), trimZeros(v.segments[len(v.numbers):]))
	return v
}

func trimZeros(segments []segment) []segment {
	for len(segments) > 0 && segments[len(segments)-1] == "" {
		segments = segments[:len(segments)-1]
	}
	return segments
}

func (v *version) isPrerelease() bool { return len(v.numbers) < len(v.segments) }

func (v *version) compare(other *version) int {
	for i := range max(len(v.canonical), len(other.canonical)) {
		ours := segmentAt(v.canonical, i)
		theirs := segmentAt(other.canonical, i)
		if order := compareSegments(ours, theirs); order != 0 {
			return order
		}
	}
	return 0
}

func segmentAt(segments []segment, i int) segment {
	if i >= len(segments) {
		return ""
	}
	return segments[i]
}

func joinNumbers(numbers []segment) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = cmp.Or(string(number), "0")
	}
	return strings.Join(texts, ".")
}

func (v *version) release() *version { return readVersion(joinNumbers(v.numbers), vm.ASCII) }

// bump drops the last number, unless it is the only one, and raises the one before.
func (v *version) bump() *version {
	numbers := slices.Clone(v.numbers[:max(len(v.numbers)-1, 1)])
	last := &numbers[len(numbers)-1]
	raised := new(big.Int).Add(last.number(), big.NewInt(1))
	*last = segment(raised.String())
	return readVersion(joinNumbers(numbers), vm.ASCII)
}

// versions holds each version that was made from a string. Ruby too gives the same object again.
type versions struct{ byText map[string]*vm.Object }

func newVersion(m *vm.Machine, source vm.Value) *vm.Object {
	if source == nil {
		m.Refuse("a Gem::Version of nil")
	}
	text := m.Stringify(source)
	_, isText := source.(*vm.String)
	known := vm.State[versions](m)
	if object := known.byText[text.Text()]; object != nil && isText {
		return object
	}
	m.Spend(len(text.Text()))
	if len(text.Text()) > longestVersion {
		m.Refuse("a Gem::Version of more than %d bytes", longestVersion)
	}
	if !isCorrect(text.Text()) {
		m.Raise("ArgumentError", "Malformed version number string %s", text.Text())
	}
	trimmed := strings.Trim(text.Text(), rubytext.Space)
	object := wrap(m, readVersion(cmp.Or(trimmed, "0"), text.Encoding))
	if known.byText == nil {
		known.byText = map[string]*vm.Object{}
	}
	if isText {
		known.byText[text.Text()] = object
	}
	return object
}

func wrap(m *vm.Machine, v *version) *vm.Object { return vm.NewObject(m.Class(versionClass), v) }

func segmentValues(segments []segment) vm.Value {
	values := vm.NewArray()
	for _, s := range segments {
		if s.isWord() {
			values.Items = append(values.Items, vm.NewString(string(s)))
		} else {
			values.Items = append(values.Items, vm.Integer(s.number()))
		}
	}
	return values
}

func checkClass(c vm.Call, name string) {
	if c.Self != vm.Value(c.Class(name)) {
		c.Refuse("a subclass of %s", name)
	}
}

func versionDefinition() vm.Definition {
	return vm.Definition{
		Name:     versionClass,
		Includes: []string{"Comparable"},
		ClassMethods: vm.Methods{
			"new": vm.Func(1, 1, func(c vm.Call) vm.Value {
				checkClass(c, versionClass)
				return newVersion(c.Machine, c.Args[0])
			}),
			"create": vm.Func(1, 1, func(c vm.Call) vm.Value {
				if _, isVersion := vm.As[*version](c.Args[0]); isVersion || c.Args[0] == nil {
					return c.Args[0]
				}
				return c.Send(c.Self, "new", c.Args[0])
			}),
			"correct?": vm.Func(1, 1, func(c vm.Call) vm.Value {
				text := c.ToS(c.Args[0])
				c.SpendBytes(len(text))
				return isCorrect(text)
			}),
		},
		Methods: vm.Methods{
			"to_s version":       vm.Method(0, 0, func(_ vm.Call, v *version) vm.Value { return vm.NewEncoded(v.text, v.encoding) }),
			"inspect":            vm.Method(0, 0, func(_ vm.Call, v *version) vm.Value { return vm.NewString(`#<Gem::Version "` + v.text + `">`) }),
			"prerelease?":        vm.Method(0, 0, func(_ vm.Call, v *version) vm.Value { return v.isPrerelease() }),
			"segments":           vm.Method(0, 0, func(_ vm.Call, v *version) vm.Value { return segmentValues(v.segments) }),
			"canonical_segments": vm.Method(0, 0, func(_ vm.Call, v *version) vm.Value { return segmentValues(v.canonical) }),
			"hash":               vm.Method(0, 0, func(c vm.Call, v *version) vm.Value { return c.HashCode(segmentValues(v.canonical)) }),
			"freeze":             vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Freeze(c.Self) }),
			"bump":               vm.Method(0, 0, func(c vm.Call, v *version) vm.Value { return wrap(c.Machine, v.bump()) }),
			"<=>":                vm.Method(1, 1, compareVersions),
			"eql?": vm.Method(1, 1, func(c vm.Call, v *version) vm.Value {
				other, ok := vm.As[*version](c.Args[0])
				return ok && v.text == other.text
			}),
			"release": vm.Method(0, 0, func(c vm.Call, v *version) vm.Value {
				if !v.isPrerelease() {
					return c.Self
				}
				return wrap(c.Machine, v.release())
			}),
			"approximate_recommendation": vm.Method(0, 0, func(_ vm.Call, v *version) vm.Value {
				text := "~> " + joinNumbers([]segment{segmentAt(v.numbers, 0), segmentAt(v.numbers, 1)})
				if v.isPrerelease() {
					text += ".a"
				}
				return vm.NewString(text)
			}),
		},
	}
}

func compareVersions(c vm.Call, v *version) vm.Value {
	operand := c.Args[0]
	if text, isText := operand.(*vm.String); isText && isCorrect(text.Text()) {
		operand = newVersion(c.Machine, operand)
	}
	other, ok := vm.As[*version](operand)
	if !ok {
		return nil
	}
	return v.compare(other)
}
