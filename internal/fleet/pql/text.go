package pql

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// parser reads PQL. After its first error it sees only the end of the text.
type parser struct {
	text      string
	at, depth int
	err       error
}

func parseText(text string) (*query, error) {
	p := &parser{text: text}
	q := p.query(p.field())
	if p.rest() != "" {
		p.expected("the end of the query")
	}
	return q, p.err
}

// rest skips spaces, and returns the remaining text.
func (p *parser) rest() string {
	if p.err != nil {
		return ""
	}
	trimmed := strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace)
	p.at = len(p.text) - len(trimmed)
	return p.text[p.at:]
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) expected(what string) {
	found := "its end"
	if rest := p.rest(); rest != "" {
		found = fmt.Sprintf("%.20q", rest)
	}
	position := utf8.RuneCountInString(p.text[:p.at]) + 1
	p.fail(invalid("the query needs %s at character %d, and has %s", what, position, found))
}

func isWordByte(c byte) bool {
	return c == '_' || c == '-' || c == '?' || c >= utf8.RuneSelf || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
}

// take consumes some punctuation or whole words, if they all come next, and reports whether they did.
func (p *parser) take(tokens ...string) bool {
	start := p.at
	for _, token := range tokens {
		after, ok := strings.CutPrefix(p.rest(), token)
		splitsWord := after != "" && isWordByte(token[0]) && isWordByte(after[0])
		if !ok || splitsWord {
			p.at = start
			return false
		}
		p.at += len(token)
	}
	return true
}

func (p *parser) need(token string) {
	if !p.take(token) {
		p.expected("'" + token + "'")
	}
}

// field reads a name, with any dots, quoted parts and indexes.
func (p *parser) field() string {
	rest := p.rest()
	end := fieldLength(rest)
	if end == 0 {
		p.expected("a name")
	}
	if strings.HasSuffix(rest[:end], ".match") && strings.HasPrefix(rest[end:], "(") {
		p.fail(unsupported("match() in a field"))
	}
	p.at += end
	return rest[:end]
}

// fieldLength measures the name that text starts with. Quoted parts and indexes count only after a dot.
func fieldLength(text string) (end int) {
	dotted := false
	for end < len(text) {
		rest := text[end:]
		switch c := rest[0]; {
		case isWordByte(c):
			end++
		case c == '.' && end > 0:
			dotted = true
			end++
		case c == '"' && dotted && quotedLength(rest) > 0:
			end += quotedLength(rest)
		case c == '[' && dotted && strings.Contains(rest, "]"):
			end += strings.IndexByte(rest, ']') + 1
		default:
			return end
		}
	}
	return end
}

// quotedLength measures the string that text starts with. It is 0 if the string has no closing quote.
func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i + 1
		}
		// In double quotes a backslash escapes anything, and in single quotes only a quote.
		if text[i] == '\\' && (text[0] == '"' || strings.HasPrefix(text[i+1:], "'")) {
			i++
		}
	}
	return 0
}

// list reads one or more items, with commas between.
func (p *parser) list(item func()) {
	item()
	for p.take(",") {
		item()
	}
}

func (p *parser) fields() (fields []string) {
	p.list(func() { fields = append(fields, p.field()) })
	return fields
}

// query reads the part of a query after the entity's name: [COLUMNS] { FILTER MODIFIERS }.
func (p *parser) query(entity string) *query {
	q := &query{entity: entity, limit: noLimit}
	if p.take("[") && !p.take("]") {
		p.list(func() { q.columns = append(q.columns, p.column()) })
		p.need("]")
	}
	p.need("{")
	if !p.modifier(q) && !strings.HasPrefix(p.rest(), "}") {
		q.filter = p.orExpression()
	}
	for more := true; more; {
		more = p.modifier(q)
	}
	p.need("}")
	return q
}

func (p *parser) column() column {
	name := p.field()
	if !p.take("(") {
		return column{field: name}
	}
	if name != "count" {
		p.fail(unsupported("the function %s()", name))
	}
	counted := column{count: true}
	if !p.take(")") {
		counted.field = p.field()
		p.need(")")
	}
	return counted
}

// modifier reads one of group by, order by, limit and offset, and reports whether there was one.
func (p *parser) modifier(q *query) bool {
	switch {
	case p.take("group", "by"):
		q.groupBy = p.fields()
	case p.take("order", "by"):
		p.list(func() {
			by := api.Ordering{Field: p.field()}
			if !p.take("asc") {
				by.Descending = p.take("desc")
			}
			q.orderBy = append(q.orderBy, by)
		})
	case p.take("limit"):
		q.limit = p.count()
	case p.take("offset"):
		q.offset = p.count()
	default:
		return false
	}
	return true
}

func (p *parser) count() int {
	start := p.at
	n, ok := p.literal().(value.Integer)
	if !ok || n < 0 {
		p.at = start
		p.expected("a whole number")
	}
	return int(n)
}

func (p *parser) orExpression() *filter {
	return p.joined("or", p.andExpression)
}

func (p *parser) andExpression() *filter {
	return p.joined("and", p.condition)
}

// joined reads one or more operands with an operator between them.
func (p *parser) joined(operator string, operand func() *filter) *filter {
	f := &filter{operator: operator, operands: []*filter{operand()}}
	for p.take(operator) {
		f.operands = append(f.operands, operand())
	}
	if len(f.operands) == 1 {
		return f.operands[0]
	}
	return f
}

func not(f *filter) *filter { return &filter{operator: "not", operands: []*filter{f}} }

func (p *parser) condition() *filter {
	defer func() { p.depth-- }()
	p.depth++
	if p.depth > maxDepth {
		p.fail(errTooDeep)
	}
	switch {
	case p.take("!"):
		return not(p.condition())
	case p.take("("):
		inner := p.orExpression()
		p.need(")")
		return inner
	case p.take("["):
		fields := p.fields()
		p.need("]")
		p.need("in")
		return &filter{operator: "in", fields: fields, subquery: p.query(p.field())}
	}
	return p.comparison(p.field())
}

func (p *parser) comparison(field string) *filter {
	f := &filter{fields: []string{field}}
	switch {
	case strings.HasPrefix(p.rest(), "{"):
		return implicitSubquery(p.query(field))
	case p.take("is", "null"):
		f.operator = "null?"
		f.value = value.Boolean(true)
		return f
	case p.take("is", "not", "null"):
		f.operator = "null?"
		f.value = value.Boolean(false)
		return f
	case p.take("in", "["):
		var items value.Array
		if !p.take("]") {
			p.list(func() { items = append(items, p.literal()) })
			p.need("]")
		}
		f.operator = "in"
		f.value = items
		return f
	case p.take("in"):
		f.operator = "in"
		f.subquery = p.query(p.field())
		return f
	case p.take("~>"):
		p.fail(unsupported("the operator ~>"))
	}
	for _, operator := range []string{"!=", "!~", ">=", "<=", "=", "~", ">", "<"} {
		if p.take(operator) {
			var negated bool
			f.operator, negated = strings.CutPrefix(operator, "!")
			f.value = p.literal()
			if negated {
				return not(f)
			}
			return f
		}
	}
	p.expected("an operator")
	return f
}

// implicitSubquery returns the filter of a subquery that names no fields. [bindSubqueries] later chooses them.
func implicitSubquery(q *query) *filter { return &filter{operator: "subquery", subquery: q} }

func (p *parser) literal() value.Value {
	rest := p.rest()
	switch length := quotedLength(rest); {
	case p.take("true"):
		return value.Boolean(true)
	case p.take("false"):
		return value.Boolean(false)
	case length > 0 && rest[0] == '\'':
		p.at += length
		return value.String(strings.ReplaceAll(rest[1:length-1], `\'`, "'"))
	case length > 0 && rest[0] == '"':
		var text string
		if json.Unmarshal([]byte(rest[:length]), &text) != nil {
			p.expected("a string with JSON's escapes, or one in single quotes,")
		}
		p.at += length
		return value.String(text)
	}
	afterNumber := strings.TrimLeft(rest, "0123456789+-.eE")
	number := strings.TrimSuffix(rest, afterNumber)
	if n, err := strconv.ParseInt(number, 10, 64); err == nil {
		p.at += len(number)
		return value.Integer(n)
	}
	if f, err := strconv.ParseFloat(number, 64); err == nil {
		p.at += len(number)
		return value.Float(f)
	}
	p.expected("a quoted string, a number, true or false")
	return value.Undef{}
}
