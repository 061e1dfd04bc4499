package file

import (
	"io/fs"
	"strconv"
	"strings"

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
	bits = current
	searchable := directory || current&0o111 != 0
	for clause := range strings.SplitSeq(string(m), ",") {
		actions := strings.TrimLeft(clause, "ugoa")
		who := strings.TrimSuffix(clause, actions)
		if strings.IndexAny(actions, "+-=") != 0 {
			return 0, false
		}
		before := bits
		for _, class := range "ugo" {
			if who == "" || strings.ContainsRune(who, 'a') || strings.ContainsRune(who, class) {
				bits, valid = applyActions(bits, before, class, actions, searchable)
				if !valid {
					return 0, false
				}
			}
		}
	}
	return bits, true
}

// applyActions changes the bits of one class: u, g or o. It follows Puppet where chmod
// differs: = leaves the set-id and sticky bits, and s for others is the sticky bit.
func applyActions(bits, before int, class rune, actions string, searchable bool) (int, bool) {
	// Each class has three bits. Those of others are the lowest.
	position := func(class rune) int { return strings.IndexRune("ogu", class) }
	shift := 3 * position(class)
	operator := '+'
	for _, symbol := range actions {
		var named int
		switch symbol {
		case '+', '-', '=':
			operator = symbol
			if operator == '=' {
				bits &^= 0o7 << shift
			}
		case 'r', 'w', 'x':
			named = 1 << strings.IndexRune("xwr", symbol) << shift
		case 'X':
			if searchable {
				named = 1 << shift
			}
		case 'u', 'g', 'o':
			copied := (before >> (3 * position(symbol))) & 0o7
			named = copied << shift
		case 's':
			named = 0o1000 << position(class)
		case 't':
			named = 0o1000
		default:
			return 0, false
		}
		if operator == '-' {
			bits &^= named
		} else {
			bits |= named
		}
	}
	return bits, true
}
