// Package filemode reads the modes of files that are written in chmod's symbols, as Puppet does.
package filemode

import "strings"

// ApplySymbolic returns the permission bits that result from applying a mode such as "u+rwX,o=" to the current ones.
func ApplySymbolic(mode string, current int, directory bool) (bits int, valid bool) {
	bits = current
	searchable := directory || current&0o111 != 0
	for clause := range strings.SplitSeq(mode, ",") {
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
	// Each class has three bits. The bits of the class o are the lowest.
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
