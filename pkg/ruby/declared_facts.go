package ruby

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// declaredFacts finds the names of the facts that a file adds, without running it. The list is certain only
// if every name is a literal, and no helper file of the same module adds facts too.
func declaredFacts(path string) (names []string, certain bool) {
	// The groups capture the name as a bare symbol, in single quotes and in double quotes. At most one of them matches.
	adding := regexp.MustCompile(`\bFacter\s*(?:\.|::)\s*(?:add|define_fact|send|public_send|method)\b` +
		`(?:[\s(]*(?::(\w+)|:?'([\w.:-]+)'|:?"([\w.:-]+)")\s*(?:[,){]|do\b|\n))?`)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, false
	}
	for _, call := range adding.FindAllStringSubmatch(string(text), -1) {
		name := call[1] + call[2] + call[3]
		if name == "" || strings.Contains(call[0], "send") || strings.Contains(call[0], "method") {
			return nil, false
		}
		names = append(names, strings.ToLower(name))
	}
	return names, len(names) > 0 && !helpersMatch(filepath.Dir(path), adding)
}

// sharesVariables reports whether a file assigns a variable at its top level, where one fact can leave a value for another.
func sharesVariables(path string) bool {
	text, err := os.ReadFile(path)
	return err != nil || regexp.MustCompile(`(?m)^[@$]?[a-z_]\w* *(\|\|)?=[^=~]`).Match(text)
}

// helpersMatch reports whether a pattern matches any Ruby file in a module's lib folder,
// other than its facts. A file that cannot be read counts as a match.
func helpersMatch(factsDir string, pattern *regexp.Regexp) bool {
	found := false
	libDir := filepath.Dir(factsDir) + string(filepath.Separator)
	err := filepath.WalkDir(libDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".rb" || filepath.Dir(path) == factsDir {
			return err
		}
		text, err := os.ReadFile(path)
		found = found || pattern.Match(text)
		return err
	})
	return found || err != nil
}
