package digests

import (
	"hash/crc32"
	"math"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func zlibDefinition() vm.Definition {
	crc := func(sum uint32, data []byte) uint32 { return crc32.Update(sum, crc32.IEEETable, data) }
	return vm.Definition{Name: "Zlib", IsModule: true, Functions: vm.Methods{"crc32": checksum(0, crc), "adler32": checksum(1, adler)}}
}

// checksum returns a method that takes data, and optionally the checksum of the preceding data.
func checksum(initial uint32, update func(sum uint32, data []byte) uint32) vm.Builtin {
	return vm.Func(0, 2, func(c vm.Call) vm.Value {
		if c.Arg(0) == nil {
			return int(initial)
		}
		data, isText := c.Args[0].(*vm.String)
		before, isNumber := c.Arg(1).(int)
		if c.Arg(1) == nil {
			before = int(initial)
			isNumber = true
		}
		if !isText || !isNumber || before < 0 || int64(before) > math.MaxUint32 {
			c.Refuse("Zlib.%s with these arguments", c.Name)
		}
		c.SpendBytes(len(data.Text()))
		return int(update(uint32(before), []byte(data.Text())))
	})
}

// adler is Adler-32 (RFC 1950). Go's own cannot go on from an earlier sum.
func adler(sum uint32, data []byte) uint32 {
	const modulus = 65521
	low := (sum & 0xffff) % modulus
	high := (sum >> 16) % modulus
	for _, next := range data {
		low = (low + uint32(next)) % modulus
		high = (high + low) % modulus
	}
	return high<<16 | low
}
