package apply

import (
	"strconv"
	"time"
)

// yamlWriter writes the small subset of YAML that reports need. A general encoder would take longer than the run.
// Each key comes with its own indentation.
type yamlWriter struct{ out []byte }

func (y *yamlWriter) raw(text string) { y.out = append(y.out, text...) }

// quote writes a text in double quotes. It can use Go's quoting, because each of Go's escapes means the same in YAML.
func (y *yamlWriter) quote(text string) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			y.out = strconv.AppendQuote(y.out, text)
			return
		}
	}
	y.raw(`"`)
	y.raw(text)
	y.raw(`"`)
}

func (y *yamlWriter) plain(key, text string) {
	y.raw(key)
	y.raw(": ")
	y.raw(text)
	y.raw("\n")
}

// key starts a mapping under a key, indented by one level. A long key needs YAML's explicit "? key" form.
func (y *yamlWriter) key(text string) {
	// YAML allows 1,024 characters, and an escape takes up to four characters for one byte.
	const longestSimpleKey = 250
	start := "  "
	end := ":\n"
	if len(text) > longestSimpleKey {
		start = "  ? "
		end = "\n  :\n"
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

// text writes a key and a quoted text, or null if the text is empty.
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
