package value_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestFloatsPrintAsInRuby(t *testing.T) {
	for number, want := range map[float64]string{
		0: "0.0", 2: "2.0", -1.5: "-1.5", 0.0001: "0.0001", 0.00001: "1.0e-05", 1e15: "1.0e+15",
		1e16: "1.0e+16", 1.5e300: "1.5e+300", math.Inf(-1): "-Infinity",
	} {
		if got := value.Float(number).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEqualIsLooserThanIdentical(t *testing.T) {
	hash := func(key string, v value.Value) *value.Hash { return value.NewHash(1).Put(key, v) }
	for _, c := range []struct {
		a, b             value.Value
		equal, identical bool
	}{
		{value.String("a"), value.String("A"), true, false},
		{value.String("é"), value.String("É"), false, false},
		{value.Integer(1), value.Float(1), true, false},
		{value.Integer(1), value.String("1"), false, false},
		{value.Integer(1<<62 + 1), value.Integer(1 << 62), false, false},
		{value.Strings("a"), value.Strings("A"), true, false},
		{hash("k", value.String("a")), hash("K", value.String("a")), false, false},
		{hash("a", value.Undef{}).Put("b", value.Undef{}), hash("b", value.Undef{}).Put("a", value.Undef{}), true, true},
		{value.NewSensitive(value.String("a")), value.NewSensitive(value.String("b")), false, false},
		{value.NewReference("class", "::A"), value.Reference{Type: "Class", Title: "a", Passed: true}, true, true},
	} {
		if value.Equal(c.a, c.b) != c.equal || value.Identical(c.a, c.b) != c.identical {
			t.Errorf("%s and %s: want equal %v, identical %v", c.a, c.b, c.equal, c.identical)
		}
	}
}

func TestSensitiveShowsItsSecretNowhere(t *testing.T) {
	secret := value.NewSensitive(value.String("hunter2"))
	holder := struct {
		Exported value.Value
		hidden   value.Value
	}{value.Array{value.NewHash(1).Put("k", secret)}, secret}
	encoded, err := json.Marshal(holder)
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("%v %+v %#v %s %q %x %s", holder, holder, holder, secret, secret, secret, encoded)
	if strings.Contains(text, "hunter2") || strings.Contains(text, "68756e74657232") {
		t.Errorf("the secret shows in %s", text)
	}
	if got := secret.Unwrap(); got != value.String("hunter2") {
		t.Errorf("unwrapped, it is %v", got)
	}
}

// The hash changes how it finds keys as it grows; a list of keys is the model.
func TestHashKeepsOrderAtAnySize(t *testing.T) {
	key := rapid.Custom(func(t *rapid.T) value.Value {
		n := rapid.IntRange(0, 7).Draw(t, "n")
		return rapid.SampledFrom([]value.Value{
			value.Integer(n), value.Float(n), value.String(fmt.Sprint(n)), value.Array{value.Integer(n)},
			value.NewSensitive(value.Integer(n)),
		}).Draw(t, "key")
	})
	rapid.Check(t, func(t *rapid.T) {
		hash, model := value.NewHash(0), value.Array{}
		for i, k := range rapid.SliceOfN(key, 30, 60).Draw(t, "keys") {
			at := slices.IndexFunc(model, func(v value.Value) bool { return value.Identical(v, k) })
			if _, found := hash.Get(k); found != (at >= 0) {
				t.Fatalf("Get(%s) says %v", k, found)
			}
			before := hash.Clone()
			hash.Set(k, k)
			if at < 0 {
				model = append(model, k)
			} else if i%3 == 0 {
				hash.Delete(k)
				model = slices.Delete(model, at, at+1)
			}
			if _, found := before.Get(k); found != (at >= 0) || !value.Identical(hash.Keys(), model) {
				t.Fatalf("the keys are %s, want %s, and the clone unchanged", hash.Keys(), model)
			}
		}
	})
}

func TestJSONKeepsOrderAndNumberKinds(t *testing.T) {
	const text = `{"z":1,"a":[1.0,null,true,"é\n\"\u0001"],"big":9007199254740993,"e":{}}`
	v, err := value.ParseJSON([]byte(text))
	if got := string(value.AppendJSON(nil, v)); err != nil || got != text {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestJSONInAnyLayout(t *testing.T) {
	for text, want := range map[string]string{
		"\n {\t\"a\" :\r\n[ ] , \"b\" : [ [ 1 , { } ] , -2 ] } \n": `{"a":[],"b":[[1,{}],-2]}`,
		`{"a":1,"b":2,"a":3}`:                `{"a":3,"b":2}`,
		`["\\","\"]",",:","\ud83d\ude00\/"]`: `["\\","\"]",",:","😀/"]`,
		"\"a\xffb\"":                         `"a\udcffb"`,
		`[1E2,-0.5e-1,false,null]`:           `[100.0,-0.05,false,null]`,
		"7":                                  "7",
	} {
		v, err := value.ParseJSON([]byte(text))
		if err != nil || string(value.AppendJSON(nil, v)) != want {
			t.Errorf("%q: got %v, %v", text, v, err)
		}
	}
}

func TestBadJSONNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n\"b\" 2}":  "line 3: ",
		"[1,\n2":                  "line 2: ",
		"{}\n{}":                  "more text",
		"[99999999999999999999]":  "does not fit",
		strings.Repeat("[", 5000): "nest more than",
		"":                        "ends before",
		"[1,\n]":                  "line 2: ",
		"[\n1e999]":               "line 2: the number",
		strings.Repeat("[", 1001) + strings.Repeat("]", 1001): "nest more than",
	} {
		if _, err := value.ParseJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
