package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// longestKeyName is the registry's limit on one name in a key's path, in UTF-16 units.
const longestKeyName = 255

// keyPath names a key.
type keyPath struct {
	// root is HKLM, HKCR or HKU, and subkey is empty for the root itself.
	root, subkey string
	view32       bool
}

func parseKey(text string) (keyPath, error) {
	var k keyPath
	text, k.view32 = strings.CutPrefix(strings.TrimRight(text, `\`), "32:")
	k.root, k.subkey, _ = strings.Cut(text, `\`)
	switch strings.ToUpper(k.root) {
	case "HKLM", "HKEY_LOCAL_MACHINE":
		k.root = "HKLM"
	case "HKCR", "HKEY_CLASSES_ROOT":
		k.root = "HKCR"
	case "HKU", "HKEY_USERS":
		k.root = "HKU"
	default:
		return k, fmt.Errorf("a path must start with HKLM, HKCR or HKU, and not '%s'", k.root)
	}
	isInvalid := func(name string) bool {
		units := utf16.Encode([]rune(name))
		return name == "" || len(units) > longestKeyName || strings.Contains(name, "\x00")
	}
	if slices.ContainsFunc(strings.Split(text, `\`), isInvalid) {
		return k, fmt.Errorf("the name of a key must have 1 to %d characters, and no NUL", longestKeyName)
	}
	return k, nil
}

func (k keyPath) String() string {
	text := strings.TrimSuffix(k.root+`\`+k.subkey, `\`)
	if k.view32 {
		return "32:" + text
	}
	return text
}

// parent must not be called for a root.
func (k keyPath) parent() keyPath {
	k.subkey = k.subkey[:max(strings.LastIndex(k.subkey, `\`), 0)]
	return k
}

// valuePath names a value. The default value of a key has the empty name.
type valuePath struct {
	key  keyPath
	name string
}

// parseValue splits at the first two backslashes in a row, or else at the last one.
func parseValue(text string) (valuePath, error) {
	key, name, found := strings.Cut(text, `\\`)
	if !found {
		last := strings.LastIndex(text, `\`)
		if last < 0 {
			return valuePath{}, errors.New("a path must have a key, a backslash, and then the name of a value")
		}
		key = text[:last]
		name = text[last+1:]
	}
	if strings.Contains(name, "\x00") {
		return valuePath{}, errors.New("the name of a value cannot hold a NUL")
	}
	k, err := parseKey(key)
	return valuePath{key: k, name: name}, err
}

func (v valuePath) String() string {
	if strings.Contains(v.name, `\`) {
		return v.key.String() + `\\` + v.name
	}
	return v.key.String() + `\` + v.name
}

// identity is the same for every spelling of a path.
func identity(path fmt.Stringer) string { return strings.ToLower(path.String()) }
