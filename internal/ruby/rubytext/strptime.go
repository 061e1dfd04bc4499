package rubytext

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// ParsedTime is the result of Strptime.
type ParsedTime struct {
	// Time is in UTC. Text without a zone is read as if it were in UTC.
	Time    time.Time
	HasZone bool
}

type timeScanner struct {
	rest string
	// fields holds the numbers that have been read, by the letter of their directive.
	fields map[byte]int64
}

// Strptime reads all of text in a strftime format, which must give a year or seconds since 1970.
func Strptime(text, format string) (ParsedTime, bool) {
	s := timeScanner{rest: text, fields: map[byte]int64{'m': 1, 'd': 1}}
	if !s.scan(format) || s.rest != "" {
		return ParsedTime{}, false
	}
	fields := s.fields
	if seconds, ok := fields['s']; ok {
		return ParsedTime{Time: time.Unix(seconds, fields['N']).UTC(), HasZone: true}, true
	}
	year, hasYear := fields['Y']
	if short, ok := fields['y']; ok {
		// As in Ruby and POSIX, 69 to 99 mean 1969 to 1999, and 00 to 68 mean 2000 to 2068.
		year = 1969 + (short+31)%100
		hasYear = true
		if century, ok := fields['C']; ok {
			year = century*100 + short
		}
	}
	if afternoon, ok := fields['p']; ok {
		fields['H'] = fields['H']%12 + 12*afternoon
	}
	if day, ok := fields['j']; ok && fields['m'] == 1 && fields['d'] == 1 {
		fields['d'] = day
	}
	offset, hasZone := fields['z']
	month := time.Month(fields['m'])
	second := int(fields['S'] - offset)
	t := time.Date(int(year), month, int(fields['d']), int(fields['H']), int(fields['M']), second, int(fields['N']), time.UTC)
	return ParsedTime{Time: t, HasZone: hasZone}, hasYear
}

func (s *timeScanner) scan(format string) bool {
	for format != "" {
		c := format[0]
		format = format[1:]
		switch {
		case strings.IndexByte(Space, c) >= 0:
			s.rest = strings.TrimLeft(s.rest, Space)
		case c == '%' && format != "":
			var d timeDirective
			d, format = readTimeDirective(format)
			if !s.directive(d.letter, startsWithNumber(format)) {
				return false
			}
		case s.rest == "" || s.rest[0] != c:
			return false
		default:
			s.rest = s.rest[1:]
		}
	}
	return true
}

// startsWithNumber reports whether a format starts with a digit, or with a directive that reads one.
func startsWithNumber(format string) bool {
	if format == "" {
		return false
	}
	isNumeric := len(format) > 1 && format[0] == '%' && oneOf(format[1], "CDdeFHIjkLlMmNRSsTYy")
	return isDigit(format[0]) || isNumeric
}

// directive reads one field. If another number follows at once, a field takes only its usual width.
func (s *timeScanner) directive(letter byte, numberFollows bool) (ok bool) {
	if format := composite(letter); format != "" {
		return s.scan(format)
	}
	width := func(usual int) int {
		if numberFollows {
			return usual
		}
		return len(s.rest)
	}
	switch letter {
	case 'Y':
		return s.number('Y', width(4), 0, math.MaxInt32)
	case 's':
		return s.number('s', len(s.rest), 0, math.MaxInt64)
	case 'y', 'C', 'U', 'W', 'V', 'g':
		return s.number(letter, 2, 0, 99)
	case 'u', 'w':
		return s.number(letter, 1, 0, 7)
	case 'm':
		return s.number('m', 2, 1, 12)
	case 'd', 'e':
		return s.number('d', 2, 1, 31)
	case 'j':
		return s.number('j', 3, 1, 366)
	case 'H', 'k':
		return s.number('H', 2, 0, 24)
	case 'I', 'l':
		return s.number('H', 2, 1, 12)
	case 'M':
		return s.number('M', 2, 0, 59)
	case 'S':
		return s.number('S', 2, 0, 60)
	case 'L', 'N':
		usual := map[byte]int{'L': 3, 'N': 9}[letter]
		digits := s.digits(width(usual))
		s.fields['N'], _ = strconv.ParseInt((digits + "000000000")[:9], 10, 64)
		return digits != ""
	case 'B', 'b', 'h':
		return s.name('m', 1, 12, func(i int) string { return time.Month(i).String() })
	case 'A', 'a':
		return s.name('w', 0, 6, func(i int) string { return time.Weekday(i).String() })
	case 'p', 'P':
		return s.name('p', 0, 1, func(i int) string { return [...]string{"AM", "PM"}[i] })
	case 'z', 'Z':
		return s.zone()
	case 'n', 't':
		return s.scan(" ")
	case '%':
		return s.scan("%")
	}
	return false
}

func (s *timeScanner) digits(width int) string {
	count := 0
	for count < min(width, len(s.rest)) && isDigit(s.rest[count]) {
		count++
	}
	digits := s.rest[:count]
	s.rest = s.rest[count:]
	return digits
}

// number reads a field of at most width digits, and reports whether it lies between low and high.
func (s *timeScanner) number(field byte, width int, low, high int64) bool {
	if rest, padded := strings.CutPrefix(s.rest, " "); padded && (field == 'd' || field == 'H') {
		s.rest = rest
		width = 1
	}
	n, err := strconv.ParseInt(s.digits(width), 10, 64)
	s.fields[field] = n
	return err == nil && low <= n && n <= high
}

// name reads a field that is written as a name, in full or as its first three letters.
func (s *timeScanner) name(field byte, first, last int, nameOf func(int) string) bool {
	for i := first; i <= last; i++ {
		full := nameOf(i)
		for _, name := range []string{full, full[:min(3, len(full))]} {
			if len(s.rest) >= len(name) && strings.EqualFold(s.rest[:len(name)], name) {
				s.rest = s.rest[len(name):]
				s.fields[field] = int64(i)
				return true
			}
		}
	}
	return false
}

func (s *timeScanner) zone() bool {
	for length := min(len(s.rest), len("UTC+00:00:00")); length > 0; length-- {
		if offset, ok := ZoneOffset(s.rest[:length]); ok {
			s.rest = s.rest[length:]
			s.fields['z'] = int64(offset)
			return true
		}
	}
	return false
}

// zoneMinutes has the offsets of the common abbreviations.
const zoneMinutes = " z=0 ut=0 utc=0 gmt=0 wet=0 west=60 bst=60 cet=60 met=60 mez=60 wat=60 cest=120 mest=120 mesz=120 eet=120 sast=120 cat=120" +
	" eest=180 msk=180 eat=180 msd=240 pkt=300 ist=330 npt=345 ict=420 wib=420 sgt=480 hkt=480 awst=480 jst=540 kst=540 acst=570 aest=600" +
	" acdt=630 aedt=660 nzst=720 nzdt=780 brst=-120 ndt=-150 adt=-180 art=-180 brt=-180 nst=-210 ast=-240 edt=-240 est=-300 cdt=-300" +
	" cst=-360 mdt=-360 mst=-420 pdt=-420 pst=-480 akdt=-480 akst=-540 hst=-600 "

// ZoneOffset returns the seconds east of UTC for an abbreviation, or for an offset such as +02:00, -0530 or UTC+1.
func ZoneOffset(zone string) (seconds int, ok bool) {
	zone = strings.ToLower(zone)
	at := strings.IndexAny(zone, "+-")
	if at < 0 {
		_, entry, found := strings.Cut(zoneMinutes, " "+zone+"=")
		entry, _, _ = strings.Cut(entry, " ")
		minutes, _ := strconv.Atoi(entry)
		return minutes * 60, found
	}
	digits := zone[at+1:]
	if hours, _, _ := strings.Cut(digits, ":"); len(hours)%2 == 1 {
		digits = "0" + digits
	}
	digits = strings.ReplaceAll(digits, ":", "")
	// The digits are filled up to the form HHMMSS.
	n, err := strconv.ParseUint((digits + "000000")[:6], 10, 32)
	base := zone[:at]
	isValidBase := base == "" || base == "utc" || base == "gmt"
	isValidOffset := err == nil && digits != "" && len(digits) <= 6 && isDigit(zone[len(zone)-1])
	if !isValidBase || !isValidOffset {
		return 0, false
	}
	seconds = int(n/10000*3600 + n/100%100*60 + n%100)
	if zone[at] == '-' {
		seconds = -seconds
	}
	return seconds, true
}
