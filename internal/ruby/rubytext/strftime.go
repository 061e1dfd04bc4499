package rubytext

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// composite returns the format that a directive abbreviates, or "".
func composite(directive byte) string {
	switch directive {
	case 'c':
		return "%a %b %e %H:%M:%S %Y"
	case 'D', 'x':
		return "%m/%d/%y"
	case 'F':
		return "%Y-%m-%d"
	case 'T', 'X':
		return "%H:%M:%S"
	case 'R':
		return "%H:%M"
	case 'r':
		return "%I:%M:%S %p"
	case 'v':
		return "%e-%^b-%Y"
	}
	return ""
}

// timeDirective is one %... of a time format.
type timeDirective struct {
	flags  string
	width  int
	colons int
	letter byte
}

// readTimeDirective reads the flags, width and letter that follow a '%'. The letter is 0 if the format ends first.
func readTimeDirective(format string) (d timeDirective, rest string) {
	rest = strings.TrimLeft(format, "-0^#_")
	d.flags = format[:len(format)-len(rest)]
	d.width, rest, _ = leadingNumber(rest)
	format = rest
	rest = strings.TrimLeft(rest, ":")
	d.colons = len(format) - len(rest)
	// The modifiers E and O, which ask for a locale's own forms, are skipped before the letters that may have them.
	if len(rest) > 1 && takesModifier(rest[1], rest[0]) {
		rest = rest[1:]
	}
	if rest == "" {
		return d, rest
	}
	d.letter = rest[0]
	return d, rest[1:]
}

func takesModifier(letter, modifier byte) bool {
	return modifier == 'E' && oneOf(letter, "cCxXyY") || modifier == 'O' && oneOf(letter, "deHkIlmMSuUVwWy")
}

// Strftime is Time#strftime. An unknown directive stands for itself.
func Strftime(t time.Time, format string) (string, error) {
	var out strings.Builder
	for {
		text, spec, found := strings.Cut(format, "%")
		out.WriteString(text)
		if !found {
			return out.String(), nil
		}
		d, rest := readTimeDirective(spec)
		if d.width > maxWidth || out.Len() > maxResult {
			return "", errTooWide
		}
		if text, ok := d.format(t); ok {
			out.WriteString(text)
			format = rest
		} else {
			out.WriteByte('%')
			format = spec
		}
	}
}

// padding returns the character that the flags pad with, or "" for none.
func (d timeDirective) padding(usual string) string {
	if strings.Contains(d.flags, "-") {
		return ""
	}
	if at := strings.LastIndexAny(d.flags, "0_"); at >= 0 {
		return strings.Replace(d.flags[at:at+1], "_", " ", 1)
	}
	return usual
}

func (d timeDirective) format(t time.Time) (string, bool) {
	switch {
	case d.letter == 'z' && d.colons <= 2:
		return d.offset(t), true
	case d.colons > 0:
		return "", false
	case d.letter == 'L' || d.letter == 'N':
		width := cmp.Or(d.width, map[byte]int{'L': 3, 'N': 9}[d.letter])
		digits := fmt.Sprintf("%09d", t.Nanosecond()) + strings.Repeat("0", width)
		return digits[:width], true
	}
	if n, width, ok := timeNumber(t, d.letter); ok {
		usual := "0"
		if strings.IndexByte("ekl", d.letter) >= 0 {
			usual = " "
		}
		if padding := d.padding(usual); padding != "0" {
			return padLeft(strconv.FormatInt(n, 10), cmp.Or(d.width, width), padding), true
		}
		return fmt.Sprintf("%0*d", cmp.Or(d.width, width), n), true
	}
	text, ok := timeText(t, d.letter)
	swap := strings.Contains(d.flags, "#") && composite(d.letter) == ""
	switch {
	case swap && (d.letter == 'p' || d.letter == 'Z'):
		text = strings.ToLower(text)
	case swap || strings.Contains(d.flags, "^"):
		text = strings.ToUpper(text)
	}
	if text == "" {
		return "", ok
	}
	return padLeft(text, d.width, d.padding(" ")), ok
}

func (d timeDirective) offset(t time.Time) string {
	_, seconds := t.Zone()
	sign := "+"
	if seconds < 0 {
		sign = "-"
		seconds = -seconds
	}
	separator := ":"[:min(d.colons, 1)]
	tail := fmt.Sprintf("%s%02d", separator, seconds/60%60)
	if d.colons == 2 {
		tail += fmt.Sprintf(":%02d", seconds%60)
	}
	hours := strconv.Itoa(seconds / 3600)
	width := max(d.width-len(tail), len("+00"))
	if d.padding("0") == " " {
		return padLeft(sign+hours, width, " ") + tail
	}
	return sign + padLeft(hours, width-1, "0") + tail
}

// timeNumber returns the value of a directive that stands for a number, and its usual width.
func timeNumber(t time.Time, letter byte) (n int64, width int, ok bool) {
	isoYear, isoWeek := t.ISOWeek()
	sinceSunday := int(t.Weekday())
	sinceMonday := (int(t.Weekday()) + 6) % 7
	var number int
	width = 2
	switch letter {
	case 's':
		return t.Unix(), 1, true
	case 'Y':
		number = t.Year()
		width = 4
	case 'G':
		number = isoYear
		width = 4
	case 'C':
		number = t.Year() / 100
	case 'y':
		number = t.Year() % 100
	case 'g':
		number = isoYear % 100
	case 'm':
		number = int(t.Month())
	case 'd', 'e':
		number = t.Day()
	case 'j':
		number = t.YearDay()
		width = 3
	case 'H', 'k':
		number = t.Hour()
	case 'I', 'l':
		number = (t.Hour()+11)%12 + 1
	case 'M':
		number = t.Minute()
	case 'S':
		number = t.Second()
	case 'u':
		number = sinceMonday + 1
		width = 1
	case 'w':
		number = sinceSunday
		width = 1
	case 'V':
		number = isoWeek
	case 'U':
		number = (t.YearDay() + 6 - sinceSunday) / 7
	case 'W':
		number = (t.YearDay() + 6 - sinceMonday) / 7
	default:
		return 0, 0, false
	}
	return int64(number), width, true
}

func timeText(t time.Time, letter byte) (string, bool) {
	if format := composite(letter); format != "" {
		text, err := Strftime(t, format)
		return text, err == nil
	}
	if at := strings.IndexByte("AaBbhpP", letter); at >= 0 {
		layouts := [...]string{"Monday", "Mon", "January", "Jan", "Jan", "PM", "pm"}
		return t.Format(layouts[at]), true
	}
	if at := strings.IndexByte("nt%", letter); at >= 0 {
		return "\n\t%"[at : at+1], true
	}
	name, _ := t.Zone()
	return name, letter == 'Z'
}
