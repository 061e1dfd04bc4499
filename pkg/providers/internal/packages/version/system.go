package version

import (
	"cmp"
	"strings"
)

// split takes apart "epoch:version-release", in which the epoch and the release are optional.
func split(text string) (epoch, version, release string) {
	if digits, rest := span(text, isDigit); strings.HasPrefix(rest, ":") {
		epoch = digits
		text = rest[1:]
	}
	if i := strings.LastIndexByte(text, '-'); i >= 0 {
		return epoch, text[:i], text[i+1:]
	}
	return epoch, text, ""
}

func compareParts(a, b string, order Order) int {
	epochA, versionA, releaseA := split(a)
	epochB, versionB, releaseB := split(b)
	return cmp.Or(compareNumbers(epochA, epochB), order(versionA, versionB), order(releaseA, releaseB))
}

// Debian is the order of deb-version(7).
func Debian(a, b string) int { return compareParts(a, b, debianPart) }

func debianPart(a, b string) int {
	for a != "" || b != "" {
		if sign := cmp.Compare(debianWeight(a), debianWeight(b)); sign != 0 {
			return sign
		}
		if debianWeight(a) != 0 {
			a = a[1:]
			b = b[1:]
			continue
		}
		numberA, restA := span(a, isDigit)
		numberB, restB := span(b, isDigit)
		if sign := compareNumbers(numberA, numberB); sign != 0 {
			return sign
		}
		a = restA
		b = restB
	}
	return 0
}

// debianWeight ranks the first character of a text: a tilde, then a digit or nothing, then letters, then the rest.
func debianWeight(text string) int {
	switch {
	case text == "" || isDigit(text[0]):
		return 0
	case text[0] == '~':
		return -1
	case isLetter(text[0]):
		return int(text[0])
	}
	return int(text[0]) + 256
}

// RPM is the order of rpm-version(7).
func RPM(a, b string) int { return compareParts(a, b, rpmPart) }

// RPMWanted compares an installed version with a wanted one, in which a missing epoch or release matches any epoch or release.
func RPMWanted(installed, wanted string) int {
	epoch, version, release := split(installed)
	wantedEpoch, wantedVersion, wantedRelease := split(wanted)
	wantedEpoch = cmp.Or(wantedEpoch, epoch)
	wantedRelease = cmp.Or(wantedRelease, release)
	return cmp.Or(compareNumbers(epoch, wantedEpoch), rpmPart(version, wantedVersion), rpmPart(release, wantedRelease))
}

// The kinds of segment in an RPM version, oldest first.
const (
	rpmTilde = iota
	rpmEnd
	rpmCaret
	rpmLetters
	rpmDigits
)

func rpmPart(a, b string) int {
	for {
		kindA, segmentA, restA := rpmSegment(a)
		kindB, segmentB, restB := rpmSegment(b)
		sign := strings.Compare(segmentA, segmentB)
		if kindA == rpmDigits {
			sign = compareNumbers(segmentA, segmentB)
		}
		sign = cmp.Or(cmp.Compare(kindA, kindB), sign)
		if sign != 0 || kindA == rpmEnd {
			return sign
		}
		a = restA
		b = restB
	}
}

// rpmSegment splits off the first segment of a version, after any separators.
func rpmSegment(text string) (kind int, segment, rest string) {
	_, text = span(text, func(c byte) bool { return !isDigit(c) && !isLetter(c) && c != '~' && c != '^' })
	switch {
	case text == "":
		return rpmEnd, "", ""
	case text[0] == '~':
		return rpmTilde, "", text[1:]
	case text[0] == '^':
		return rpmCaret, "", text[1:]
	case isDigit(text[0]):
		segment, rest = span(text, isDigit)
		return rpmDigits, segment, rest
	}
	segment, rest = span(text, isLetter)
	return rpmLetters, segment, rest
}
