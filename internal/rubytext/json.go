package rubytext

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// PrettyJSON is JSON.pretty_generate of Ruby 3.1, which breaks even empty collections over lines.
func PrettyJSON(v value.Value) string { return string(appendPrettyJSON(nil, v, 0)) }

func appendPrettyJSON(out []byte, v value.Value, depth int) []byte {
	margin := "\n" + strings.Repeat("  ", depth)
	switch v := v.(type) {
	case value.Array:
		out = append(out, '[')
		for i, element := range v {
			out = appendPrettyJSON(append(out, ","[:min(i, 1)]+margin+"  "...), element, depth+1)
		}
		if len(v) == 0 {
			out = append(out, '\n')
		}
		return append(out, margin+"]"...)
	case *value.Hash:
		out = append(out, '{')
		for i := range v.Len() {
			key, element := v.At(i)
			out = value.AppendJSON(append(out, ","[:min(i, 1)]+margin+"  "...), value.String(ToS(key)))
			out = appendPrettyJSON(append(out, ": "...), element, depth+1)
		}
		return append(out, margin+"}"...)
	}
	return value.AppendJSON(out, v)
}
