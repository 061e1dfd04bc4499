package rubyregexp

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// answers computes what testdata/record.rb records.
func answers(re *Regexp, s, template string) any {
	var groups []*string
	if m := must(re.Find(s, 0)); m != nil {
		groups = make([]*string, m.Len())
		for i := range groups {
			if text, ok := m.Group(i); ok {
				groups[i] = &text
			}
		}
	}
	all := []any{groups, must(re.Gsub(s, `<\0>`)), must(re.Sub(s, template))}
	for _, limit := range []int{0, -1, 2} {
		all = append(all, append([]string{}, must(re.Split(s, limit))...))
	}
	var decoded any
	return must(&decoded, json.Unmarshal(must(json.Marshal(all)), &decoded))
}

func TestAgreesWithRubyOnBothEngines(t *testing.T) {
	decoder := json.NewDecoder(strings.NewReader(string(must(os.ReadFile("testdata/answers.jsonl")))))
	var header struct {
		Subjects []string
		Template string
	}
	if err := decoder.Decode(&header); err != nil {
		t.Fatal(err)
	}
	for decoder.More() {
		var want struct {
			Source  string
			Answers []any
		}
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		re, err := Compile(want.Source, 0)
		if (err != nil) != (want.Answers == nil) {
			t.Errorf("/%s/: got error %v, but Ruby accepts it: %t", want.Source, err, want.Answers != nil)
			continue
		}
		for range 2 {
			for i, answer := range want.Answers {
				s := header.Subjects[i]
				if got := answers(re, s, header.Template); !reflect.DeepEqual(got, &answer) {
					t.Errorf("/%s/ on %q:\n got %s\nwant %s", want.Source, s, must(json.Marshal(got)), must(json.Marshal(answer)))
				}
				if got := must(re.MatchString(s)); got != (answer.([]any)[0] != nil) {
					t.Errorf("/%s/ on %q: MatchString is %t", want.Source, s, got)
				}
			}
			if re != nil {
				re.tree.needsBacktracking, re.tree.isLiteral, re.tree.required = true, false, ""
			}
		}
	}
}

func TestFlags(t *testing.T) {
	for flag, source := range map[Flags]string{IgnoreCase: "A", Extended: "a \\n b", Multiline: "a.b"} {
		if must(must(Compile(source, 0)).MatchString("a\nb")) || !must(must(Compile(source, flag)).MatchString("a\nb")) {
			t.Errorf("flag %d does not decide whether /%s/ matches", flag, source)
		}
	}
}

func TestUnsupportedConstructsAreNamed(t *testing.T) {
	for source, want := range map[string]string{`(a)\g<1>`: `\g`, `\X`: `\X`, `(?~a)`: "(?~", `(a)(?(1)b)`: "(?(", strings.Repeat("(", 999): "limit"} {
		if _, err := Compile(source, 0); err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), "invalid regular expression /"+source), want) {
			t.Errorf("/%s/: got %v, want an error naming %s", source, err, want)
		}
	}
}

func TestTimeoutHidesTheSubject(t *testing.T) {
	re := must(Compile(`^(a+)+\1$`, 0))
	re.timeout = time.Millisecond
	_, err := re.MatchString(strings.Repeat("a", 80) + "secret")
	if _, ok := errors.AsType[*TimeoutError](err); !ok || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v", err)
	}
}

func TestEscape(t *testing.T) {
	if got, want := Escape("a.b-c d\n/é#"), `a\.b\-c\ d\n/é\#`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzEnginesAgree(f *testing.F) {
	f.Add(`^(a|[b-d&&[^c]]+?){1,3}\b$`, "abd\na")
	f.Fuzz(func(t *testing.T, source, s string) {
		re, err := Compile(source, 0)
		if err != nil || re.tree.needsBacktracking || len(s) > 16 || strings.ToValidUTF8(s, "") != s {
			return
		}
		linear := answers(re, s, "")
		re.tree.needsBacktracking, re.tree.isLiteral, re.tree.required = true, false, ""
		if backtracking := answers(re, s, ""); !reflect.DeepEqual(linear, backtracking) {
			t.Errorf("/%s/ on %q: %s, but by backtracking %s", source, s, must(json.Marshal(linear)), must(json.Marshal(backtracking)))
		}
	})
}
