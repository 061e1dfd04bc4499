package rubytext

import (
	"os"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func answer(method string, args value.Array) (string, error) {
	text := args[0].String()
	switch method {
	case "sprintf":
		return Sprintf(text, args[1:]...)
	case "strftime":
		return Strftime(time.Unix(1609646767, 12345678).In(time.FixedZone("", -12600)), text)
	case "Integer":
		n, err := ParseInteger(text, int(args[1].(value.Integer)))
		return value.Integer(n).String(), err
	case "Float":
		f, err := ParseFloat(text)
		return value.Float(f).String(), err
	case "to_f":
		f, _, _ := ScanFloat(text)
		return value.Float(f).String(), nil
	case "case":
		return Upcase(text) + "|" + Downcase(text) + "|" + Capitalize(text), nil
	case "trim":
		return Strip(text) + "|" + Chomp(text) + "|" + Chop(text), nil
	}
	if parsed, ok := Strptime(text, args[1].String()); ok {
		return Strftime(parsed.Time, "%F %T.%N")
	}
	return "", os.ErrInvalid
}

func TestAgreesWithRuby(t *testing.T) {
	data, err := os.ReadFile("testdata/answers.json")
	if err != nil {
		t.Fatal(err)
	}
	rows, err := value.ParseJSON(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows.(value.Array) {
		row := row.(value.Array)
		got, err := answer(row[0].String(), row[2:])
		if (err != nil) != value.IsUndef(row[1]) || err == nil && got != row[1].String() {
			t.Errorf("%s%s: got %q, %v; want %s", row[0], Inspect(row[2:]), got, err, Inspect(row[1]))
		}
	}
}

func FuzzFormats(f *testing.F) {
	f.Add("%-+#08.3x %2$*1$g %<a>s %10::z %^_5N", "2021-03-04 +01:00")
	f.Fuzz(func(t *testing.T, format, text string) {
		out, _ := Sprintf(format, value.Integer(-7), value.Float(2.5), value.String(text))
		stamp, _ := Strftime(time.Unix(0, 0), format)
		Strptime(text, format)
		if len(out) > maxResult || len(stamp) > maxResult+maxWidth {
			t.Error("the result is past the limit")
		}
	})
}
