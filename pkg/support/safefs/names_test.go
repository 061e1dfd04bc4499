package safefs

import "testing"

func TestWindowsNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"a.txt": true, ".git": true, "console": true, "COM10": true, "é ü": true,
		"nul": false, "Con.txt": false, "lpt1": false, "a:stream": false, "*.txt": false, `a\b`: false, "a.": false, "a ": false, "a\n": false,
	} {
		if err := checkWindowsName(name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}
