// Package dotted reads the paths into nested data that get(), getvar() and Hiera share.
package dotted

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// MaxKeys bounds a path into nested data. No value may nest deeper than this.
const MaxKeys = 1000

// Split cuts a path such as servers.0."a.b" into its keys. A key of digits is
// an Integer unless it is quoted, and any other key is a String.
func Split(path string) (value.Array, error) {
	var keys value.Array
	for rest, more := path, true; more; rest, more = strings.CutPrefix(rest, ".") {
		var key value.Value
		key, rest = cutKey(rest)
		if key == nil || rest != "" && rest[0] != '.' {
			return nil, fmt.Errorf("'%s' is not a path: it needs keys between dots, each either wholly in quotes or without any", path)
		}
		if len(keys) == MaxKeys {
			return nil, fmt.Errorf("the path has more than %d keys, which is the limit", MaxKeys)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// cutKey splits off the first key, which is nil if it is empty or not closed.
func cutKey(path string) (key value.Value, rest string) {
	quoted := strings.TrimLeft(path, rubytext.Space)
	if quoted != "" && (quoted[0] == '"' || quoted[0] == '\'') {
		text, rest, closed := strings.Cut(quoted[1:], quoted[:1])
		if !closed || text == "" {
			return nil, ""
		}
		return value.String(text), strings.TrimLeft(rest, rubytext.Space)
	}
	end := strings.IndexAny(path, `.'"`)
	if end < 0 {
		end = len(path)
	}
	if end == 0 {
		return nil, ""
	}
	text := rubytext.Strip(path[:end])
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value.Integer(n), path[end:]
	}
	return value.String(text), path[end:]
}
