package clock

import (
	"fmt"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	// Before this year Ruby's dates are in the Julian calendar, which Go lacks.
	firstGregorianYear = 1583
	// julianDayOf1970 is the Julian day number of 1 January 1970.
	julianDayOf1970 = 2440588
)

// dateOnlyDirective finds the directives that Date#strftime writes differently from Time#strftime.
var dateOnlyDirective = lazyPattern(`%[-0^#_\d]*[Q+]`)

// date is the Native of a Date, which is a midnight in UTC, and of a DateTime. Its zone is named after its offset.
type date struct{ time.Time }

func newDate(c vm.Call, class *vm.Class, at time.Time) vm.Value {
	if at.Year() < firstGregorianYear || at.Year() > 9999 {
		c.Refuse("a date outside the years %d to 9999", firstGregorianYear)
	}
	c.Spend(10)
	namedZone := time.FixedZone(at.Format("-07:00"), offsetOf(at))
	return vm.NewObject(class, date{at.In(namedZone)})
}

func midnight(at time.Time) time.Time {
	return time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC)
}

func julianDay(at time.Time) int { return int(midnight(at).Unix()/secondsPerDay) + julianDayOf1970 }

func daysInMonth(year, month int) int {
	// Day 0 of the next month is the last day of this one.
	return time.Date(year, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

func dateDefinitions() []vm.Definition {
	return []vm.Definition{
		{Name: "Date", Includes: []string{"Comparable"}, ClassMethods: dateConstructors(), Methods: dateMethods(), Constants: calendarNames()},
		{Name: "Date", Methods: calendarFields(func(_ vm.Call, d date) time.Time { return d.Time })},
		{Name: "Date", Methods: dateArithmetic()},
		daysDefinition(),
		{Name: "Date::Error", Superclass: "ArgumentError"},
		{Name: "DateTime", Superclass: "Date", ClassMethods: dateTimeConstructors(), Methods: dateTimeMethods()},
		{Name: "Time", Methods: vm.Methods{
			"to_date":     vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return newDate(c, c.Class("Date"), midnight(t.inZone(c))) }),
			"to_datetime": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return newDate(c, c.Class("DateTime"), t.inZone(c)) }),
		}},
	}
}

func calendarNames() map[string]func(*vm.Machine) vm.Value {
	list := func(first, last int, name func(int) string) func(*vm.Machine) vm.Value {
		return func(m *vm.Machine) vm.Value {
			names := make([]vm.Value, last+1)
			for i := first; i <= last; i++ {
				names[i] = m.Freeze(ascii(name(i)))
			}
			return m.Freeze(vm.NewArray(names...))
		}
	}
	return map[string]func(*vm.Machine) vm.Value{
		"MONTHNAMES":      list(1, 12, func(i int) string { return time.Month(i).String() }),
		"ABBR_MONTHNAMES": list(1, 12, func(i int) string { return time.Month(i).String()[:3] }),
		"DAYNAMES":        list(0, 6, func(i int) string { return time.Weekday(i).String() }),
		"ABBR_DAYNAMES":   list(0, 6, func(i int) string { return time.Weekday(i).String()[:3] }),
	}
}

// constructor returns a class method that makes a date. It refuses the rarer numbers of arguments that Ruby takes.
func constructor(least, most int, build func(c vm.Call) time.Time) vm.Builtin {
	return vm.Method(0, vm.Many, func(c vm.Call, class *vm.Class) vm.Value {
		isPlainClass := class.Name() == "Date" || class.Name() == "DateTime"
		if len(c.Args) < least || len(c.Args) > most || !isPlainClass {
			c.Refuse("%s.%s with these arguments", c.ClassName(class), c.Name)
		}
		return newDate(c, class, build(c))
	})
}

func dateConstructors() vm.Methods {
	return vm.Methods{
		"today":             constructor(0, 0, func(c vm.Call) time.Time { return midnight(localNow(c)) }),
		"new civil":         constructor(1, 3, civilDay),
		"parse":             constructor(1, 1, func(c vm.Call) time.Time { return midnight(parseLoosely(c).toDate(c)) }),
		"iso8601 xmlschema": constructor(1, 1, func(c vm.Call) time.Time { return parseForms(c, isoDateForm()).toDate(c) }),
		"strptime":          constructor(2, 2, func(c vm.Call) time.Time { return midnight(parseDateFormat(c)) }),
		"valid_date? valid_civil?": vm.Func(3, 4, func(c vm.Call) vm.Value {
			if len(c.Args) > 3 {
				c.Refuse("a date in another calendar")
			}
			return c.Rescue("Date::Error", func() { civilDay(c) }) == nil
		}),
		"leap? gregorian_leap?": vm.Func(1, 1, func(c vm.Call) vm.Value { return daysInMonth(integer(c, 0, 0), 2) == 29 }),
	}
}

func dateTimeConstructors() vm.Methods {
	return vm.Methods{
		"now":               constructor(0, 0, localNow),
		"new civil":         constructor(1, 7, civilTime),
		"parse":             constructor(1, 1, func(c vm.Call) time.Time { return parseLoosely(c).toDate(c) }),
		"iso8601 xmlschema": constructor(1, 1, func(c vm.Call) time.Time { return parseForms(c, isoTimeForm(), isoDateForm()).toDate(c) }),
		"strptime":          constructor(2, 2, parseDateFormat),
	}
}

func localNow(c vm.Call) time.Time { return time.Now().In(localZone(c.Machine).location) }

func parseDateFormat(c vm.Call) time.Time { return parseFormat(c, c.Text(c.Args[1])).toDate(c) }

func (p parsedTime) toDate(c vm.Call) time.Time {
	if p.reading.Year() < firstGregorianYear {
		c.Refuse("a date before %d", firstGregorianYear)
	}
	if !p.isRealDay {
		c.Raise("Date::Error", "invalid date")
	}
	return withOffset(p.reading, p.offset)
}

// withOffset returns the time that has the same date and clock as reading, which is in UTC, but in a zone with the given offset.
func withOffset(reading time.Time, offset int) time.Time {
	return reading.Add(-time.Duration(offset) * time.Second).In(fixedZone(offset).location)
}

// integer returns argument i, or the usual value if it was left out.
func integer(c vm.Call, i, usual int) int {
	if i >= len(c.Args) {
		return usual
	}
	n, ok := c.Args[i].(int)
	if !ok || n != int(int32(n)) {
		c.Refuse("%s of a date with anything but a small integer", c.Name)
	}
	return n
}

// civilDay reads a year, a month and a day. Negative months and days count from the end.
func civilDay(c vm.Call) time.Time {
	year := integer(c, 0, 0)
	month := integer(c, 1, 1)
	day := integer(c, 2, 1)
	if year < firstGregorianYear {
		c.Refuse("a date before %d", firstGregorianYear)
	}
	if month < 0 {
		month += 13
	}
	if day < 0 {
		day += daysInMonth(year, month) + 1
	}
	if month < 1 || month > 12 || day < 1 || day > daysInMonth(year, month) {
		c.Raise("Date::Error", "invalid date")
	}
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
}

func civilTime(c vm.Call) time.Time {
	hour := integer(c, 3, 0)
	minute := integer(c, 4, 0)
	second := integer(c, 5, 0)
	if min(hour, minute, second) < 0 || hour > 23 || max(minute, second) > 59 {
		c.Refuse("a time with a field out of the usual range")
	}
	reading := civilDay(c).Add(time.Duration(hour*3600+minute*60+second) * time.Second)
	return withOffset(reading, dateOffset(c, 6))
}

// dateOffset converts argument i to the seconds east of UTC.
func dateOffset(c vm.Call, i int) int {
	if i >= len(c.Args) || c.Args[i] == 0 {
		return 0
	}
	offset, ok := parseOffset(c.ToS(c.Args[i]))
	if _, isString := c.Args[i].(*vm.String); !ok || !isString {
		c.Refuse("such an offset of a date")
	}
	return offset
}

// formatting returns the method strftime, which may be called without a format.
func formatting(usual string) vm.Builtin {
	return vm.Method(0, 1, func(c vm.Call, d date) vm.Value {
		format := ascii(usual)
		if len(c.Args) > 0 {
			format = c.ToString(c.Args[0])
		}
		if dateOnlyDirective().MatchString(format.Text()) || strings.Contains(format.Text(), "\x00") {
			c.Refuse("this format of a date")
		}
		return vm.NewEncoded(strftime(c, d.Time, format.Text()), format.Encoding)
	})
}

func dateField(get func(d date) vm.Value) vm.Builtin {
	return vm.Method(0, 0, func(_ vm.Call, d date) vm.Value { return get(d) })
}

func dateMethods() vm.Methods {
	return vm.Methods{
		"to_s iso8601 xmlschema": dateField(func(d date) vm.Value { return ascii(d.Format(time.DateOnly)) }),
		"strftime":               formatting("%F"),
		"jd":                     dateField(func(d date) vm.Value { return julianDay(d.Time) }),
		"leap?":                  dateField(func(d date) vm.Value { return daysInMonth(d.Year(), 2) == 29 }),
		"cwday":                  dateField(func(d date) vm.Value { return (int(d.Weekday())+6)%7 + 1 }),
		"cweek cwyear": vm.Method(0, 0, func(c vm.Call, d date) vm.Value {
			year, week := d.ISOWeek()
			if c.Name == "cweek" {
				return week
			}
			return year
		}),
		"to_date":     vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Self }),
		"to_datetime": vm.Method(0, 0, func(c vm.Call, d date) vm.Value { return newDate(c, c.Class("DateTime"), d.Time) }),
		"to_time": vm.Method(0, 0, func(c vm.Call, d date) vm.Value {
			at := localZone(c.Machine).fromWallClock(d.UTC())
			return NewTime(c.Machine, at)
		}),
		"inspect": vm.Method(0, 0, func(c vm.Call, d date) vm.Value {
			at := d.UTC()
			// 2299161 is the Julian day on which Ruby's calendar becomes the Gregorian one.
			return ascii(fmt.Sprintf("#<%s: %s ((%dj,%ds,%dn),%+ds,2299161j)>",
				c.TypeName(c.Self), c.ToS(c.Self), julianDay(at), at.Unix()-midnight(at).Unix(), at.Nanosecond(), offsetOf(d.Time)))
		}),
	}
}

func dateTimeMethods() vm.Methods {
	return vm.Methods{
		"hour":       dateField(func(d date) vm.Value { return d.Hour() }),
		"min minute": dateField(func(d date) vm.Value { return d.Minute() }),
		"sec second": dateField(func(d date) vm.Value { return d.Second() }),
		"zone":       dateField(func(d date) vm.Value { return ascii(d.Format("-07:00")) }),
		"to_s":       dateField(func(d date) vm.Value { return ascii(d.Format("2006-01-02T15:04:05-07:00")) }),
		"strftime":   formatting("%FT%T%:z"),
		"iso8601 xmlschema rfc3339": vm.Method(0, 1, func(c vm.Call, d date) vm.Value {
			format := "%FT%T" + fraction(c, d.Time) + "%:z"
			return ascii(strftime(c, d.Time, format))
		}),
		"new_offset": vm.Method(0, 1, func(c vm.Call, d date) vm.Value {
			z := fixedZone(dateOffset(c, 0))
			return newDate(c, c.ClassOf(c.Self), d.In(z.location))
		}),
		"to_date":     vm.Method(0, 0, func(c vm.Call, d date) vm.Value { return newDate(c, c.Class("Date"), midnight(d.Time)) }),
		"to_datetime": vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Self }),
		"to_time": vm.Method(0, 0, func(c vm.Call, d date) vm.Value {
			return newTime(c.Machine, c.Class("Time"), nanosecondsOf(d.Time), fixedZone(offsetOf(d.Time)))
		}),
	}
}

// dateArithmetic lacks the difference of two dates, which is a Rational.
func dateArithmetic() vm.Methods {
	// moving returns a method that moves a date by n*months months and n*days days, where n is the method's argument.
	moving := func(least, most, months, days int) vm.Builtin {
		return vm.Method(least, most, func(c vm.Call, d date) vm.Value {
			count := integer(c, 0, 1)
			first := d.AddDate(0, months*count, 1-d.Day())
			// A day that the month lacks becomes its last day.
			day := min(d.Day(), daysInMonth(first.Year(), int(first.Month())))
			return newDate(c, c.ClassOf(c.Self), first.AddDate(0, 0, day-1+days*count))
		})
	}
	moveBack := moving(1, 1, 0, -1)
	subtract := func(c vm.Call, d date) vm.Value {
		if earlier, isDate := vm.As[date](c.Args[0]); isDate {
			return daysBetween(c, d, earlier)
		}
		return moveBack.Run(c)
	}
	return vm.Methods{
		"+":          moving(1, 1, 0, 1),
		"-":          vm.Method(1, 1, subtract),
		">>":         moving(1, 1, 1, 0),
		"<<":         moving(1, 1, -1, 0),
		"next succ":  moving(0, 0, 0, 1),
		"next_day":   moving(0, 1, 0, 1),
		"prev_day":   moving(0, 1, 0, -1),
		"next_month": moving(0, 1, 1, 0),
		"prev_month": moving(0, 1, -1, 0),
		"next_year":  moving(0, 1, 12, 0),
		"prev_year":  moving(0, 1, -12, 0),
		"<=>":        vm.Method(1, 1, compareDates),
		"hash":       dateField(func(d date) vm.Value { return int(d.Unix()) }),
		"eql?": vm.Method(1, 1, func(c vm.Call, d date) vm.Value {
			other, isDate := vm.As[date](c.Args[0])
			return isDate && d.Equal(other.Time)
		}),
		"===": vm.Method(1, 1, func(c vm.Call, d date) vm.Value {
			if other, isDate := vm.As[date](c.Args[0]); isDate {
				return julianDay(d.Time) == julianDay(other.Time)
			}
			return c.Refuse("matching a date with something else")
		}),
	}
}

func compareDates(c vm.Call, d date) vm.Value {
	if other, isDate := vm.As[date](c.Args[0]); isDate {
		return d.Compare(other.Time)
	}
	if c.RespondsTo(c.Args[0], "coerce") {
		c.Refuse("comparing a date with a number")
	}
	return nil
}
