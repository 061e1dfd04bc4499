package clock

import (
	"math/big"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

var plainDigits = lazyPattern(`^\d{1,9}$`)

func timeConstructors() vm.Methods {
	return vm.Methods{
		"now": vm.Method(0, 1, func(c vm.Call, class *vm.Class) vm.Value {
			z := toZone(c, c.Options("in")["in"])
			c.CheckArity(len(c.Args), 0, 0)
			return newTime(c.Machine, class, nanosecondsOf(time.Now()), z)
		}),
		"at":           vm.Method(1, 4, timeAt),
		"utc gm":       vm.Method(1, vm.Many, func(c vm.Call, class *vm.Class) vm.Value { return timeIn(c, class, utcZone()) }),
		"local mktime": vm.Method(1, vm.Many, func(c vm.Call, class *vm.Class) vm.Value { return timeIn(c, class, localZone(c.Machine)) }),
	}
}

func initializeTime(c vm.Call) vm.Value {
	given := c.Options("in")["in"]
	c.CheckArity(len(c.Args), 0, 7)
	if len(c.Args) == 7 && given != nil {
		c.Raise("ArgumentError", "timezone argument given as positional and keyword arguments")
	}
	if given == nil {
		given = c.Arg(6)
	}
	z := toZone(c, given)
	nanoseconds := nanosecondsOf(time.Now())
	if len(c.Args) > 0 {
		if z.isUTC() {
			// Ruby 3.1 gives such a time no day of the week.
			c.Refuse("Time.new with the zone UTC")
		}
		nanoseconds = fromFields(c, z)
	}
	self := c.Self.(*vm.Object)
	if self.Native != nil {
		c.Raise("TypeError", "already initialized Time")
	}
	self.Native = newTime(c.Machine, c.ClassOf(self), nanoseconds, z).Native
	return nil
}

func timeAt(c vm.Call, class *vm.Class) vm.Value {
	given := c.Options("in")["in"]
	c.CheckArity(len(c.Args), 1, 3)
	if other, isTime := vm.As[*moment](c.Args[0]); isTime && len(c.Args) == 1 {
		if given == nil {
			return newTime(c.Machine, class, other.nanoseconds, other.zone)
		}
		return newTime(c.Machine, class, other.nanoseconds, toZone(c, given))
	}
	nanoseconds := scale(toExact(c, c.Args[0]), 1e9)
	if len(c.Args) > 1 {
		subseconds := scale(toExact(c, c.Args[1]), subsecondUnit(c))
		nanoseconds.Add(nanoseconds, subseconds)
	}
	return newTime(c.Machine, class, nanoseconds, toZone(c, given))
}

// subsecondUnit returns the nanoseconds in the unit of the second argument of Time.at.
func subsecondUnit(c vm.Call) int64 {
	if len(c.Args) < 3 {
		return 1e3
	}
	switch c.Args[2] {
	case vm.Symbol("millisecond"):
		return 1e6
	case vm.Symbol("usec"), vm.Symbol("microsecond"):
		return 1e3
	case vm.Symbol("nsec"), vm.Symbol("nanosecond"):
		return 1
	}
	c.Raise("ArgumentError", "unexpected unit: %s", c.ToS(c.Args[2]))
	return 0
}

// timeIn is Time.utc and Time.local, whose seventh argument is microseconds.
func timeIn(c vm.Call, class *vm.Class, z zone) vm.Value {
	_, secondIsFloat := c.Arg(5).(float64)
	if len(c.Args) > 7 || secondIsFloat && c.Arg(6) != nil {
		c.Refuse("Time.%s with these arguments", c.Name)
	}
	nanoseconds := fromFields(c, z)
	microseconds := field(c, 6, 0, 999_999)
	nanoseconds.Add(nanoseconds, big.NewRat(int64(microseconds)*1000, 1))
	return newTime(c.Machine, class, nanoseconds, z)
}

// fromFields reads the arguments from the year to the second.
func fromFields(c vm.Call, z zone) *big.Rat {
	year := wholeNumber(c, c.Args[0])
	if year < 1 || year > 9999 {
		c.Refuse("a time outside the years 1 to 9999")
	}
	month := monthNumber(c.Arg(1))
	if month == 0 {
		month = field(c, 1, 1, 12)
	}
	day := field(c, 2, 1, 31)
	hour := field(c, 3, 0, 24)
	minute := field(c, 4, 0, 59)
	seconds := new(big.Rat)
	if inexact, isFloat := c.Arg(5).(float64); isFloat && inexact >= 0 && inexact < 60 {
		seconds.SetFloat64(inexact)
	} else {
		seconds.SetInt64(int64(field(c, 5, 0, 60)))
	}
	if hour == 24 && (minute > 0 || seconds.Sign() > 0) {
		c.Refuse("a time after 24:00")
	}
	reading := time.Date(year, time.Month(month), day, hour, minute, 0, 0, time.UTC)
	overflows := reading.Day() != day || seconds.Cmp(big.NewRat(60, 1)) == 0
	if overflows && !z.isLocal && c.Name == "initialize" {
		// Ruby keeps some such fields as they were given.
		c.Refuse("Time.new with a zone and a field that overflows")
	}
	nanoseconds := nanosecondsOf(z.fromWallClock(reading))
	return nanoseconds.Add(nanoseconds, scale(seconds, 1e9))
}

// monthNumber returns the number of a month such as "jan", or else 0.
func monthNumber(v vm.Value) int {
	name, ok := v.(*vm.String)
	for month := time.January; ok && month <= time.December; month++ {
		if strings.EqualFold(name.Text(), month.String()[:3]) {
			return int(month)
		}
	}
	return 0
}

// field converts argument i, which must be between least and most. If the argument is left out, it returns least.
func field(c vm.Call, i, least, most int) int {
	if c.Arg(i) == nil {
		return least
	}
	n := wholeNumber(c, c.Args[i])
	if n < least || n > most {
		c.Raise("ArgumentError", "argument out of range")
	}
	return n
}

func wholeNumber(c vm.Call, v vm.Value) int {
	if text, ok := v.(*vm.String); ok && plainDigits().MatchString(text.Text()) {
		return number(text.Text())
	}
	n, ok := v.(int)
	if !ok || n != int(int32(n)) {
		c.Refuse("such a field of a time")
	}
	return n
}
