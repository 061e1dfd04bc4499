package tool

import (
	"fmt"
	"runtime"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// ForWindows reports whether the facts describe a Windows node or, if there are no facts, whether this machine runs Windows. A catalog is
// also declared on other machines than its own, to rehearse it.
func ForWindows(facts *value.Hash) bool {
	family := Fact(facts, "os.family")
	return family == "windows" || family == "" && runtime.GOOS == "windows"
}

// NeedsWindows returns the error for a type or provider that is used on another system.
func NeedsWindows(what string) error { return fmt.Errorf("%s works only on Windows", what) }
