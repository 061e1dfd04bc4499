// Package version orders the versions of packages as each package manager does, and matches them against ranges.
package version

import (
	"cmp"
	"strings"
)

// Order compares two versions, as [cmp.Compare] does.
type Order func(a, b string) int

// Bound is one condition of a range, as ">=" and "1.0".
type Bound struct{ Operator, Version string }

// Range is conditions that must all hold.
type Range []Bound

// ParseRange reads a text such as ">=1.0 <2.0" or "~> 1.2, != 1.2.5". It returns nil for any other text, such as a plain version.
func ParseRange(text string) (bounds Range) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimLeft(text, ", ") {
		var b Bound
		for _, operator := range []string{">=", "<=", "==", "!=", "~>", ">", "<", "="} {
			if rest, found := strings.CutPrefix(text, operator); found {
				b.Operator = operator
				text = strings.TrimLeft(rest, " ")
				break
			}
		}
		b.Version, text = span(text, func(c byte) bool { return !strings.ContainsRune(", <>=", rune(c)) })
		if b.Operator == "" || b.Version == "" {
			return nil
		}
		bounds = append(bounds, b)
	}
	return bounds
}

// Includes reports whether a version meets every bound.
func (r Range) Includes(order Order, version string) bool {
	for _, b := range r {
		if !b.admits(order, version) {
			return false
		}
	}
	return true
}

func (b Bound) admits(order Order, version string) bool {
	switch sign := order(version, b.Version); {
	case b.Operator == "!=":
		return sign != 0
	case b.Operator == "~>":
		return sign >= 0 && sharesSeries(version, b.Version)
	case sign < 0:
		return b.Operator[0] == '<'
	case sign > 0:
		return b.Operator[0] == '>'
	}
	return strings.HasSuffix(b.Operator, "=")
}

// Newest returns the newest of the versions that is in the range, or "" if none is. An empty range includes all.
func (r Range) Newest(order Order, versions []string) (newest string) {
	for _, version := range versions {
		if r.Includes(order, version) && (newest == "" || order(version, newest) > 0) {
			newest = version
		}
	}
	return newest
}

// Join writes the bounds with commas between them, as pip and gem take them.
func (r Range) Join() string {
	texts := make([]string, len(r))
	for i, b := range r {
		texts[i] = b.Operator + b.Version
	}
	return strings.Join(texts, ",")
}

// span splits text before the first byte for which belongs is false.
func span(text string, belongs func(byte) bool) (head, rest string) {
	n := 0
	for n < len(text) && belongs(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// compareNumbers compares digits of any length. An empty string counts as 0.
func compareNumbers(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// at returns an element, or "" beyond the end.
func at(list []string, i int) string {
	if i < len(list) {
		return list[i]
	}
	return ""
}
