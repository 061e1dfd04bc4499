package catalog

import (
	"cmp"
	"encoding/base64"
	"io"
	"strconv"

	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/internal/text/jsontext"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// format is the newest catalog_format that this package knows.
const format = 2

// pieceSize is how many bytes [Catalog.WriteJSON] gathers before it writes them.
const pieceSize = 64 << 10

// MarshalJSON writes the catalog in Puppet's JSON form. Secrets are written in
// the clear, and marked, since the agent needs them.
//
// It appends to one buffer, since encoding/json would make `bunraku compile` of the site `large` a seventh slower.
// BenchmarkMarshal compares the two. Call it directly: json.Marshal scans the result again.
//
// A parameter's text that is not UTF-8 is written as Binary. In a title or a Deferred call such text is an error.
func (c *Catalog) MarshalJSON() ([]byte, error) { return c.marshal(richdata.Encode) }

// MarshalExactly is [Catalog.MarshalJSON] for data that a compiler will read back, such as exports. A parameter's text that is not UTF-8
// then stays a string.
func (c *Catalog) MarshalExactly() ([]byte, error) { return c.marshal(richdata.EncodeExactly) }

// WriteJSON writes the same JSON as [Catalog.MarshalJSON], in pieces, so that the whole text is never in memory. If the catalog cannot be
// encoded, it writes nothing.
func (c *Catalog) WriteJSON(destination io.Writer) error {
	// The buffer is twice as large as a piece, to leave room for the resource that overfills one.
	w := &jsonWriter{out: make([]byte, 0, 2*pieceSize), encode: richdata.Encode, destination: destination}
	err := c.write(w)
	if err != nil {
		return err
	}
	w.flush()
	return w.err
}

func (c *Catalog) marshal(encode func(value.Value) value.Value) ([]byte, error) {
	w := &jsonWriter{out: make([]byte, 0, c.roughSize()), encode: encode}
	err := c.write(w)
	if err != nil {
		return nil, err
	}
	return w.out, nil
}

func (c *Catalog) write(w *jsonWriter) error {
	for _, r := range c.Resources {
		if err := r.checkText(); err != nil {
			return err
		}
	}
	w.open('{')
	w.key("tags").strings(c.Tags)
	w.key("name").string(c.Name)
	w.key("version").value(c.versionValue())
	w.key("code_id").value(value.Undef{})
	w.key("catalog_uuid").string(c.UUID)
	w.key("catalog_format").integer(format)
	w.key("environment").string(c.Environment)
	w.key("resources").open('[')
	for _, r := range c.Resources {
		w.resource(r)
	}
	w.close(']')
	w.key("edges").open('[')
	for _, edge := range c.Edges {
		w.open('{')
		w.key("source").reference(edge.Source)
		w.key("target").reference(edge.Target)
		w.close('}')
	}
	w.close(']')
	w.key("classes").strings(c.Classes)
	if len(c.Decrypted) > 0 {
		w.key("decrypted").open('[')
		for _, plaintext := range c.Decrypted {
			// Base64 lets any bytes through.
			w.string(base64.StdEncoding.EncodeToString([]byte(plaintext)))
		}
		w.close(']')
	}
	w.close('}')
	return nil
}

// versionValue returns the version as a number if it is one, as Puppet writes it.
func (c *Catalog) versionValue() value.Value {
	number, err := strconv.ParseInt(c.Version, 10, 64)
	if err == nil && value.Integer(number).String() == c.Version {
		return value.Integer(number)
	}
	return value.String(c.Version)
}

// roughSize guesses the length of the JSON, since a buffer that has to grow costs more than writing to it.
func (c *Catalog) roughSize() int {
	// These are usual lengths in bytes, with the quotes and the names of the fields.
	const header, perName, perEdge, perResource, perTag, perParameter = 512, 32, 160, 128, 20, 32
	size := header + perName*(len(c.Tags)+len(c.Classes)) + perEdge*len(c.Edges)
	for _, r := range c.Resources {
		size += perResource + len(r.Title) + len(r.File) + perTag*len(r.Tags) + perParameter*r.Parameters.Len()
		for _, v := range r.Parameters.All() {
			if text, isString := v.(value.String); isString {
				size += len(text)
			}
		}
	}
	return size
}

// jsonWriter appends a catalog's JSON to a buffer, and puts in the commas.
type jsonWriter struct {
	out []byte
	// encode turns a parameter's value into one that JSON can hold.
	encode func(value.Value) value.Value
	// needsComma is set when a value has just ended.
	needsComma bool
	// destination, if set, takes the buffer's contents whenever a piece is full. err is the first error that it gave.
	destination io.Writer
	err         error
}

// flush empties the buffer into the destination.
func (w *jsonWriter) flush() {
	if w.err == nil {
		_, w.err = w.destination.Write(w.out)
	}
	w.out = w.out[:0]
}

func (w *jsonWriter) resource(r *Resource) {
	w.open('{')
	w.key("type").string(r.Type)
	w.key("title").string(r.Title)
	w.key("tags").strings(r.Tags)
	if r.File != "" {
		w.key("file").string(rawtext.Show(r.File))
	}
	if r.Line > 0 {
		w.key("line").integer(r.Line)
	}
	w.key("exported").value(value.Boolean(r.Exported))
	kind := cmp.Or(r.Kind, KindUnknown)
	w.key("kind").string(string(kind))
	if r.Parameters.Len() > 0 {
		w.parameters(r.Parameters)
	}
	w.close('}')
}

func (w *jsonWriter) parameters(parameters *value.Hash) {
	var sensitive []string
	w.key("parameters").open('{')
	for name, v := range parameters.All() {
		if secret, ok := v.(value.Sensitive); ok {
			sensitive = append(sensitive, name.String())
			v = secret.Unwrap()
		}
		if !value.IsUndef(v) {
			w.key(name.String()).value(w.encode(v))
		}
	}
	w.close('}')
	if sensitive != nil {
		w.key("sensitive_parameters").strings(sensitive)
	}
}

// startValue separates the value that comes next from the one before it.
func (w *jsonWriter) startValue() {
	if w.needsComma {
		w.out = append(w.out, ',')
	}
	w.needsComma = true
}

func (w *jsonWriter) open(bracket byte) {
	w.startValue()
	w.out = append(w.out, bracket)
	w.needsComma = false
}

func (w *jsonWriter) close(bracket byte) {
	w.out = append(w.out, bracket)
	w.needsComma = true
	if w.destination != nil && len(w.out) >= pieceSize {
		w.flush()
	}
}

// key writes the name of a field, and returns the writer for its value.
func (w *jsonWriter) key(name string) *jsonWriter {
	w.string(name)
	w.out = append(w.out, ':')
	w.needsComma = false
	return w
}

func (w *jsonWriter) string(text string) {
	w.startValue()
	w.out = jsontext.AppendString(w.out, text)
}

func (w *jsonWriter) strings(texts []string) {
	w.open('[')
	for _, text := range texts {
		w.string(text)
	}
	w.close(']')
}

func (w *jsonWriter) integer(number int) {
	w.startValue()
	w.out = strconv.AppendInt(w.out, int64(number), 10)
}

func (w *jsonWriter) reference(ref Ref) {
	w.startValue()
	w.out = jsontext.AppendString(w.out, ref.Type, "[", ref.Title, "]")
}

func (w *jsonWriter) value(v value.Value) {
	w.startValue()
	w.out = value.AppendJSON(w.out, v)
}
