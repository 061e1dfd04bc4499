package hocon

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestDocuments(t *testing.T) {
	doubling := "a0 = [1, 1]\n"
	for i := range 60 {
		doubling += fmt.Sprintf("a%d = [${a%d}, ${a%[2]d}]\n", i+1, i)
	}
	for text, want := range map[string]string{
		`{"a": [1, {"b": null}]}`:               `{"a":[1,{"b":null}]}`,
		"a.b : x y // c\r\n\"a.b\" = 2,":        `{"a":{"b":"x y"},"a.b":2}`,
		"a = ${b}/bin\nb = /opt":                `{"a":"/opt/bin","b":"/opt"}`,
		"a = 1\na = ${a}${a}\nb += 2":           `{"a":"11","b":[2]}`,
		"a { x = 1, y = ${a.x} }\na = ${?nope}": `{"a":{"x":1,"y":1}}`,
		"a { x = 1 }\na = 2\na { y = 3 }":       `{"a":{"y":3}}`,
		"a = 1\nb = ${c}":                       "f:2:5: this is not valid HOCON: ${c} names nothing",
		"a = ${b}\nb = ${a}":                    "needs itself",
		"a { b = ${a} }":                        "needs itself",
		"a = [1] {}":                            "cannot be joined",
		"a = [1,\n2":                            "f:2:2: ",
		`include "other.conf"`:                  "include is not implemented",
		strings.Repeat("a {", 5000):             "nest more than",
		doubling:                                "beyond the limit",
	} {
		v, err := Parse(&diag.Source{Name: "f", Text: text})
		got := fmt.Sprint(err)
		if err == nil {
			got = string(value.AppendJSON(nil, v))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.60q: got %.200s, want %s", text, got, want)
		}
	}
}

const sample = "# c\na { x = 1, \"y.z\" { w: true } }\nl = [1e+3, ${a.x} s]\nl += ${?no}\nb = ${a} { q = \"\"\"t\"\"\" }\n"

func check(t *testing.T, text string) {
	t.Helper()
	v, err := Parse(&diag.Source{Name: "f", Text: text})
	if located, ok := errors.AsType[*diag.Error](err); v == nil && (!ok || located.Line == 0) {
		t.Fatalf("%q gives no value, and the error %v", text, err)
	}
}

func TestDamagedDocumentsGiveLocatedErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		from, graft := random.IntN(len(sample)-8), random.IntN(len(sample)-8)
		check(t, sample[:from]+sample[graft:graft+random.IntN(8)]+sample[from+random.IntN(8):])
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(check)
}
