package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const sizeUnits = "KMGT"

// Size is a flag's value in bytes, such as 4096, 500M or 2GiB. Units are powers of 1,024.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	digits := strings.TrimSuffix(strings.ToUpper(text), "B")
	shift := 0
	for i, unit := range sizeUnits {
		if rest, found := strings.CutSuffix(strings.TrimSuffix(digits, "I"), string(unit)); found {
			digits = rest
			shift = 10 * (i + 1)
			break
		}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>shift {
		return fmt.Errorf("%q is not a size, such as 4096 (bytes), 500M or 2G", text)
	}
	*s = Size(n << shift)
	return nil
}

// Type implements pflag.Value.
func (*Size) Type() string { return "size" }

func (s *Size) String() string {
	n := int64(*s)
	unit := ""
	for i := 0; i < len(sizeUnits) && n > 0 && n%1024 == 0; i++ {
		n /= 1024
		unit = sizeUnits[i : i+1]
	}
	return strconv.FormatInt(n, 10) + unit
}
