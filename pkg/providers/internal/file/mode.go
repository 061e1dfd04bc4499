package file

import (
	"io/fs"
	"strconv"

	"github.com/bunraku-project/bunraku/internal/model/filemode"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// mode is a mode as a manifest gives it: in octal, or in chmod's symbols.
type mode string

func readModes(a *attributes.Reader) []mode {
	if !a.Has("mode") {
		return nil
	}
	var modes []mode
	for _, given := range value.Flatten(a.Value("mode")) {
		text, isText := given.(value.String)
		// Applying the mode to no bits at all shows whether it is valid.
		const isDirectory = false
		if _, valid := mode(text).apply(0, isDirectory); !isText || !valid {
			a.Refuse("mode", "a string such as '0644' or 'u=rw,go=r'")
		}
		modes = append(modes, mode(text))
	}
	return modes
}

// octal formats a mode as four octal digits.
func octal(bits int) mode {
	// A fifth digit in front keeps the leading zeroes, and is then cut off.
	digits := strconv.FormatInt(int64(0o10000|bits), 8)
	return mode(digits[1:])
}

// modeOf turns Go's form of a mode into octal.
func modeOf(m fs.FileMode) mode {
	bits := int(m.Perm())
	for i, flag := range specialFlags {
		if m&flag != 0 {
			bits |= 0o1000 << i
		}
	}
	return octal(bits)
}

// specialFlags stand for the three bits above the permissions, lowest first.
var specialFlags = [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid}

// fileMode is the reverse of [modeOf].
func fileMode(bits int) fs.FileMode {
	m := fs.FileMode(bits).Perm()
	for i, flag := range specialFlags {
		if bits&(0o1000<<i) != 0 {
			m |= flag
		}
	}
	return m
}

// apply returns the permission bits that result from applying the mode to the current ones.
func (m mode) apply(current int, directory bool) (bits int, valid bool) {
	if number, err := strconv.ParseUint(string(m), 8, 12); err == nil {
		bits = int(number)
		if directory {
			// As in Puppet, whoever may read a directory may also search it.
			readBits := bits & 0o444
			bits |= readBits >> 2
		}
		return bits, len(m) <= 5
	}
	return filemode.ApplySymbolic(string(m), current, directory)
}
