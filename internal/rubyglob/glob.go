// Package rubyglob finds files as Ruby's Dir.glob does: with braces and "**",
// in sorted order, and without hidden files unless the pattern spells out their dot.
package rubyglob

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Glob returns the paths that match. The alternatives in braces keep their order.
func Glob(pattern string) []string {
	var paths []string
	for _, alternative := range expandBraces(filepath.ToSlash(pattern)) {
		root := ""
		if strings.HasPrefix(alternative, "/") {
			root = "/"
		}
		paths = walk(paths, root, strings.FieldsFunc(alternative, func(c rune) bool { return c == '/' }))
	}
	return paths
}

func expandBraces(pattern string) []string {
	open, depth := 0, 0
	var cuts []int
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				open = i
			}
		case depth == 1 && (c == ',' || c == '}'):
			if cuts = append(cuts, i); c == '}' {
				var expanded []string
				from := open
				for _, cut := range cuts {
					expanded, from = append(expanded, expandBraces(pattern[:open]+pattern[from+1:cut]+pattern[i+1:])...), cut
				}
				return expanded
			}
		case c == '}' && depth > 0:
			depth--
		}
	}
	return []string{pattern}
}

func join(dir, name string) string {
	if dir == "" || dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}

// MatchName reports whether a pattern fits one name of a folder. No wildcard stands for a leading dot.
func MatchName(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return matches && (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, "."))
}

func walk(paths []string, dir string, segments []string) []string {
	if len(segments) == 0 {
		if _, err := os.Lstat(dir); err == nil {
			return append(paths, dir)
		}
		return paths
	}
	if !strings.ContainsAny(segments[0], `*?[\`) {
		return walk(paths, join(dir, segments[0]), segments[1:])
	}
	recursive := segments[0] == "**" && len(segments) > 1
	here := segments
	if recursive {
		here = segments[1:]
	}
	// A folder that cannot be read has no matches.
	entries, _ := os.ReadDir(filepath.Join(dir, "."))
	for _, entry := range entries {
		name := entry.Name()
		if MatchName(here[0], name) {
			paths = walk(paths, join(dir, name), here[1:])
		}
		if recursive && entry.IsDir() && name[0] != '.' {
			paths = walk(paths, join(dir, name), segments)
		}
	}
	return paths
}
