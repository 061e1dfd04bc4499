package catalog_test

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestParametersSurviveJSON(t *testing.T) {
	pattern, _ := value.NewRegexp(`^a/b$`)
	mixedKeys := value.NewHash(1)
	mixedKeys.Set(value.Integer(1), value.Default{})
	secret := value.NewSensitive(value.String("s"))
	parameters := value.NewHash(0).
		Put("plain", value.Array{value.Float(1), value.Undef{}}).
		Put("secret", secret).
		Put("nested", value.Array{secret}).
		Put("pattern", pattern).
		Put("bytes", value.Binary("\x00\xff")).
		Put("when", value.Timestamp{Time: time.Unix(5, 7)}).
		Put("keys", mixedKeys).
		Put("later", value.NewSensitive(value.Deferred{Function: "f", Arguments: value.Array{secret}})).
		// A fact shaped like rich data must stay data, and never become a call on the node.
		Put("fact", value.NewHash(2).Put("__ptype", value.String("Deferred")).Put("name", value.String("generate")))
	file := catalog.NewRef("file", "/a]b")
	original := &catalog.Catalog{
		Name: "web01", Version: "007",
		Resources: []*catalog.Resource{{Ref: file, File: "site.pp", Line: 3, Parameters: parameters}},
		Edges:     []catalog.Edge{{Source: catalog.NewRef("class", "::a::b"), Target: file}},
	}
	data, err := original.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	var back catalog.Catalog
	if err := back.UnmarshalJSON(data); err != nil {
		t.Fatal(err)
	}
	if r := back.Resources[0]; !value.Identical(r.Parameters, parameters) || r.Line != 3 || back.Edges[0] != original.Edges[0] || back.Version != "007" {
		t.Errorf("%s\nreads back as %v", data, r.Parameters)
	}
}

func TestTextThatIsNotUTF8IsNotLost(t *testing.T) {
	original := catalog.Catalog{Resources: []*catalog.Resource{{
		Ref: catalog.NewRef("file", "/a"), Parameters: value.NewHash(1).Put("content", value.String("caf\xe9")),
	}}}
	data, _ := original.MarshalJSON()
	var back catalog.Catalog
	if err := back.UnmarshalJSON(data); err != nil {
		t.Fatal(err)
	}
	if got, _ := back.Resources[0].Parameters.Lookup("content"); got != value.Binary("caf\xe9") {
		t.Errorf("got %#v", got)
	}
}

func TestBadCatalogsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"catalog_format": 3}`:                           "format 3",
		`{"edges": [{"source": "a", "target": "B[c]"}]}`:  "does not join",
		`{"resources": [{"title": "x"}]}`:                 "no type",
		`{"resources": [{"type": "A", "parameters": 1}]}`: "JSON object",
		`{"resources": [{"type": "A", "title": "x", "parameters": {"p": {"__ptype": "Hash", "__pvalue": [1]}}}]}`: "A[x]: parameter p",
	} {
		var c catalog.Catalog
		if err := c.UnmarshalJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestWritingInPiecesGivesTheSameText(t *testing.T) {
	large := &catalog.Catalog{Name: "web01"}
	for i := range 3000 {
		parameters := value.NewHash(1).Put("content", value.String(strings.Repeat("x", i%200)))
		large.Resources = append(large.Resources, &catalog.Resource{Ref: catalog.NewRef("file", "/"+strconv.Itoa(i)), Parameters: parameters})
	}
	want, err := large.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	err = large.WriteJSON(&got)
	if err != nil || got.String() != string(want) {
		t.Errorf("wrote %d bytes that are not the %d of MarshalJSON: %v", got.Len(), len(want), err)
	}

	reader, closed := io.Pipe()
	reader.CloseWithError(io.ErrShortWrite)
	err = large.WriteJSON(closed)
	if !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a destination that fails gave %v", err)
	}

	got.Reset()
	large.Resources[len(large.Resources)-1].Title = "/caf\xe9"
	err = large.WriteJSON(&got)
	if err == nil || got.Len() > 0 {
		t.Errorf("a title that is not UTF-8 gave %v, after %d bytes", err, got.Len())
	}
}
