// Package semver holds the values SemVer and SemVerRange.
package semver

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Version is a semantic version.
type Version struct {
	numbers           [3]int64
	prerelease, build string
}

// Parse reads a version such as 1.2.3-rc.1+b5.
func Parse(text string) (Version, error) {
	v, count, ok := parsePartial(strings.TrimSuffix(text, "\n"))
	if !ok || count != len(v.numbers) {
		return v, fmt.Errorf("'%s' is not a semantic version, such as 1.2.3", text)
	}
	return v, nil
}

// parsePartial reads a version whose later numbers may be missing or wildcards. count is how many numbers were given.
func parsePartial(text string) (v Version, count int, ok bool) {
	text, build, hasBuild := strings.Cut(text, "+")
	text, prerelease, hasPrerelease := strings.Cut(text, "-")
	fields := strings.Split(text, ".")
	// Only a version with all three numbers can have a prerelease or a build.
	hasLabel := hasBuild || hasPrerelease
	if len(fields) > len(v.numbers) || hasLabel && len(fields) < len(v.numbers) {
		return v, 0, false
	}
	// The numbers in a build may have leading zeros, and those in a prerelease may not.
	if hasBuild && !validLabel(build, true) || hasPrerelease && !validLabel(prerelease, false) {
		return v, 0, false
	}
	for i, field := range fields {
		if field == "x" || field == "X" || field == "*" {
			continue
		}
		n, err := strconv.ParseInt(field, 10, 64)
		// Writing the number back refuses a leading zero.
		if err != nil || strconv.FormatInt(n, 10) != field {
			return v, 0, false
		}
		// The numbers after a wildcard do not count.
		if i == count {
			v.numbers[i] = n
			count++
		}
	}
	if count == len(v.numbers) {
		v.prerelease, v.build = prerelease, build
	}
	return v, count, true
}

func validLabel(label string, leadingZeros bool) bool {
	const allowed = "0123456789-ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	for part := range strings.SplitSeq(label, ".") {
		hasLeadingZero := len(part) > 1 && part[0] == '0' && numeric(part)
		if part == "" || strings.Trim(part, allowed) != "" || hasLeadingZero && !leadingZeros {
			return false
		}
	}
	return true
}

func numeric(part string) bool { return strings.Trim(part, "0123456789") == "" }

// TypeName implements [value.Value].
func (Version) TypeName() string { return "SemVer" }

func (v Version) String() string {
	text := fmt.Sprintf("%d.%d.%d", v.numbers[0], v.numbers[1], v.numbers[2])
	if v.prerelease != "" {
		text += "-" + v.prerelease
	}
	if v.build != "" {
		text += "+" + v.build
	}
	return text
}

// Key implements [value.Keyed]. Unlike order, equality takes the build into account.
func (v Version) Key() string { return v.String() }

// CompareTo implements [value.Ordered]. The build does not count.
func (v Version) CompareTo(other value.Value) (int, bool) {
	w, ok := other.(Version)
	return v.compare(w), ok
}

func (v Version) compare(w Version) int {
	if order := slices.Compare(v.numbers[:], w.numbers[:]); order != 0 {
		return order
	}
	if v.prerelease == "" || w.prerelease == "" {
		// The operands are swapped because a release, whose prerelease is empty, comes after its prereleases.
		return cmp.Compare(w.prerelease, v.prerelease)
	}
	return slices.CompareFunc(strings.Split(v.prerelease, "."), strings.Split(w.prerelease, "."), compareIdentifiers)
}

// compareIdentifiers orders two parts of a prerelease. Numbers come before words.
func compareIdentifiers(a, b string) int {
	switch {
	case numeric(a) && numeric(b):
		// With no leading zeros, the longer number is the greater, however large it is.
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case numeric(a):
		return -1
	case numeric(b):
		return 1
	}
	return cmp.Compare(a, b)
}

// next returns the first version in which the number at that position is higher.
func (v Version) next(position int) Version {
	var higher Version
	copy(higher.numbers[:position+1], v.numbers[:])
	higher.numbers[position]++
	return higher
}

// RichData implements [value.Rich].
func (v Version) RichData() *value.Hash { return value.RichScalar(v, v.String()) }
