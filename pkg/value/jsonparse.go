package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/jsontext"
)

// maxJSONNesting bounds the reader's recursion, so that a document cannot exhaust the stack.
const maxJSONNesting = 1000

// ParseJSON reads one JSON value, keeping the order of objects. An error names
// the line. A number with a fraction or an exponent is a Float. Text that is not UTF-8 keeps its bytes.
func ParseJSON(data []byte) (Value, error) {
	r := jsonReader{data: data}
	return r.document()
}

// ParseFacts is [ParseJSON] for a node's facts. It reads back each [Unknown] that [AppendJSON] wrote. A number that is
// out of range also becomes an Unknown, so that the other facts are kept.
func ParseFacts(data []byte) (Value, error) {
	r := jsonReader{data: data, isFacts: true}
	facts, err := r.document()
	if err != nil || !r.mayHaveUnknowns {
		return facts, err
	}
	return DecodeUnknowns(facts), nil
}

func (r *jsonReader) document() (Value, error) {
	data := r.data
	var v Value
	var err error
	if json.Valid(data) {
		v, err = r.value(0)
	} else {
		r.offset, err = firstJSONMistake(data)
	}
	if err != nil {
		line := 1 + bytes.Count(data[:r.offset], []byte("\n"))
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return v, nil
}

// firstJSONMistake says where and why a text is not valid JSON.
func firstJSONMistake(data []byte) (offset int, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for depth := 0; err == nil; {
		var token json.Token
		token, err = decoder.Token()
		switch token {
		case json.Delim('['), json.Delim('{'):
			depth++
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			err = errors.New("the text ends before the value does")
		case depth > maxJSONNesting:
			err = errJSONNesting()
		case depth == 0 && err == nil:
			// Reading one more token moves the offset to the line of the extra text.
			_, _ = decoder.Token()
			err = errors.New("there is more text after the value")
		}
	}
	return int(decoder.InputOffset()), err
}

func errJSONNesting() error { return fmt.Errorf("values nest more than %d deep", maxJSONNesting) }

// jsonReader takes apart a text that is known to be valid, several times faster than a json.Decoder gives tokens.
type jsonReader struct {
	data   []byte
	offset int
	// pending holds the items of the collections that are still open.
	pending Array
	// isFacts makes a number that is out of range an Unknown, and not an error.
	isFacts bool
	// mayHaveUnknowns is set once the reader has met an unknown fact. Without one, ParseFacts skips its second pass.
	mayHaveUnknowns bool
}

// peek moves to the next token, and returns its first byte.
func (r *jsonReader) peek() byte {
	for {
		if c := r.data[r.offset]; c > ' ' && c != ',' && c != ':' {
			return c
		}
		r.offset++
	}
}

func (r *jsonReader) value(depth int) (Value, error) {
	switch r.peek() {
	case '"':
		return r.text(), nil
	case '[', '{':
		return r.collection(depth + 1)
	case 't':
		r.offset += len("true")
		return Boolean(true), nil
	case 'f':
		r.offset += len("false")
		return Boolean(false), nil
	case 'n':
		r.offset += len("null")
		return Undef{}, nil
	}
	rest := r.data[r.offset:]
	length := len(rest) - len(bytes.TrimLeft(rest, "0123456789+-.eE"))
	r.offset += length
	number, err := jsonNumber(string(rest[:length]))
	if err != nil && r.isFacts {
		r.mayHaveUnknowns = true
		return Unknown{Cause: err.Error()}, nil
	}
	return number, err
}

func (r *jsonReader) text() String {
	end := r.offset + 1
	isEscaped := false
	for ; r.data[end] != '"'; end++ {
		if r.data[end] == '\\' {
			end++
			isEscaped = true
		}
	}
	quoted := r.data[r.offset : end+1]
	r.offset = end + 1
	if !isEscaped {
		return String(quoted[1 : len(quoted)-1])
	}
	return String(jsontext.Unquote(quoted))
}

func jsonNumber(text string) (Value, error) {
	if !strings.ContainsAny(text, ".eE") {
		i, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the integer %s does not fit in 64 bits", text)
		}
		return Integer(i), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %s is out of range", text)
	}
	return Float(f), nil
}

func (r *jsonReader) collection(depth int) (Value, error) {
	if depth > maxJSONNesting {
		return nil, errJSONNesting()
	}
	isObject := r.peek() == '{'
	first := len(r.pending)
	// The opening bracket is skipped here, and the closing one below.
	r.offset++
	for r.peek() != ']' && r.peek() != '}' {
		item, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		r.pending = append(r.pending, item)
	}
	items := r.pending[first:]
	r.offset++
	r.pending = r.pending[:first]
	if !isObject {
		return append(Array{}, items...), nil
	}
	hash := NewHash(len(items) / 2)
	for pair := range slices.Chunk(items, 2) {
		hash.Set(pair[0], pair[1])
	}
	if r.isFacts && !r.mayHaveUnknowns {
		_, r.mayHaveUnknowns = decodeUnknown(hash)
	}
	return hash, nil
}
