package environment

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestReadCurrentNoticesChanges(t *testing.T) {
	var e Environment
	path := filepath.Join(t.TempDir(), "data.yaml")
	now := time.Now()
	for _, step := range []struct {
		text    string
		written time.Time
	}{
		{"one", now.Add(-time.Hour)},
		{"two", now.Add(-time.Minute)},
		{"longer", now.Add(-time.Minute)},
		// These two differ in nothing but their text, and are too new to be kept.
		{"new", now.Add(time.Hour)},
		{"NEW", now.Add(time.Hour)},
	} {
		if err := os.WriteFile(path, []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, step.written, step.written); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if got, err := e.ReadCurrent(path); got != step.text || err != nil {
				t.Errorf("got %q and %v, want %q", got, err, step.text)
			}
		}
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if _, err := e.ReadCurrent(path); !os.IsNotExist(err) {
		t.Errorf("a file that is gone gives %v", err)
	}
}
