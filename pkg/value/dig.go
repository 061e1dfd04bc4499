package value

import "strings"

// Dig returns the value at a path of keys such as "os.family".
func (h *Hash) Dig(path string) (Value, bool) {
	var found Value = h
	for key := range strings.SplitSeq(path, ".") {
		within, _ := found.(*Hash)
		var ok bool
		if found, ok = within.Lookup(key); !ok {
			return nil, false
		}
	}
	return found, true
}
