package apply

import (
	"strconv"
	"time"
)

// yamlWriter writes the little of YAML that reports need. A general encoder
// would take longer than the run. Each key comes with its own indentation.
type yamlWriter struct{ out []byte }

func (y *yamlWriter) raw(text string) { y.out = append(y.out, text...) }

// quote relies on every escape of Go's being one of YAML's.
func (y *yamlWriter) quote(text string) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			y.out = strconv.AppendQuote(y.out, text)
			return
		}
	}
	y.out = append(append(append(y.out, '"'), text...), '"')
}

func (y *yamlWriter) plain(key, text string) {
	y.out = append(append(append(append(y.out, key...), ": "...), text...), '\n')
}

// key opens a mapping under a key of any length, one level in.
func (y *yamlWriter) key(text string) {
	const longestSimpleKey = 250 // YAML allows 1,024 characters, and an escape takes up to four a byte.
	start, end := "  ", ":\n"
	if len(text) > longestSimpleKey {
		start, end = "  ? ", "\n  :\n"
	}
	y.raw(start)
	y.quote(text)
	y.raw(end)
}

// open starts a collection, or writes an empty one.
func (y *yamlWriter) open(key string, length int, empty string) {
	if length == 0 {
		y.plain(key, empty)
		return
	}
	y.raw(key)
	y.raw(":\n")
}

// text writes null for an empty text.
func (y *yamlWriter) text(key, text string) {
	y.raw(key)
	y.raw(":")
	if text != "" {
		y.raw(" ")
		y.quote(text)
	}
	y.raw("\n")
}

func (y *yamlWriter) list(key string, texts []string) {
	y.raw(key)
	y.raw(": [")
	for i, text := range texts {
		if i > 0 {
			y.raw(", ")
		}
		y.quote(text)
	}
	y.raw("]\n")
}

// version writes a catalog's version as a number if it is one.
func (y *yamlWriter) version(key, text string) {
	if n, err := strconv.Atoi(text); err == nil && strconv.Itoa(n) == text {
		y.number(key, n)
	} else {
		y.text(key, text)
	}
}

func (y *yamlWriter) time(key string, instant time.Time) {
	y.raw(key)
	y.raw(`: "`)
	y.out = instant.AppendFormat(y.out, time.RFC3339Nano)
	y.raw("\"\n")
}

func (y *yamlWriter) flag(key string, set bool)           { y.plain(key, strconv.FormatBool(set)) }
func (y *yamlWriter) number(key string, n int)            { y.plain(key, strconv.Itoa(n)) }
func (y *yamlWriter) seconds(key string, d time.Duration) { y.plain(key, formatSeconds(d)) }

func formatSeconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 6, 64) }
