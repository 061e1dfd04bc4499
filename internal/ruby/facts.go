package ruby

import (
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// AnswerFact answers Facter.value and Facter.fact, whose query may be a dotted path. Lookup gives undef for a fact that has no value.
func AnswerFact(q *Question, lookup func(name string) (value.Value, error)) (value.Value, error) {
	v, err := lookup(q.Text(0))
	if name, path, dotted := strings.Cut(q.Text(0), "."); err == nil && dotted && value.IsUndef(v) {
		if v, err = lookup(name); err == nil {
			v = dig(v, strings.Split(path, "."))
		}
	}
	if unknown, ok := v.(value.Unknown); ok {
		return nil, Fatal{unknown.Err()}
	}
	if err == nil && q.Operation == "fact?" {
		return value.Boolean(!value.IsUndef(v)), nil
	}
	return v, err
}

func dig(v value.Value, path []string) value.Value {
	for _, key := range path {
		switch typed := v.(type) {
		case value.Unknown:
			return typed
		case *value.Hash:
			v, _ = typed.Lookup(key)
		case value.Array:
			position, err := strconv.Atoi(key)
			if err != nil || position < 0 || position >= len(typed) {
				return value.Undef{}
			}
			v = typed[position]
		default:
			return value.Undef{}
		}
	}
	return v
}
