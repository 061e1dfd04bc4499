// Package versioncmp orders version strings as Puppet's versioncmp() does, for manifests and for custom facts.
package versioncmp

import (
	"cmp"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
)

const digits = "0123456789"

func allDigits(text string) bool { return text != "" && strings.Trim(text, digits) == "" }

// Compare compares two versions part by part, and returns -1, 0 or 1.
func Compare(a, b string, ignoreTrailingZeroes bool) int {
	if ignoreTrailingZeroes {
		a = withoutTrailingZeroes(a)
		b = withoutTrailingZeroes(b)
	}
	for restA, restB := a, b; restA != "" && restB != ""; {
		var partA, partB string
		partA, restA = cutVersionPart(restA)
		partB, restB = cutVersionPart(restB)
		if partA != partB {
			return compareVersionParts(partA, partB)
		}
	}
	return cmp.Compare(a, b)
}

func withoutTrailingZeroes(version string) string {
	version = strings.TrimRight(version, "-")
	end := strings.IndexByte(version+"-", '-')
	return strings.TrimRight(version[:end], ".0") + version[end:]
}

// cutVersionPart splits off a separator, a run of digits or a run of anything else.
func cutVersionPart(version string) (part, rest string) {
	length := len(version) - len(strings.TrimLeft(version, digits))
	if length == 0 {
		length = max(strings.IndexAny(version+".", "-."+digits), 1)
	}
	return version[:length], version[length:]
}

// compareVersionParts orders two parts that differ. A separator comes before anything else, and "-" before ".".
func compareVersionParts(a, b string) int {
	for _, separator := range []string{"-", "."} {
		switch separator {
		case a:
			return -1
		case b:
			return 1
		}
	}
	if allDigits(a) && allDigits(b) && a[0] != '0' && b[0] != '0' {
		// Of two numbers without leading zeros the longer is the greater, so they need no converting.
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(rubytext.Upcase(a), rubytext.Upcase(b))
}
