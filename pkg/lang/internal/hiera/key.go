package hiera

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/dotted"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// key is a name to look up, or a variable to interpolate, with a path into its value: users.0."a.b".
type key struct {
	text   string
	root   string
	module string
	path   value.Array
}

func parseKey(text string) (key, error) {
	k := key{text: text, root: text}
	if strings.ContainsAny(text, `."'`) {
		segments, err := dotted.Split(text)
		if err != nil {
			return k, err
		}
		k.root = segments[0].String()
		k.path = segments[1:]
	}
	if module, _, qualified := strings.Cut(k.root, "::"); qualified {
		k.module = module
	}
	return k, nil
}

// dig follows the key's path, and returns nil where it leads nowhere.
func dig(v value.Value, k key) (value.Value, error) {
	for _, segment := range k.path {
		index, isIndex := segment.(value.Integer)
		switch collection := v.(type) {
		case value.Undef:
			return nil, nil
		case value.Unknown:
			return nil, collection.Err()
		case *value.Hash:
			var found bool
			if v, found = collection.Get(segment); !found {
				return nil, nil
			}
			continue
		case value.Array:
			if isIndex && (index < 0 || int(index) >= len(collection)) {
				return nil, nil
			}
			if isIndex {
				v = collection[index]
				continue
			}
		}
		return nil, fmt.Errorf("the key '%s' looks for '%s' in a value of type %s", k.text, segment, v.TypeName())
	}
	return v, nil
}

// nestAtPath wraps v so that dig finds it again.
func nestAtPath(v value.Value, k key) value.Value {
	for _, segment := range slices.Backward(k.path) {
		hash := value.NewHash(1)
		hash.Set(segment, v)
		v = hash
	}
	return v
}
