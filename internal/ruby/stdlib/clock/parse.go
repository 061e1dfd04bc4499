package clock

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Ruby's Time.parse guesses at the meaning of nearly any text. Only the unambiguous forms here are supported. They are
// those of ISO 8601, of mail and HTTP, and of the programs date, openssl and chage.
const (
	datePart  = `(?P<Y>\d{4})-(?P<m>\d\d)-(?P<d>\d\d)`
	clockPart = `(?P<H>\d\d):(?P<M>\d\d):(?P<S>\d\d)(?:\.(?P<N>\d{1,9}))?`
	zonePart  = `(?P<z>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)`
	monthPart = `(?P<b>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`
	dayName   = `(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)`
)

var (
	isoTimeForm = lazyPattern(`^` + datePart + `T` + clockPart + `(?P<z>Z|[+-]\d\d:\d\d)?$`)
	isoDateForm = lazyPattern(`^` + datePart + `$`)
	// The remaining forms are those of parse.
	looseISOForm = lazyPattern(`^\s*(?P<Y>\d{4})[-/](?P<m>\d\d)[-/](?P<d>\d\d)(?:[T ]` +
		`(?P<H>\d\d):(?P<M>\d\d)(?::(?P<S>\d\d)(?:\.(?P<N>\d{1,9}))?)?(?: ?` + zonePart + `)?)?\s*$`)
	mailForm = lazyPattern(`^\s*(?:` + dayName + `, )?(?P<d>\d\d?) ` + monthPart + ` (?P<Y>\d{4})` +
		`(?: ` + clockPart + `(?: ` + zonePart + `)?)?\s*$`)
	// This is how chage writes a day.
	monthFirstForm = lazyPattern(`^\s*` + monthPart + ` (?P<d>\d\d?), (?P<Y>\d{4})\s*$`)
	// Ruby ignores a zone that follows the year.
	unixForm = lazyPattern(`^\s*(?:` + dayName + ` )?` + monthPart + ` +(?P<d>\d\d?) ` + clockPart +
		`(?: ` + zonePart + ` (?P<Y>\d{4})| (?P<Y>\d{4})(?: (?:Z|UTC|GMT))?)\s*$`)
)

// lazyPattern compiles a pattern when it is first used, so that a process which reads no time starts sooner.
func lazyPattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// longestText is the most that Ruby's parse accepts.
const longestText = 128

// parsedTime holds the fields of a time that were read from a text.
type parsedTime struct {
	// reading holds the date and the clock, as if they were in UTC.
	reading time.Time
	// zone is empty if the text has none.
	zone   string
	offset int
	// isRealDay is false for a day such as 30 February.
	isRealDay bool
}

func parseLoosely(c vm.Call) parsedTime {
	return parseForms(c, looseISOForm(), mailForm(), unixForm(), monthFirstForm())
}

// parseForms reads the first argument in the first form that fits it.
func parseForms(c vm.Call, forms ...*regexp.Regexp) parsedTime {
	if c.Args[0] == nil {
		// Each class and method has its own exception for this.
		c.Refuse("reading a time from nil")
	}
	text := c.Text(c.Args[0])
	if len(text) > longestText || strings.Contains(text, "/") && strings.Count(text, "/") != 2 {
		c.Refuse("reading a time in this form")
	}
	c.Spend(len(text))
	for _, form := range forms {
		groups := form.FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		fields := map[string]string{}
		for i, name := range form.SubexpNames() {
			// Several groups may have one name, and at most one of them has matched.
			fields[name] += groups[i]
		}
		return assemble(c, fields)
	}
	c.Refuse("reading a time in this form")
	return parsedTime{}
}

// assemble checks the fields of a text, which are named by their letters in strftime.
func assemble(c vm.Call, fields map[string]string) parsedTime {
	if seconds := fields["s"]; seconds != "" {
		return parsedTime{reading: time.Unix(int64(number(seconds)), 0).UTC(), zone: "+00:00", isRealDay: true}
	}
	year := number(fields["Y"])
	month := number(fields["m"])
	day := number(fields["d"])
	if name := fields["b"]; name != "" {
		month = monthNumber(vm.NewString(name))
	}
	hour := number(fields["H"])
	minute := number(fields["M"])
	second := number(fields["S"])
	if year < 1000 || hour > 23 || minute > 59 || second > 59 {
		c.Refuse("reading a time with a field out of the usual range")
	}
	nanosecond := number((fields["N"] + "000000000")[:9])
	reading := time.Date(year, time.Month(month), day, hour, minute, second, nanosecond, time.UTC)
	p := parsedTime{reading: reading, zone: fields["z"]}
	p.isRealDay = p.reading.Day() == day && int(p.reading.Month()) == month
	if strings.ContainsAny(p.zone, "+-") {
		var ok bool
		if p.offset, ok = parseOffset(p.zone); !ok {
			c.Refuse("reading a time with such an offset")
		}
	}
	return p
}

// parseFormat parses the text for strptime, for a format that gives either a whole date or the seconds since 1970.
func parseFormat(c vm.Call, format string) parsedTime {
	format = strings.NewReplacer("%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%:z", "%z").Replace(format)
	var pattern strings.Builder
	pattern.WriteString("^")
	letters := ""
	for i := 0; i < len(format) && len(format) <= longestText; i++ {
		if format[i] != '%' || i == len(format)-1 {
			pattern.WriteString(regexp.QuoteMeta(format[i : i+1]))
			continue
		}
		i++
		letter := format[i : i+1]
		part := directivePattern(letter)
		if part == "" || strings.Contains(letters, letter) {
			c.Refuse("strptime with %%%s", letter)
		}
		pattern.WriteString(part)
		letters += letter
	}
	hasOneMonth := strings.Contains(letters, "m") != strings.Contains(letters, "b")
	hasDate := strings.Contains(letters, "Y") && hasOneMonth && strings.Contains(letters, "d")
	form, err := regexp.Compile(pattern.String() + "$")
	if err != nil || format != "%s" && (!hasDate || strings.Contains(letters, "s")) {
		c.Refuse("strptime with this format")
	}
	c.Spend(10 * pattern.Len())
	return parseForms(c, form)
}

func directivePattern(letter string) string {
	switch letter {
	case "Y":
		return `(?P<Y>\d{4})`
	case "m", "d", "H", "M", "S":
		return `(?P<` + letter + `>\d\d)`
	case "s":
		return `(?P<s>\d{1,11})`
	case "b":
		return monthPart
	case "a":
		return dayName
	case "z", "Z":
		return zonePart
	}
	return ""
}

func timeParsers() vm.Methods {
	return vm.Methods{
		"parse": vm.Method(1, 2, func(c vm.Call, class *vm.Class) vm.Value {
			if len(c.Args) > 1 {
				c.Refuse("Time.parse with a time to start from")
			}
			return parseLoosely(c).toTime(c, class)
		}),
		"iso8601 xmlschema": vm.Method(1, 1, func(c vm.Call, class *vm.Class) vm.Value { return parseForms(c, isoTimeForm()).toTime(c, class) }),
		"strptime": vm.Method(2, 3, func(c vm.Call, class *vm.Class) vm.Value {
			if len(c.Args) > 2 {
				c.Refuse("Time.strptime with a time to start from")
			}
			format := c.Text(c.Args[1])
			p := parseFormat(c, format)
			if format == "%s" {
				return newTime(c.Machine, class, nanosecondsOf(p.reading), localZone(c.Machine))
			}
			return p.toTime(c, class)
		}),
	}
}

func (p parsedTime) toTime(c vm.Call, class *vm.Class) vm.Value {
	if !p.isRealDay {
		c.Refuse("reading a time on a day that does not exist")
	}
	z := localZone(c.Machine)
	if p.zone == "" {
		return newTime(c.Machine, class, nanosecondsOf(z.fromWallClock(p.reading)), z)
	}
	at := p.reading.Add(-time.Duration(p.offset) * time.Second)
	switch {
	case p.zone == "Z" || p.zone == "UTC" || p.zone[0] == '-' && p.offset == 0:
		z = utcZone()
	case offsetOf(at.In(z.location)) != p.offset:
		// Ruby prefers the local zone whenever the local zone has the same offset.
		z = fixedZone(p.offset)
	}
	return newTime(c.Machine, class, nanosecondsOf(at), z)
}
