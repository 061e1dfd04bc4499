package types

import (
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// define resolves aliases, given as "Name = definition", which may mention each other.
func define(definitions ...string) (func(string) (value.Type, bool), error) {
	aliases := map[string]*Alias{}
	resolve := func(name string) (value.Type, bool) {
		alias, ok := aliases[name]
		return alias, ok
	}
	for _, definition := range definitions {
		name, _, _ := strings.Cut(definition, " = ")
		aliases[name] = NewAlias(name)
	}
	for _, definition := range definitions {
		name, text, _ := strings.Cut(definition, " = ")
		t, err := Parse(text, resolve)
		if err == nil {
			err = aliases[name].Resolve(t)
		}
		if err != nil {
			return nil, err
		}
	}
	return resolve, nil
}

func fromJSON(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestExpressionsReadBack(t *testing.T) {
	for _, text := range []string{
		"Integer[default, -5]", "Float[1.5]", "String[0, 5]", "Enum['a', 'it\\'s', true]", `Pattern[/a\/b/, /\d/]`, "Array[0, 0]",
		"Hash[String, Data, 1]", "Tuple[String, Integer, 1, 4]", "Optional['a']", "Type[File['/a']]", "Error[default, 'CODE']",
		"Struct[{'a' => Integer, Optional['b'] => String, NotUndef['d'] => Any}]", "Callable[[String, 1, 2, Optional[Callable]], Integer]",
		"SemVer['>=1.0.0']", "Timespan['0-00:00:01.0', '0-00:01:00.0']", "URI[{'scheme' => 'https'}]", "Init[Integer, 16]",
	} {
		parsed, err := Parse(text, func(name string) (value.Type, bool) { return value.NewReference(name, ""), name == "File" })
		if err != nil || parsed.String() != text {
			t.Errorf("%s: got %v, %v", text, parsed, err)
		}
	}
}

func TestBadExpressionsSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"Strnig":                      "no type named Strnig",
		"Integer[2, 1]":               "minimum 2 is above the maximum 1",
		"Array[":                      "ends too early",
		"Hash[String]":                "one for the values",
		"Any[1]":                      "takes none",
		"Struct[{1 => Any}]":          "got the integer 1",
		"Pattern[/(/]":                "not closed",
		"String Integer":              "unexpected text",
		"5":                           "it is a value",
		strings.Repeat("Array[", 999): "limit",
	} {
		if _, err := Parse(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestATypeCannotGrowWithoutEnd(t *testing.T) {
	for _, copies := range []int{1, 2} {
		grown, err := String, error(nil)
		for turn := 0; turn <= maxNesting && err == nil; turn++ {
			grown, err = Parameterize(builtins["tuple"], value.Array{grown, grown}[:copies])
		}
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("with %d copies a turn: got %v", copies, err)
		}
	}
}

func TestEverySignatureParses(t *testing.T) {
	for _, builtin := range builtins {
		if got, want := len(parseSignatures(Name(builtin))), len(signatures(Name(builtin))); got != want {
			t.Errorf("%s: %d of %d signatures", builtin, got, want)
		}
	}
}

func TestAliasesThatLeadBackToThemselves(t *testing.T) {
	resolve, err := define("A = Variant[B, Integer]", "B = Variant[A, String, Array[B]]")
	if err != nil {
		t.Fatal(err)
	}
	a, _ := resolve("A")
	b, _ := resolve("B")
	if !a.IsInstance(fromJSON(t, `[1, ["x"]]`)) || a.IsInstance(fromJSON(t, `[1.5]`)) || !Assignable(a, b) || !Assignable(Data, a) {
		t.Errorf("wrong answers for %s", a)
	}
	if _, err := define("A = B", "B = Variant[A, B]"); err == nil {
		t.Error("an alias with no real type in it was accepted")
	}
}

func TestMismatchNamesThePath(t *testing.T) {
	sites := MustParse("Optional[Hash[String, Struct[{port => Integer, Optional[names] => Array[Enum[a]]}]]]")
	for text, want := range map[string]string{
		`{"www": {"port": "80"}}`:           "expects Integer, got the string '80', at ['www']['port']",
		`{"www": {"port": 1, "ssl": true}}`: "does not allow the key 'ssl' (the keys are: port, names), at ['www']",
		`{"www": {"a": 1, "names": 1, "b": 2}}`: "expects Array[Enum['a']], got the integer 1, at ['www']['names']; " +
			"and does not allow the key 'a' or 'b' (the keys are: port, names), at ['www']; and needs the key 'port', at ['www']",
		`{"www": {}}`: "needs the key 'port', at ['www']",
		`{"www": {"port": 1, "names": ["a", 2.5]}}`: "expects Enum['a'], got the float 2.5, at ['www']['names'][1]",
	} {
		if got := DescribeMismatch(sites, fromJSON(t, text)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestMismatchKeepsSecrets(t *testing.T) {
	secret := value.NewSensitive(value.NewHash(1).Put("hunter2", value.String("hunter2")))
	for _, text := range []string{"Array[String]", "Array[Sensitive[Hash[String, Integer]]]", "Array[Sensitive[Struct[{a => Any}]]]"} {
		if got := DescribeMismatch(MustParse(text), value.Array{secret}); strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Variant[Struct[{a => Tuple[Enum[a], 1, 2]}], Callable[[Float[1]], Init[URI]], Object[{attributes => {a => Any}}]]")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := Parse(text, nil); err == nil && !Assignable(wrap(typeOf, parsed), Infer(parsed)) {
			t.Errorf("%s is not assignable to itself", parsed)
		} else if err == nil {
			_ = Generalize(normalize(parsed)).String() + DescribeMismatch(parsed, value.Array{value.Integer(1)})
		}
	})
}
