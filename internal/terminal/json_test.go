package terminal

import "testing"

func TestJSONHoldsNoControls(t *testing.T) {
	got := string(EscapeJSON([]byte("{\n\"a\": \"é\\n\u009b2J\x7f\x9b\u202e\U000e0001\"}")))
	if want := "{\n\"a\": \"é\\n\\u009b2J\\u007f\ufffd\\u202e\\udb40\\udc01\"}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
