// Package rubyglob finds files as Ruby's Dir.glob does: with braces and "**",
// in sorted order, and without hidden files unless the pattern spells out their dot.
package rubyglob

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Glob returns the paths that match. The alternatives in braces keep their order.
func Glob(pattern string) []string { return Finder{}.Glob(pattern) }

// Finder is [Glob] with a base folder for relative patterns, and with a callback that counts the work.
type Finder struct {
	// Base is where relative patterns start. It is not part of the results.
	Base string
	// OnWork, if set, is called for each visit to the disk, with the number of names that were read.
	OnWork func(names int)
}

// Glob returns the paths that match.
func (f Finder) Glob(pattern string) []string {
	s := &search{Finder: f}
	const isFirst = true
	s.follow("", filepath.ToSlash(pattern), isFirst)
	return s.found
}

// search is one call of Glob.
type search struct {
	Finder
	found []string
}

// expandBraces returns a pattern for each choice of the alternatives in braces, as "a.b" and "a.c" for "a.{b,c}".
func expandBraces(pattern string) []string {
	open := 0
	depth := 0
	var cuts []int
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			depth++
			if depth == 1 {
				open = i
			}
		case depth == 1 && (c == ',' || c == '}'):
			cuts = append(cuts, i)
			if c == '}' {
				var expanded []string
				from := open
				for _, cut := range cuts {
					choice := pattern[:open] + pattern[from+1:cut] + pattern[i+1:]
					expanded = append(expanded, expandBraces(choice)...)
					from = cut
				}
				return expanded
			}
		case c == '}' && depth > 0:
			depth--
		}
	}
	return []string{pattern}
}

// MatchName reports whether a pattern fits one name of a folder. No wildcard stands for a leading dot.
func MatchName(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return matches && (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, "."))
}

// cutSegment splits a pattern at its first slash outside braces.
func cutSegment(pattern string) (segment, rest string, isFolder bool) {
	depth := 0
	for i := range len(pattern) {
		switch c := pattern[i]; {
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == '/' && depth == 0:
			return pattern[:i], strings.TrimLeft(pattern[i+1:], "/"), true
		}
	}
	return pattern, "", false
}

// locate counts a visit to the disk, and returns where a path of the results is.
func (s *search) locate(name string) string {
	s.report(0)
	if s.Base == "" || strings.HasPrefix(name, "/") || filepath.IsAbs(name) {
		return name
	}
	return s.Base + "/" + name
}

func (s *search) report(names int) {
	if s.OnWork != nil {
		s.OnWork(names)
	}
}

func (s *search) addIfPresent(name string) {
	if _, err := os.Lstat(s.locate(name)); err == nil && name != "" {
		s.found = append(s.found, name)
	}
}

// follow matches a pattern within a folder, whose path is empty or ends in a slash. It lists a folder only where the
// pattern requires that. Ruby lets a wildcard match "." only in the first folder that it lists, and isFirst says
// whether this is that folder.
func (s *search) follow(folder, pattern string, isFirst bool) {
	segment, rest, isFolder := cutSegment(pattern)
	braced := segment
	if afterAny, isRecursive := strings.CutPrefix(pattern, "**/"); isRecursive {
		// After "**", braces are matched against each name, which cannot be done if they hold a slash.
		if next, _, _ := cutSegment(afterAny); strings.Contains(next, "/") {
			braced = next
		}
	}
	switch {
	case expandBraces(braced)[0] != braced:
		for _, alternative := range expandBraces(pattern) {
			s.follow(folder, alternative, isFirst)
		}
	case strings.ContainsAny(segment, `*?[\`):
		s.scan(folder, []string{pattern}, isFirst)
	case isFolder:
		s.follow(folder+segment+"/", rest, isFirst)
	default:
		s.addIfPresent(folder + segment)
	}
}

// scan reads a folder once for all the patterns that have reached it. That keeps the results sorted and free of
// duplicates.
func (s *search) scan(folder string, patterns []string, isFirst bool) {
	var recursive, here []string
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "**/") {
			recursive = append(recursive, pattern)
		}
		for strings.HasPrefix(pattern, "**/") {
			pattern = strings.TrimLeft(pattern[len("**"):], "/")
		}
		here = append(here, pattern)
	}
	if slices.Contains(here, "") {
		s.addIfPresent(folder)
	}
	names, isRealFolder := s.read(folder, isFirst && recursive == nil)
	for _, name := range names {
		deeper, matches := advance(here, name)
		if matches {
			s.found = append(s.found, folder+name)
		}
		if isRealFolder[name] && name[0] != '.' {
			deeper = append(deeper, recursive...)
		}
		slices.Sort(deeper)
		deeper = slices.Compact(deeper)
		const deeperIsFirst = false
		if len(deeper) == 1 {
			s.follow(folder+name+"/", deeper[0], deeperIsFirst)
		} else if len(deeper) > 1 {
			s.scan(folder+name+"/", deeper, deeperIsFirst)
		}
	}
}

// read returns the sorted names in a folder, and which of them are real folders and not links to folders.
func (s *search) read(folder string, withDot bool) (names []string, isRealFolder map[string]bool) {
	entries, err := os.ReadDir(s.locate(folder + "."))
	if err != nil {
		// A folder that cannot be read has no matches.
		return nil, nil
	}
	s.report(len(entries))
	isRealFolder = map[string]bool{}
	for _, entry := range entries {
		names = append(names, entry.Name())
		isRealFolder[entry.Name()] = entry.IsDir()
	}
	if withDot {
		names = append(names, ".")
		slices.Sort(names)
	}
	return names, isRealFolder
}

// advance matches a name against the start of each pattern. It returns the remainders of the patterns that match and go on
// below the name, and whether some pattern matches and ends at the name.
func advance(patterns []string, name string) (rests []string, matches bool) {
	for _, pattern := range patterns {
		segment, rest, isFolder := cutSegment(pattern)
		fits := func(alternative string) bool { return MatchName(alternative, name) }
		if !slices.ContainsFunc(expandBraces(segment), fits) {
			continue
		}
		if isFolder {
			rests = append(rests, rest)
		} else {
			matches = true
		}
	}
	return rests, matches
}
