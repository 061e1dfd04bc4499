package ruby

import (
	"math"
	"time"

	"github.com/bunraku-project/bunraku/internal/rubytext"
)

// instant is a Time, which utc and localtime change in place.
type instant struct{ time.Time }

func (t *instant) text(withFraction bool) string {
	layout, zone := time.DateTime, " -0700"
	if withFraction {
		layout += ".999999999"
	}
	if t.Location() == time.UTC {
		zone = " UTC"
	}
	return t.Format(layout + zone)
}

func (c *call) timeClassMethod() object {
	switch c.name {
	case "now":
		return &instant{time.Now().Round(0)}
	case "at":
		return &instant{c.later(time.Unix(0, 0), c.arg(0))}
	case "new", "local", "mktime", "utc", "gm":
		if c.name == "new" && !c.has(0) {
			return c.as(c.self, "now")
		}
		zone, fields := time.Local, [...]int{0, 1, 1, 0, 0, 0}
		if c.name == "utc" || c.name == "gm" {
			zone = time.UTC
		}
		for i, most := range [...]int{9999, 12, 31, 23, 59, 59} {
			n, ok := c.optional(i).(int)
			if (c.has(i) || i == 0) && (!ok || n < fields[i] || n > most) {
				c.refuse("%s with these arguments", c.title())
			} else if ok {
				fields[i] = n
			}
		}
		return &instant{time.Date(fields[0], time.Month(fields[1]), fields[2], fields[3], fields[4], fields[5], 0, zone)}
	}
	return missing
}

func (in *interp) later(t time.Time, seconds object) time.Time {
	whole, fraction := math.Modf(in.toFloat(seconds))
	if math.IsNaN(whole) || math.Abs(whole) > 1e12 {
		in.refuse("a time this far away")
	}
	return time.Unix(t.Unix()+int64(whole), int64(t.Nanosecond())+int64(math.Floor(fraction*1e9))).In(t.Location())
}

func (c *call) timeMethod(t *instant) object {
	switch c.name {
	case "strftime":
		text, err := rubytext.Strftime(t.Time, c.text(0))
		c.check(err)
		return c.str(text)
	case "iso8601", "xmlschema":
		if t.Location() == time.UTC {
			return c.str(t.Format(time.RFC3339))
		}
		return c.str(t.Format("2006-01-02T15:04:05-07:00"))
	case "asctime", "ctime":
		return c.str(t.Format(time.ANSIC))
	case "utc", "gmtime":
		t.Time = t.UTC()
		return t
	case "localtime":
		t.Time = t.Local()
		return t
	case "getutc", "getgm":
		return &instant{t.UTC()}
	case "getlocal":
		return &instant{t.Local()}
	case "dup", "clone":
		return &instant{t.Time}
	case "utc?":
		return t.Location() == time.UTC
	case "zone":
		return c.str(t.Format("MST"))
	case "utc_offset", "gmt_offset":
		_, offset := t.Zone()
		return offset
	case "to_i", "tv_sec":
		return int(t.Unix())
	case "to_f":
		return float64(t.Unix()) + float64(t.Nanosecond())/1e9
	case "year":
		return t.Year()
	case "month", "mon":
		return int(t.Month())
	case "day", "mday":
		return t.Day()
	case "hour":
		return t.Hour()
	case "min":
		return t.Minute()
	case "sec":
		return t.Second()
	case "usec":
		return t.Nanosecond() / 1000
	case "wday":
		return int(t.Weekday())
	case "yday":
		return t.YearDay()
	case "+":
		return &instant{c.later(t.Time, c.arg(0))}
	case "-":
		if other, ok := c.arg(0).(*instant); ok {
			return float64(t.Unix()-other.Unix()) + float64(t.Nanosecond()-other.Nanosecond())/1e9
		}
		return &instant{c.later(t.Time, -c.toFloat(c.arg(0)))}
	}
	return missing
}
