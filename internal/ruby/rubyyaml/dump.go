package rubyyaml

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// DumpOptions are those of Ruby's to_yaml. The zero value gives its defaults.
type DumpOptions struct {
	// Indentation is from 2 to 9.
	Indentation int
	// LineWidth is where long text is folded; below zero, nowhere.
	LineWidth int
}

// Dump writes v as Ruby's to_yaml does. A collection that occurs twice in v gets an anchor.
func Dump(v value.Value) (string, error) { return DumpOptions{}.Dump(v) }

// Dump is the function of that name, with options.
func (o DumpOptions) Dump(v value.Value) (string, error) {
	d := dumper{options: o, seen: map[identity]*yaml.Node{}}
	root, err := d.node(v)
	if err != nil {
		return "", err
	}
	return o.Emit(root), nil
}

// Emit lays a tree out as a document. A scalar with the tag "!" shows the tag only if the scalar needs quotes.
func (o DumpOptions) Emit(root *yaml.Node) string {
	e := emitter{step: 2, width: cmp.Or(o.LineWidth, 80)}
	if 1 < o.Indentation && o.Indentation < 10 {
		e.step = o.Indentation
	}
	if e.width < 0 {
		e.width = math.MaxInt
	} else if e.width <= 2*e.step {
		e.width = 80
	}
	return e.document(root)
}

// identity tells whether a collection has been written before: a hash by its pointer, and an array by its start and its length.
type identity struct {
	hash   *value.Hash
	first  *value.Value
	length int
}

type dumper struct {
	options DumpOptions
	seen    map[identity]*yaml.Node
	anchors int
}

func plain(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func (d *dumper) node(v value.Value) (*yaml.Node, error) {
	switch v := v.(type) {
	case value.Undef, value.Boolean, value.Integer:
		return plain(v.String()), nil
	case value.Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			names := strings.NewReplacer("NaN", ".nan", "Infinity", ".inf")
			return plain(names.Replace(v.String())), nil
		}
		return plain(v.String()), nil
	case Symbol, value.Default:
		return plain(":" + v.String()), nil
	case value.String:
		return d.options.Text(string(v)), nil
	case value.Array:
		if len(v) == 0 {
			return &yaml.Node{Kind: yaml.SequenceNode}, nil
		}
		return d.collection(yaml.SequenceNode, identity{first: &v[0], length: len(v)}, v)
	case *value.Hash:
		entries := make(value.Array, 0, 2*v.Len())
		for key, element := range v.All() {
			entries = append(entries, key, element)
		}
		return d.collection(yaml.MappingNode, identity{hash: v}, entries)
	}
	return nil, fmt.Errorf("writing a value of type %s as YAML is not implemented", v.TypeName())
}

func (d *dumper) collection(kind yaml.Kind, id identity, elements value.Array) (*yaml.Node, error) {
	if earlier := d.seen[id]; earlier != nil {
		if earlier.Anchor == "" {
			d.anchors++
			earlier.Anchor = strconv.Itoa(d.anchors)
		}
		return &yaml.Node{Kind: yaml.AliasNode, Value: earlier.Anchor, Alias: earlier}, nil
	}
	node := &yaml.Node{Kind: kind, Content: make([]*yaml.Node, len(elements))}
	d.seen[id] = node
	for i, element := range elements {
		var err error
		if node.Content[i], err = d.node(element); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// Binary returns the node of a string that is bytes and not text.
func Binary(bytes string) *yaml.Node {
	encoded := base64.StdEncoding.EncodeToString([]byte(bytes))
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!binary", Style: yaml.TaggedStyle | yaml.LiteralStyle, Value: encoded}
}

// Text returns the node of a string, in the style that Psych asks for. The emitter may still choose a safer one.
func (o DumpOptions) Text(text string) *yaml.Node {
	node := plain(text)
	first, size := utf8.DecodeRuneInString(text)
	startsWord := unicode.In(first, unicode.L, unicode.M, unicode.Nd, unicode.Pc)
	resolved, err := Resolve(text)
	_, staysText := resolved.(value.String)
	staysText = staysText || errors.Is(err, ErrDate) && !isOnCalendar(text)
	afterOctal := strings.TrimLeft(text, "01234567")
	looksLikeBadOctal := first == '0' && afterOctal != "" && (afterOctal[0] == '8' || afterOctal[0] == '9')
	trimmed := strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\n")
	switch {
	case !utf8.ValidString(text):
		return Binary(text)
	case strings.Contains(trimmed, "\n"):
		node.Style = yaml.LiteralStyle
	case text == "<<":
		node.Tag = "!!str"
		node.Style = yaml.TaggedStyle | yaml.SingleQuotedStyle
	case text == "y" || text == "n":
		node.Style = yaml.DoubleQuotedStyle
	case o.LineWidth > 0 && utf8.RuneCountInString(text) > o.LineWidth:
		node.Style = yaml.FoldedStyle
	case text != "" && !startsWord && !strings.Contains(text[size:], `"`), strings.HasSuffix(text, "\n\n"):
		node.Style = yaml.DoubleQuotedStyle
	case !staysText, looksLikeBadOctal:
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}

// isOnCalendar reports whether text in the form of a date or a time is a real date or time, unlike 2020-13-45. Psych leaves
// such other text as a string.
func isOnCalendar(text string) bool {
	if !strings.Contains(text, ":") {
		_, err := time.Parse("2006-1-2", text)
		return err == nil
	}
	var parts []int
	for digits := range strings.FieldsFuncSeq(text, func(c rune) bool { return !unicode.IsDigit(c) }) {
		number, _ := strconv.Atoi(digits)
		parts = append(parts, number)
	}
	month, day, hour, minute, second := parts[1], parts[2], parts[3], parts[4], parts[5]
	isMidnight := hour == 24 && minute == 0 && second == 0
	isDay := 1 <= month && month <= 12 && 1 <= day && day <= 31
	isTime := (hour < 24 || isMidnight) && minute < 60 && second <= 60
	return isDay && isTime
}
