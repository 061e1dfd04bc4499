// Package schedule decides whether a resource is due, by the schedule that it names.
package schedule

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const day = 24 * time.Hour

// Schedule limits when a resource is applied.
type Schedule struct {
	ranges []timeRange
	// weekdays has a bit for each day that is allowed, from Sunday.
	weekdays uint8
	period   string
	// calendar is set for periodmatch => number, under which a period is a unit of the calendar and not a length of time.
	calendar bool
	repeat   int
}

// timeRange holds two times of day. It passes midnight unless start is earlier than end.
type timeRange struct{ start, end time.Duration }

// Builtin returns one of the schedules that need no declaration.
func Builtin(name string) (*Schedule, bool) {
	switch name {
	case "puppet":
		return &Schedule{period: "hourly", repeat: 2}, true
	case "hourly", "daily", "weekly", "monthly", "never":
		return &Schedule{period: name, repeat: 1}, true
	}
	return nil, false
}

// Parse reads the attributes of a schedule resource.
func Parse(parameters *value.Hash) (*Schedule, error) {
	a := attributes.Read(parameters)
	s := &Schedule{
		period:   a.Choice("period", "", "hourly", "daily", "weekly", "monthly", "never"),
		calendar: a.Choice("periodmatch", "distance", "number") == "number",
		repeat:   a.Int("repeat", 1, 1),
	}
	if s.calendar && s.repeat != 1 {
		return nil, errors.New("repeat needs periodmatch => distance")
	}
	for _, text := range a.Texts("range") {
		from, to, _ := strings.Cut(text, "-")
		start, startOK := parseClock(from)
		end, endOK := parseClock(to)
		if !startOK || !endOK {
			a.Refuse("range", "two times of day, as '2:30 - 4'")
		}
		s.ranges = append(s.ranges, timeRange{start: start, end: end})
	}
	for _, text := range a.Texts("weekday") {
		weekday, ok := parseWeekday(strings.ToLower(text))
		if !ok {
			a.Refuse("weekday", "the name of a day, or a number from 0 to 6")
		}
		s.weekdays |= 1 << weekday
	}
	return s, a.Err()
}

// parseClock reads HH, HH:MM or HH:MM:SS as the time since midnight.
func parseClock(text string) (clock time.Duration, ok bool) {
	units := []time.Duration{time.Hour, time.Minute, time.Second}
	limits := []int{23, 59, 60}
	for i, part := range strings.Split(strings.TrimSpace(text), ":") {
		n, err := strconv.Atoi(part)
		if i >= len(units) || err != nil || n < 0 || n > limits[i] {
			return 0, false
		}
		clock += time.Duration(n) * units[i]
	}
	return clock, true
}

// parseWeekday reads a day's number, or at least the first three letters of its name in lower case.
func parseWeekday(text string) (time.Weekday, bool) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		isNumber := text == strconv.Itoa(int(weekday))
		isName := len(text) >= 3 && strings.HasPrefix(strings.ToLower(weekday.String()), text)
		if isNumber || isName {
			return weekday, true
		}
	}
	return 0, false
}

// Due reports whether a resource that was last checked at previous, which is zero for never, is to be applied now.
func (s *Schedule) Due(previous, now time.Time) bool {
	return s.inWindow(now) && s.periodPassed(previous.In(now.Location()), now)
}

func (s *Schedule) allows(weekday time.Weekday) bool {
	return s.weekdays == 0 || s.weekdays&(1<<weekday) != 0
}

// inWindow reports whether the ranges and weekdays allow a time. A range that
// passes midnight belongs to the day on which it starts.
func (s *Schedule) inWindow(now time.Time) bool {
	today := s.allows(now.Weekday())
	if len(s.ranges) == 0 {
		return today
	}
	hour, minute, second := now.Clock()
	clock := time.Duration((hour*60+minute)*60+second) * time.Second
	return slices.ContainsFunc(s.ranges, func(r timeRange) bool {
		switch {
		case r.start < r.end:
			return today && r.start <= clock && clock <= r.end
		case clock >= r.start:
			return today
		}
		yesterday := (now.Weekday() + 6) % 7
		return clock <= r.end && s.allows(yesterday)
	})
}

// periodPassed reports whether previous lies before the current unit of the calendar, or else at least one interval ago.
func (s *Schedule) periodPassed(previous, now time.Time) bool {
	year, month, date := now.Date()
	var length time.Duration
	hour := 0
	switch s.period {
	case "":
		return true
	case "never":
		return false
	case "hourly":
		length = time.Hour
		hour = now.Hour()
	case "daily":
		length = day
	case "weekly":
		length = 7 * day
		date -= int(now.Weekday())
	case "monthly":
		length = 30 * day
		date = 1
	}
	if s.calendar {
		return previous.Before(time.Date(year, month, date, hour, 0, 0, 0, now.Location()))
	}
	return now.Sub(previous) >= length/time.Duration(s.repeat)
}
