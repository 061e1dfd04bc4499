package clock

import (
	"os"
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// zoneFolder is where the C library, and so Ruby, looks for the zone that TZ names.
const zoneFolder = "/usr/share/zoneinfo/"

var (
	zoneName   = lazyPattern(`^[A-Z][\w+-]*(/[\w+-]+)*$`)
	offsetForm = lazyPattern(`^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$`)
)

// zone says how a time is shown.
type zone struct {
	location *time.Location
	isLocal  bool
}

func utcZone() zone { return zone{location: time.UTC} }

func fixedZone(offset int) zone { return zone{location: time.FixedZone("", offset)} }

func (z zone) isUTC() bool { return z == utcZone() }

// loadedZones holds the zones that a machine's TZ has named.
type loadedZones struct{ byName map[string]*time.Location }

// localZone returns the zone that the machine's own environment asks for.
func localZone(m *vm.Machine) zone {
	env := m.Constant(m.Class("Object"), "ENV")
	setting := m.Send(env, "[]", vm.NewString("TZ"))
	if setting != nil {
		return zone{location: loadZone(m, m.Text(setting)), isLocal: true}
	}
	if _, wasSet := os.LookupEnv("TZ"); wasSet {
		m.Refuse("the local time after TZ was removed")
	}
	return zone{location: time.Local, isLocal: true}
}

func loadZone(m *vm.Machine, name string) *time.Location {
	if name == "" || name == "UTC" {
		return time.UTC
	}
	loaded := vm.State[loadedZones](m)
	if location := loaded.byName[name]; location != nil {
		return location
	}
	if !zoneName().MatchString(name) {
		m.Refuse("the time zone %s", name)
	}
	// A file that cannot be read is treated like one that holds no valid zone.
	data, _ := os.ReadFile(zoneFolder + name)
	location, err := time.LoadLocationFromTZData(name, data)
	if err != nil {
		m.Refuse("the time zone %s", name)
	}
	m.SpendBytes(len(data))
	if loaded.byName == nil {
		loaded.byName = map[string]*time.Location{}
	}
	loaded.byName[name] = location
	return location
}

// toZone converts an argument such as "+01:00", "UTC" or 3600. Nil stands for the local zone.
func toZone(c vm.Call, v vm.Value) zone {
	switch v := v.(type) {
	case nil:
		return localZone(c.Machine)
	case int:
		if v <= -secondsPerDay || v >= secondsPerDay {
			c.Raise("ArgumentError", "utc_offset out of range")
		}
		return fixedZone(v)
	case *vm.String:
		text := v.Text()
		if text == "UTC" || text == "Z" || text == "-00:00" {
			return utcZone()
		}
		if offset, ok := parseOffset(text); ok && (offset != 0 || text[0] == '+') {
			return fixedZone(offset)
		}
	}
	c.Refuse("such a time zone")
	return zone{}
}

// parseOffset reads "+01:00", "+0100" or "+01".
func parseOffset(text string) (seconds int, ok bool) {
	parts := offsetForm().FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	seconds = number(parts[2])*3600 + number(parts[3])*60
	if parts[1] == "-" {
		return -seconds, true
	}
	return seconds, true
}

// number reads digits that a pattern has matched. An empty string gives 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// fromWallClock returns the instant at which the zone's clocks show the given date and time, which is passed as UTC.
// As in Ruby, a time that occurs twice when the clocks go back means the first, and a time that is skipped keeps the
// offset from before the change.
func (z zone) fromWallClock(reading time.Time) time.Time {
	_, before := reading.Add(-24 * time.Hour).In(z.location).Zone()
	_, after := reading.Add(24 * time.Hour).In(z.location).Zone()
	for _, offset := range []int{before, after} {
		candidate := reading.Add(-time.Duration(offset) * time.Second)
		if _, actual := candidate.In(z.location).Zone(); actual == offset {
			return candidate
		}
	}
	return reading.Add(-time.Duration(before) * time.Second)
}
