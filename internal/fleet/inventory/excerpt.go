package inventory

// Decoding is most of the cost of reading a document. So a reader that needs only a part of one first cuts that part out
// of the JSON, which takes a single pass and builds no values.

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bunraku-project/bunraku/pkg/catalog"
)

var errUnexpectedJSON = errors.New("the stored document has the wrong shape")

// jsonScanner goes through a JSON text. After an error it finds nothing more, so only the end needs a check.
type jsonScanner struct {
	decoder *jsontext.Decoder
	err     error
}

func newJSONScanner(text []byte) *jsonScanner {
	// A decoder reads a bytes.Buffer in place. It is as lenient as the decoders that will read the excerpt.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &jsonScanner{decoder: decoder}
}

// enter reads the bracket that opens an object or an array.
func (s *jsonScanner) enter(bracket jsontext.Kind) {
	if s.token().Kind() != bracket && s.err == nil {
		s.err = errUnexpectedJSON
	}
}

// more reports whether the object or array has another item. If not, it reads the closing bracket.
func (s *jsonScanner) more() bool {
	if next := s.decoder.PeekKind(); s.err == nil && next != '}' && next != ']' {
		return true
	}
	s.token()
	return false
}

func (s *jsonScanner) token() (token jsontext.Token) {
	if s.err == nil {
		token, s.err = s.decoder.ReadToken()
	}
	return token
}

// raw returns the next name or value as it is written. The text is valid only until the next read.
func (s *jsonScanner) raw() (text []byte) {
	if s.err == nil {
		text, s.err = s.decoder.ReadValue()
	}
	return text
}

func (s *jsonScanner) offset() int { return int(s.decoder.InputOffset()) }

// excerptOfFacts returns a JSON object with the named facts, and perhaps others. A name may be a dotted path.
func excerptOfFacts(text []byte, names []string) ([]byte, error) {
	var members [][]byte
	s := newJSONScanner(text)
	s.enter('{')
	for s.more() {
		name := s.raw()
		start := s.offset() - len(name)
		isWanted := slices.ContainsFunc(names, func(wanted string) bool { return mayLeadTo(name, wanted) })
		// This reads past the fact's value.
		s.raw()
		if isWanted {
			members = append(members, text[start:s.offset()])
		}
	}
	return enclose("{", members, "}"), s.err
}

// mayLeadTo reports whether a fact's name, as JSON has it, could be the start of a path. A name with an escape is not worth
// decoding, so it always counts as a match.
func mayLeadTo(quoted []byte, path string) bool {
	name := bytes.Trim(quoted, `"`)
	return strings.HasPrefix(path, string(name)) || bytes.ContainsRune(name, '\\')
}

// excerptOfCatalog returns a catalog that has only the resources of one type, and only those with the wanted title if one is given.
func excerptOfCatalog(text []byte, wanted catalog.Ref) ([]byte, error) {
	var members [][]byte
	s := newJSONScanner(text)
	s.enter('{')
	for s.more() {
		switch string(s.raw()) {
		case `"resources"`:
			resources := s.resources(text, wanted)
			members = append(members, enclose(`"resources":[`, resources, "]"))
		case `"catalog_format"`:
			format := append([]byte(`"catalog_format":`), s.raw()...)
			members = append(members, format)
		default:
			s.raw()
		}
	}
	return enclose("{", members, "}"), s.err
}

// resources reads a catalog's array of resources, and returns the text of those that are wanted.
func (s *jsonScanner) resources(text []byte, wanted catalog.Ref) (found [][]byte) {
	s.enter('[')
	for s.more() {
		s.enter('{')
		start := s.offset() - len("{")
		var typeName, title string
		for s.more() {
			switch string(s.raw()) {
			case `"type"`:
				typeName = s.token().String()
			case `"title"`:
				title = s.token().String()
			default:
				s.raw()
			}
		}
		ref := catalog.NewRef(typeName, title)
		titleFits := wanted.Title == "" || ref.Title == wanted.Title
		if ref.Type == wanted.Type && titleFits {
			found = append(found, text[start:s.offset()])
		}
	}
	return found
}

// enclose joins some JSON texts with commas, between an opening and a closing text.
func enclose(opening string, items [][]byte, closing string) []byte {
	return slices.Concat([]byte(opening), bytes.Join(items, []byte(",")), []byte(closing))
}
