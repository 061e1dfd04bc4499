package safefs

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Key returns the canonical form of a path or a name, for comparing. On Windows, case and the kind of slash make no difference.
func Key(path string) string {
	path = filepath.Clean(path)
	if runtime.GOOS == "windows" {
		return strings.ToUpper(path)
	}
	return path
}

// checkWindowsName refuses a name that Windows would take for a pattern, a stream, a device or another name.
func checkWindowsName(name string) error {
	stem, _, _ := strings.Cut(strings.ToUpper(name), ".")
	stem = strings.TrimRight(stem, " ")
	isNumberedPort := len(stem) == 4 && (stem[:3] == "COM" || stem[:3] == "LPT") && stem[3] >= '1' && stem[3] <= '9'
	isForbidden := func(c rune) bool { return c < ' ' || strings.ContainsRune(`<>:"/\|?*`, c) }
	switch {
	case strings.ContainsFunc(name, isForbidden):
		return fmt.Errorf(`%q cannot be a name on Windows, which allows none of <>:"/\|?* and no control character`, name)
	case strings.HasSuffix(name, ".") || strings.HasSuffix(name, " "):
		return fmt.Errorf("%q cannot be a name on Windows, which drops a final dot or space", name)
	case isNumberedPort || slices.Contains([]string{"CON", "PRN", "AUX", "NUL"}, stem):
		return fmt.Errorf("%q cannot be a name on Windows, where it stands for a device", name)
	}
	return nil
}
