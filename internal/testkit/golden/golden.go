// Package golden keeps generated pages of the manual in step with the code.
package golden

import (
	"os"
	"testing"
)

// Check fails unless the file holds text. With UPDATE_DOCS set, it writes the file first.
func Check(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv("UPDATE_DOCS") != "" {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if found, err := os.ReadFile(path); err != nil || string(found) != text {
		t.Errorf("%s is out of date; run `task docs`", path)
	}
}
