package rpc

import "testing"

func TestCountItems(t *testing.T) {
	for body, want := range map[string]int64{
		`{"a":1,"b":2}`:                 0,
		`[{"a":1,"b":[2,3]},{},4]`:      5,
		`["a,[b","\",[","\\",1]`:        4,
		`{"[":"]","b":[[1,2],[3]," "]}`: 6,
		`]],"\`:                         0,
	} {
		if got := countItems([]byte(body)); got != want {
			t.Errorf("%s has %d items, not %d", body, want, got)
		}
	}
}
