package ruby

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxJSONNesting = 100

func (c *call) jsonMethod() object {
	switch c.name {
	case "generate", "dump":
		return c.str(c.generateJSON(c.arg(0), ""))
	case "pretty_generate":
		return c.str(c.generateJSON(c.arg(0), "  "))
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
		if depth >= maxJSONNesting {
			in.raise("JSON::ParserError", "this JSON nests more than %d deep", maxJSONNesting)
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

// generateJSON writes compact JSON, or with an indent what pretty_generate writes.
func (in *interp) generateJSON(v object, indent string) string {
	var generate func(v object, depth int) string
	generate = func(v object, depth int) string {
		outer, inner, colon := "", "", ":"
		if indent != "" {
			outer = "\n" + strings.Repeat(indent, depth)
			inner, colon = outer+indent, ": "
		}
		if depth >= maxJSONNesting && (is[*array](v) || is[*hash](v)) {
			in.raise("JSON::ParserError", "this value nests more than %d deep, which JSON does not allow", maxJSONNesting)
		}
		switch v := v.(type) {
		case nil:
			return "null"
		case bool, int, *big.Int:
			return in.toS(v)
		case float64:
			if math.IsNaN(v) || math.IsInf(v, 0) {
				in.raise("JSON::GeneratorError", "JSON cannot hold %s", floatText(v))
			}
			return floatText(v)
		case *array:
			if len(v.items) == 0 {
				return "[" + outer[:min(len(outer), 1)] + outer + "]"
			}
			return "[" + joinWith(in, v.items, ",", func(item object) string { return inner + generate(item, depth+1) }) + outer + "]"
		case *hash:
			return "{" + joinWith(in, v.entries, ",", func(e entry) string {
				return inner + in.quoteJSON(in.toS(e.key)) + colon + generate(e.value, depth+1)
			}) + outer + "}"
		}
		return in.quoteJSON(in.toS(v))
	}
	return generate(v, 0)
}

func (in *interp) quoteJSON(text string) string {
	if !utf8.ValidString(text) {
		in.refuse("JSON of text that is not UTF-8")
	}
	var out strings.Builder
	for _, b := range []byte(text) {
		switch named := strings.IndexByte("\"\\\b\f\n\r\t", b); {
		case named >= 0:
			out.WriteString(`\` + `"\bfnrt`[named:named+1])
		case b < ' ':
			fmt.Fprintf(&out, `\u%04x`, b)
		default:
			out.WriteByte(b)
		}
	}
	return `"` + out.String() + `"`
}
