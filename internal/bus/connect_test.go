package bus

import "testing"

func TestCheckServerVersion(t *testing.T) {
	for version, ok := range map[string]bool{
		"2.15.3": true, "2.15.10": true, "2.16.0-RC.1": true, "3.0.0": true,
		"2.15.2": false, "2.9.25": false, "": false,
	} {
		if err := checkServerVersion(version); (err == nil) != ok {
			t.Errorf("%q: %v", version, err)
		}
	}
}
