package clock

import (
	"math/big"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	secondsPerDay = 24 * 60 * 60
	// Times are kept within the years 1 to 9999, which all formats write in the same way as Ruby.
	firstSecond = -62135596800 + secondsPerDay
	lastSecond  = 253402300799 - secondsPerDay
)

// longFraction finds a directive that may ask for digits beyond the nanoseconds.
var longFraction = lazyPattern(`\d\d[LN]`)

// unpaddedOffset finds %-z, which Ruby writes in ways of its own.
var unpaddedOffset = lazyPattern(`%[_^#\d]*-[-_^#\d]*:*z`)

// moment is the Native of a Time.
type moment struct {
	// nanoseconds count from 1970. They are a fraction, since Ruby keeps every bit of a float that is added. They never change.
	nanoseconds *big.Rat
	zone
}

// Copy lets dup and clone copy a time.
func (t *moment) Copy() any { return &moment{t.nanoseconds, t.zone} }

// NewTime returns a Time in the machine's local zone.
func NewTime(m *vm.Machine, at time.Time) vm.Value {
	return newTime(m, m.Class("Time"), nanosecondsOf(at), localZone(m))
}

// TimeOf returns the instant of v, if v is a Time.
func TimeOf(v vm.Value) (time.Time, bool) {
	t, ok := vm.As[*moment](v)
	if !ok {
		return time.Time{}, false
	}
	return t.instant(), true
}

func newTime(m *vm.Machine, class *vm.Class, nanoseconds *big.Rat, z zone) *vm.Object {
	m.Spend(20)
	seconds, _ := splitSeconds(nanoseconds)
	if !seconds.IsInt64() || seconds.Int64() < firstSecond || seconds.Int64() > lastSecond {
		m.Refuse("a time outside the years 1 to 9999")
	}
	return vm.NewObject(class, &moment{nanoseconds: nanoseconds, zone: z})
}

func nanosecondsOf(at time.Time) *big.Rat {
	total := scale(big.NewRat(at.Unix(), 1), 1e9)
	return total.Add(total, big.NewRat(int64(at.Nanosecond()), 1))
}

func scale(n *big.Rat, factor int64) *big.Rat { return new(big.Rat).Mul(n, big.NewRat(factor, 1)) }

func floor(n *big.Rat) *big.Int { return new(big.Int).Div(n.Num(), n.Denom()) }

func splitSeconds(nanoseconds *big.Rat) (seconds, rest *big.Int) {
	return new(big.Int).DivMod(floor(nanoseconds), big.NewInt(1e9), new(big.Int))
}

// instant returns the time in UTC, less any fraction of a nanosecond.
func (t *moment) instant() time.Time {
	seconds, rest := splitSeconds(t.nanoseconds)
	return time.Unix(seconds.Int64(), rest.Int64()).UTC()
}

// inZone returns the time in its zone.
func (t *moment) inZone(c vm.Call) time.Time {
	if t.isLocal && t.zone != localZone(c.Machine) {
		// Ruby would use the zone of the moment when the time was first read.
		c.Refuse("a local time from before TZ was changed")
	}
	return t.instant().In(t.location)
}

// toExact converts a number without losing any of its bits.
func toExact(c vm.Call, v vm.Value) *big.Rat {
	switch v := v.(type) {
	case int:
		return big.NewRat(int64(v), 1)
	case float64:
		if exact := new(big.Rat).SetFloat64(v); exact != nil {
			return exact
		}
	case nil, *vm.String:
		c.Raise("TypeError", "can't convert %s into an exact number", c.TypeName(v))
	}
	c.Refuse("such a number of seconds")
	return nil
}

func toSeconds(nanoseconds *big.Rat) float64 {
	// Ruby rounds twice here, and so must we.
	rounded, _ := nanoseconds.Float64()
	return rounded / 1e9
}

func timeDefinitions() []vm.Definition {
	return []vm.Definition{
		{
			Name: "Time", Includes: []string{"Comparable"},
			Allocate:     func(class *vm.Class) vm.Value { return vm.NewObject(class, nil) },
			ClassMethods: timeConstructors(),
			Methods:      vm.Methods{"initialize": vm.Func(0, 8, initializeTime)},
		},
		{Name: "Time", Methods: calendarFields(func(c vm.Call, t *moment) time.Time { return t.inZone(c) })},
		{Name: "Time", Methods: timeFields()},
		{Name: "Time", Methods: timeArithmetic()},
		{Name: "Time", Methods: timeTexts(), ClassMethods: timeParsers()},
	}
}

// calendarFields returns the methods, such as year and month, that both Time and Date have.
func calendarFields[T any](inZone func(vm.Call, T) time.Time) vm.Methods {
	field := func(get func(time.Time) vm.Value) vm.Builtin {
		return vm.Method(0, 0, func(c vm.Call, self T) vm.Value { return get(inZone(c, self)) })
	}
	methods := vm.Methods{
		"year":      field(func(at time.Time) vm.Value { return at.Year() }),
		"month mon": field(func(at time.Time) vm.Value { return int(at.Month()) }),
		"day mday":  field(func(at time.Time) vm.Value { return at.Day() }),
		"wday":      field(func(at time.Time) vm.Value { return int(at.Weekday()) }),
		"yday":      field(func(at time.Time) vm.Value { return at.YearDay() }),
	}
	for day := range time.Saturday + 1 {
		methods[strings.ToLower(day.String())+"?"] = field(func(at time.Time) vm.Value { return at.Weekday() == day })
	}
	return methods
}

func timeFields() vm.Methods {
	field := func(get func(time.Time) int) vm.Builtin {
		return vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return get(t.inZone(c)) })
	}
	return vm.Methods{
		"hour": field(time.Time.Hour), "min": field(time.Time.Minute), "sec": field(time.Time.Second),
		"nsec tv_nsec":                 field(time.Time.Nanosecond),
		"usec tv_usec":                 field(func(at time.Time) int { return at.Nanosecond() / 1000 }),
		"utc_offset gmt_offset gmtoff": field(offsetOf),
		"to_i tv_sec":                  vm.Method(0, 0, func(_ vm.Call, t *moment) vm.Value { return int(t.instant().Unix()) }),
		"to_f":                         vm.Method(0, 0, func(_ vm.Call, t *moment) vm.Value { return toSeconds(t.nanoseconds) }),
		"utc? gmt?":                    vm.Method(0, 0, func(_ vm.Call, t *moment) vm.Value { return t.isUTC() }),
		"dst? isdst":                   vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return t.inZone(c).IsDST() }),
		"to_time":                      vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Self }),
		"zone": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value {
			if name, _ := t.inZone(c).Zone(); name != "" {
				return ascii(name)
			}
			return nil
		}),
		"to_a": vm.Func(0, 0, func(c vm.Call) vm.Value {
			var fields []vm.Value
			for name := range strings.FieldsSeq("sec min hour day month year wday yday isdst zone") {
				fields = append(fields, c.Send(c.Self, name))
			}
			return vm.NewArray(fields...)
		}),
	}
}

func offsetOf(at time.Time) int {
	_, offset := at.Zone()
	return offset
}

func timeArithmetic() vm.Methods {
	return vm.Methods{
		"+": vm.Method(1, 1, func(c vm.Call, t *moment) vm.Value {
			if _, isTime := vm.As[*moment](c.Args[0]); isTime {
				c.Raise("TypeError", "time + time?")
			}
			seconds := toExact(c, c.Args[0])
			return t.moved(c, scale(seconds, 1e9))
		}),
		"-": vm.Method(1, 1, func(c vm.Call, t *moment) vm.Value {
			if other, isTime := vm.As[*moment](c.Args[0]); isTime {
				return toSeconds(new(big.Rat).Sub(t.nanoseconds, other.nanoseconds))
			}
			seconds := toExact(c, c.Args[0])
			return t.moved(c, scale(seconds, -1e9))
		}),
		"<=>": vm.Method(1, 1, compareTimes),
		"eql?": vm.Method(1, 1, func(c vm.Call, t *moment) vm.Value {
			other, isTime := vm.As[*moment](c.Args[0])
			return isTime && t.nanoseconds.Cmp(other.nanoseconds) == 0
		}),
		"hash":             vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return c.HashCode(vm.NewString(t.nanoseconds.String())) }),
		"round floor ceil": vm.Method(0, 1, roundTime),
		"utc gmtime":       vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return t.changeZone(c, utcZone()) }),
		"localtime":        vm.Method(0, 1, func(c vm.Call, t *moment) vm.Value { return t.changeZone(c, toZone(c, c.Arg(0))) }),
		"getutc getgm": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value {
			return newTime(c.Machine, c.ClassOf(c.Self), t.nanoseconds, utcZone())
		}),
		"getlocal": vm.Method(0, 1, func(c vm.Call, t *moment) vm.Value {
			return newTime(c.Machine, c.ClassOf(c.Self), t.nanoseconds, toZone(c, c.Arg(0)))
		}),
	}
}

// moved returns a new time that is later by the given nanoseconds. As in Ruby, it is a plain Time even if t is of a subclass.
func (t *moment) moved(c vm.Call, nanoseconds *big.Rat) vm.Value {
	z := t.zone
	if z.isLocal {
		z = localZone(c.Machine)
	}
	return newTime(c.Machine, c.Class("Time"), new(big.Rat).Add(t.nanoseconds, nanoseconds), z)
}

func (t *moment) changeZone(c vm.Call, z zone) vm.Value {
	if t.isLocal && z.isLocal && z != t.zone {
		c.Refuse("a local time from before TZ was changed")
	}
	if z != t.zone {
		c.Modify(c.Self)
		t.zone = z
	}
	return c.Self
}

func compareTimes(c vm.Call, t *moment) vm.Value {
	if other, isTime := vm.As[*moment](c.Args[0]); isTime {
		return t.nanoseconds.Cmp(other.nanoseconds)
	}
	var order vm.Value
	c.Visit("<=>", c.Self, nil, func() {
		if reversed := c.Send(c.Args[0], "<=>", c.Self); reversed != nil {
			order = -c.Order(reversed, c.Self, c.Args[0])
		}
	})
	return order
}

// fractionDigits converts the argument that says how many digits of a second are wanted.
func fractionDigits(c vm.Call) int {
	if len(c.Args) == 0 {
		return 0
	}
	digits, ok := c.Args[0].(int)
	if !ok || digits < 0 || digits > 9 {
		c.Refuse("%s with such a number of digits", c.Name)
	}
	return digits
}

func roundTime(c vm.Call, t *moment) vm.Value {
	unit := int64(1e9)
	for range fractionDigits(c) {
		unit /= 10
	}
	units := new(big.Rat).Quo(t.nanoseconds, big.NewRat(unit, 1))
	switch {
	case c.Name == "round":
		units.Add(units, big.NewRat(1, 2))
	case c.Name == "ceil" && !units.IsInt():
		units.Add(units, big.NewRat(1, 1))
	}
	whole := new(big.Rat).SetInt(floor(units))
	rounded := scale(whole, unit)
	return t.moved(c, rounded.Sub(rounded, t.nanoseconds))
}

func strftime(c vm.Call, at time.Time, format string) string {
	if unpaddedOffset().MatchString(format) {
		c.Refuse("an offset without padding in the format of a time")
	}
	text, err := rubytext.Strftime(at, format)
	if err != nil {
		c.Refuse("this format of a time: %v", err)
	}
	c.SpendBytes(len(text) + len(format))
	return text
}

// format writes the time by strftime. It appends the format inUTC for a time in UTC, and the format elsewhere for any other.
func (t *moment) format(c vm.Call, format, inUTC, elsewhere string) string {
	if t.isUTC() {
		return strftime(c, t.inZone(c), format+inUTC)
	}
	return strftime(c, t.inZone(c), format+elsewhere)
}

func timeTexts() vm.Methods {
	return vm.Methods{
		"to_s":          vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return ascii(t.format(c, "%F %T ", "UTC", "%z")) }),
		"ctime asctime": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value { return ascii(strftime(c, t.inZone(c), "%c")) }),
		"inspect": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value {
			if !t.nanoseconds.IsInt() || offsetOf(t.inZone(c))%60 != 0 {
				c.Refuse("inspecting a time with a fraction of a nanosecond, or with seconds in its offset")
			}
			format := "%F %T" + t.instant().Format(".999999999")
			return ascii(t.format(c, format, " UTC", " %z"))
		}),
		"strftime": vm.Method(1, 1, func(c vm.Call, t *moment) vm.Value {
			format := c.ToString(c.Args[0])
			if !t.nanoseconds.IsInt() && longFraction().MatchString(format.Text()) {
				c.Refuse("this format of a time")
			}
			return vm.NewEncoded(strftime(c, t.inZone(c), format.Text()), format.Encoding)
		}),
		"iso8601 xmlschema": vm.Method(0, 1, func(c vm.Call, t *moment) vm.Value {
			format := "%FT%T" + fraction(c, t.instant())
			return vm.NewString(t.format(c, format, "Z", "%:z"))
		}),
		"rfc2822 rfc822": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value {
			return vm.NewString(t.format(c, "%a, %d %b %Y %T ", "-0000", "%z"))
		}),
		"httpdate": vm.Method(0, 0, func(c vm.Call, t *moment) vm.Value {
			return vm.NewString(strftime(c, t.instant(), "%a, %d %b %Y %T GMT"))
		}),
	}
}

// fraction returns the point and as many digits of the second as the argument asks for.
func fraction(c vm.Call, at time.Time) string {
	digits := fractionDigits(c)
	if digits == 0 {
		return ""
	}
	return at.Format("." + strings.Repeat("0", digits))
}
