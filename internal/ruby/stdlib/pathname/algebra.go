package pathname

import (
	"path"
	"slices"
	"strings"
)

func isAbsolute(name string) bool { return strings.HasPrefix(name, "/") }

// components returns the names between the slashes.
func components(name string) []string {
	return strings.FieldsFunc(name, func(c rune) bool { return c == '/' })
}

// cutLast splits off the last name, which is empty if the path has no names. The part before it keeps its slashes, so "a/b"
// gives "a/" and "b".
func cutLast(name string) (before, last string) {
	trimmed := strings.TrimRight(name, "/")
	if trimmed == "" {
		return name, ""
	}
	return path.Split(trimmed)
}

// cutFirst splits off the first name of a relative path.
func cutFirst(name string) (first, after string) {
	first, after, _ = strings.Cut(name, "/")
	return first, strings.TrimLeft(after, "/")
}

// plus is Pathname#+. Only the "." and ".." where the two paths meet are resolved. The rest of both paths stays as it
// is spelled.
func plus(left, right string) string {
	if isAbsolute(right) {
		return right
	}
	for {
		first, after := cutFirst(right)
		before, last := cutLast(left)
		switch {
		case first == ".":
			right = after
		case last == ".":
			left = before
		case first == ".." && last == "" && left != "":
			// The root is its own parent.
			right = after
		case first == ".." && last != "" && last != "..":
			left = before
			right = after
		default:
			return attach(before+last, last != "", right)
		}
	}
}

func attach(left string, endsInName bool, right string) string {
	switch {
	case left == "" && right == "":
		return "."
	case endsInName && right != "":
		return left + "/" + right
	}
	return left + right
}

// pathAndParents returns a path and each folder that it goes through, longest first.
func pathAndParents(name string) []string {
	names := []string{name}
	for {
		before, last := cutLast(name)
		if before == "" || last == "" {
			return names
		}
		name = strings.TrimRight(before, "/")
		if name == "" {
			name = "/"
		}
		names = append(names, name)
	}
}

// cleanNames returns the names of a path once its dots are resolved.
func cleanNames(name string) []string {
	return slices.DeleteFunc(components(path.Clean(name)), func(part string) bool { return part == "." })
}

// relativePath returns the relative path from base to target. There is no such path if base uses ".." to climb to a folder
// whose name is unknown.
func relativePath(target, base string) (way string, found bool) {
	down := cleanNames(target)
	up := cleanNames(base)
	for len(down) > 0 && len(up) > 0 && down[0] == up[0] {
		down = down[1:]
		up = up[1:]
	}
	if slices.Contains(up, "..") {
		return "", false
	}
	return path.Clean(strings.Repeat("../", len(up)) + strings.Join(down, "/")), true
}
