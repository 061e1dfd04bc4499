//go:build linux

package windows

import "testing"

func TestApply(t *testing.T) {
	mentions(t, apply(t, 2, `notify { "sum ${1 + 2}": }`), "sum 3")
}
