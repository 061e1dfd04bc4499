package version

import (
	"cmp"
	"slices"
	"strings"
)

// segments splits a version into its runs of digits and of letters.
func segments(text string) (list []string) {
	for text != "" {
		var segment string
		switch {
		case isDigit(text[0]):
			segment, text = span(text, isDigit)
		case isLetter(text[0]):
			segment, text = span(text, isLetter)
		default:
			text = text[1:]
			continue
		}
		list = append(list, segment)
	}
	return list
}

func isWord(segment string) bool { return segment != "" && isLetter(segment[0]) }

// release splits segments into the leading numbers and the rest, which starts at the first run of letters.
func release(all []string) (numbers, rest []string) {
	if i := slices.IndexFunc(all, isWord); i >= 0 {
		return all[:i], all[i:]
	}
	return all, nil
}

// compareSegments puts words before numbers, and pads the shorter list with zeros.
func compareSegments(a, b []string) int {
	for i := range max(len(a), len(b)) {
		x := at(a, i)
		y := at(b, i)
		sign := compareNumbers(x, y)
		switch {
		case isWord(x) && isWord(y):
			sign = strings.Compare(x, y)
		case isWord(x):
			sign = -1
		case isWord(y):
			sign = 1
		}
		if sign != 0 {
			return sign
		}
	}
	return 0
}

// Gem is the order of RubyGems, in which a version with a letter comes before its release.
func Gem(a, b string) int {
	numbersA, restA := release(gemSegments(a))
	numbersB, restB := release(gemSegments(b))
	return cmp.Or(compareSegments(numbersA, numbersB), compareSegments(restA, restB))
}

// gemSegments splits the version of a gem, in which a dash marks a pre-release.
func gemSegments(text string) []string { return segments(strings.ReplaceAll(text, "-", ".pre.")) }

// sharesSeries reports whether a version starts with all but the last number of the bound of a "~>".
func sharesSeries(version, bound string) bool {
	numbers, _ := release(segments(version))
	series, _ := release(segments(bound))
	fixed := max(len(series)-1, 1)
	numbers = numbers[:min(fixed, len(numbers))]
	series = series[:min(fixed, len(series))]
	return compareSegments(numbers, series) == 0
}

// python is a version as PEP 440 has it.
type python struct {
	epoch   string
	numbers []string
	// phase is one of the constants below, and pre its number.
	phase int
	// post and dev are empty if there is no such part.
	pre, post, dev string
	local          []string
}

// These are the phases of a Python release, oldest first.
const (
	pythonDevelopment = iota
	pythonAlpha
	pythonBeta
	pythonCandidate
	pythonFinal
)

func parsePython(text string) python {
	v := python{phase: pythonFinal}
	text = strings.ToLower(strings.TrimSpace(text))
	text, local, _ := strings.Cut(strings.TrimPrefix(text, "v"), "+")
	if epoch, rest, found := strings.Cut(text, "!"); found {
		v.epoch = epoch
		text = rest
	}
	numbers, rest := span(text, func(c byte) bool { return isDigit(c) || c == '.' })
	v.numbers = segments(numbers)
	v.local = segments(local)
	for parts := segments(rest); len(parts) > 0; {
		// A number by itself, as in 1.0-1, is a post-release.
		word := "post"
		number := "0"
		if isWord(parts[0]) {
			word = parts[0]
			parts = parts[1:]
		}
		if len(parts) > 0 && !isWord(parts[0]) {
			number = parts[0]
			parts = parts[1:]
		}
		switch word {
		case "a", "alpha":
			v.phase = pythonAlpha
			v.pre = number
		case "b", "beta":
			v.phase = pythonBeta
			v.pre = number
		case "c", "rc", "pre", "preview":
			v.phase = pythonCandidate
			v.pre = number
		case "post", "rev", "r":
			v.post = number
		case "dev":
			v.dev = number
		default:
			// PEP 440 has no such word, but the version must still differ from the one without it.
			v.local = append(v.local, word, number)
		}
	}
	if v.phase == pythonFinal && v.post == "" && v.dev != "" {
		v.phase = pythonDevelopment
	}
	return v
}

// Python is the order of PEP 440.
func Python(a, b string) int {
	x := parsePython(a)
	y := parsePython(b)
	// has gives 1 for a part that is there, and 0 for one that is not.
	has := func(part string) int { return min(len(part), 1) }
	shared := min(len(x.local), len(y.local))
	return cmp.Or(
		compareNumbers(x.epoch, y.epoch),
		compareSegments(x.numbers, y.numbers),
		cmp.Compare(x.phase, y.phase),
		compareNumbers(x.pre, y.pre),
		cmp.Compare(has(x.post), has(y.post)),
		compareNumbers(x.post, y.post),
		// The sides are swapped here, because a development release comes before the one without that part.
		cmp.Compare(has(y.dev), has(x.dev)),
		compareNumbers(x.dev, y.dev),
		compareSegments(x.local[:shared], y.local[:shared]),
		cmp.Compare(len(x.local), len(y.local)),
	)
}

// IsPythonPreview reports whether pip installs a version only when asked for previews.
func IsPythonPreview(text string) bool {
	v := parsePython(text)
	return v.phase != pythonFinal || v.dev != ""
}
