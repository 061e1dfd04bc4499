package core

import (
	"fmt"
	"math"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// humanBytes gives a size as Facter does: "512 bytes", "7.80 GiB".
func humanBytes(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprint(bytes, " bytes")
	}
	size := float64(bytes) / 1024
	unit := 0
	// The size is rounded to two decimals first, so that none is shown as 1024.00.
	for ; math.Round(size*100) >= 1024*100; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.2f %ciB", math.Round(size*100)/100, "KMGTPE"[unit])
}

// putSize adds a size twice: as text under the name, and as a number under NAME_bytes.
func putSize(hash *value.Hash, name string, bytes int64) {
	hash.Put(name, value.String(humanBytes(bytes)))
	hash.Put(name+"_bytes", value.Integer(bytes))
}

func capacity(used, total int64) value.String {
	switch {
	case used == total:
		return "100%"
	case used <= 0:
		return "0%"
	}
	return value.String(fmt.Sprintf("%.2f%%", 100*float64(used)/float64(total)))
}
