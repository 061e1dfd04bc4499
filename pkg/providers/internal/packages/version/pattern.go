package version

import (
	"path"
	"strings"
)

// IsPattern reports whether a wanted version has wildcards, as "7.3.*" does.
func IsPattern(wanted string) bool { return strings.ContainsAny(wanted, "*?[") }

// FitsPattern reports whether a version fits a pattern, which may leave out the epoch and the release.
func FitsPattern(version, pattern string) bool {
	epoch, rest, hasEpoch := strings.Cut(version, ":")
	if !hasEpoch {
		epoch = "0"
		rest = version
	}
	if strings.Contains(pattern, ":") {
		rest = epoch + ":" + rest
	}
	withoutRelease := rest
	if dash := strings.LastIndexByte(rest, '-'); dash >= 0 {
		withoutRelease = rest[:dash]
	}
	// A malformed pattern fits nothing.
	fitsWhole, _ := path.Match(pattern, rest)
	fitsPart, _ := path.Match(pattern, withoutRelease)
	// The series 7.3.* starts with 7.3 itself.
	return fitsWhole || fitsPart || withoutRelease+".*" == pattern
}
