package ruby

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (c *call) jsonMethod() object {
	switch c.name {
	case "generate", "dump":
		return c.generateJSON(c.arg(0), rubytext.JSONLayout{})
	case "pretty_generate":
		return c.generateJSON(c.arg(0), rubytext.PrettyJSON())
	case "parse":
		symbols := truthy(c.option("symbolize_names"))
		text := c.text(0)
		if !json.Valid([]byte(text)) {
			if strings.Contains(text, "/*") || strings.Contains(text, "//") || strings.Contains(text, `\`) {
				c.refuse("JSON that may have comments or unusual escapes")
			}
			c.raise("JSON::ParserError", "this text is not JSON")
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		return c.decodeJSON(decoder, symbols, 0)
	}
	return missing
}

func (in *interp) decodeJSON(decoder *json.Decoder, symbols bool, depth int) object {
	token, err := decoder.Token()
	in.check(err)
	switch token := token.(type) {
	case string:
		return in.str(token)
	case json.Number:
		if n, rest, _ := in.scanInteger(string(token), 10); rest == "" {
			return n
		}
		f, _ := strconv.ParseFloat(string(token), 64)
		return f
	case json.Delim:
		if depth >= rubytext.JSONNesting {
			in.raise("JSON::ParserError", "this JSON nests more than %d deep", rubytext.JSONNesting)
		}
		items := in.array()
		for decoder.More() {
			in.push(items, in.decodeJSON(decoder, symbols, depth+1))
		}
		_, err = decoder.Token()
		if in.check(err); token == '[' {
			return items
		}
		h := &hash{}
		for i := 0; i < len(items.items); i += 2 {
			key := items.items[i]
			if symbols {
				key = symbol(in.toS(key))
			}
			in.store(h, key, items.items[i+1])
		}
		return h
	}
	return token
}

// generateJSON writes v in a layout, which the call's keywords may change.
func (c *call) generateJSON(v object, layout rubytext.JSONLayout) object {
	// In JSON.generate(space: 1), the keywords are the data.
	if len(c.args) > c.argsRead {
		for name, text := range layout.Texts() {
			if given := c.option(symbol(name)); given != nil {
				*text = need[*str](c.interp, given).text
			}
		}
	}
	text, err := layout.Generate(c.jsonData(v, 0))
	c.check(err)
	return c.str(text)
}

func (in *interp) jsonData(v object, depth int) value.Value {
	if in.spend(1); depth >= rubytext.JSONNesting && (is[*array](v) || is[*hash](v)) {
		in.raise("JSON::ParserError", "this value nests more than %d deep, which JSON does not allow", rubytext.JSONNesting)
	}
	switch v := v.(type) {
	case nil, bool, int:
		return in.toScalar(v, true)
	case *big.Int:
		return rubytext.JSONNumber(in.toS(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			in.raise("JSON::GeneratorError", "JSON cannot hold %s", floatText(v))
		}
		return rubytext.JSONNumber(floatText(v))
	case *array:
		list := make(value.Array, len(v.items))
		for i, item := range v.items {
			list[i] = in.jsonData(item, depth+1)
		}
		return list
	case *hash:
		data := value.NewHash(len(v.entries))
		for i, e := range v.entries {
			if data.Put(in.toS(e.key), in.jsonData(e.value, depth+1)).Len() == i {
				in.refuse("JSON of a hash in which two keys read the same")
			}
		}
		return data
	}
	text := in.toS(v)
	in.spend(len(text) / bytesPerStep)
	return value.String(text)
}
