package stdlib

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// tomlWriter writes what stdlib does, which for some values (undef, a hash within a plain array) is Ruby and not TOML.
type tomlWriter struct {
	call *function.Call
	out  strings.Builder
}

func toTOML(c *function.Call) (value.Value, error) {
	w := tomlWriter{call: c}
	err := w.table(arg[*value.Hash](c, 0), "", false)
	return value.String(w.out.String()), err
}

var isBareKey = pattern(`^[-\w]*$`)

func tomlKey(key value.Value) string {
	if anyLine(key.String(), isBareKey) {
		return key.String()
	}
	return `"` + strings.ReplaceAll(key.String(), `"`, `\"`) + `"`
}

func tomlValue(v value.Value) string {
	switch v := v.(type) {
	case value.Regexp:
		return rubytext.Quote(v.String())
	case value.String:
		return strings.NewReplacer(`\#{`, "#{", `\#$`, "#$", `\#@`, "#@").Replace(rubytext.Quote(string(v)))
	}
	return rubytext.Inspect(v)
}

// table writes plain values, then tables, then arrays of tables. Its path is empty or ends in a dot.
func (w *tomlWriter) table(hash *value.Hash, path string, inArray bool) error {
	keys, err := w.call.Scope.Call(w.call.Pos, "sort", value.Array{hash.Keys()}, nil)
	if err = cmp.Or(err, checkSize(w.call, 1, w.out.Len())); err != nil {
		return err
	}
	var plain strings.Builder
	var tables, arrays value.Array
	for _, key := range listOf(keys) {
		switch v, _ := hash.Get(key); {
		case is[*value.Hash](v):
			tables = append(tables, key)
		case is[*value.Hash](elementAt(listOf(v), 0)):
			arrays = append(arrays, key)
		default:
			plain.WriteString(tomlKey(key) + " = " + tomlValue(v) + "\n")
		}
	}
	if name := strings.TrimSuffix(path, "."); inArray {
		w.out.WriteString("[[" + name + "]]\n")
	} else if path != "" && (plain.Len() > 0 || hash.Len() == 0) {
		w.out.WriteString("[" + name + "]\n")
	}
	w.out.WriteString(plain.String())
	for _, key := range slices.Concat(tables, arrays) {
		v, _ := hash.Get(key)
		for _, element := range listOf(v) {
			inner, ok := element.(*value.Hash)
			if !ok {
				return needs(w.call, "only hashes in the array '"+key.String()+"', which starts with one", element)
			}
			if err := w.table(inner, path+tomlKey(key)+".", is[value.Array](v)); err != nil {
				return err
			}
		}
	}
	return nil
}
