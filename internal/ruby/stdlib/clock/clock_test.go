package clock_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func TestRecorded(t *testing.T) { rubytest.CheckRecorded(t, library()) }

func TestTimesAgreeWithRuby(t *testing.T) {
	const lines = `
ENV["TZ"] = PLACE; t = TIME; [t.to_s, t.to_a, t.to_f, t.utc?, t.utc_offset, t.iso8601(3), t.rfc2822, t.nsec]
ENV["TZ"] = PLACE; t = TIME; [(t + SECONDS).to_f, (t - SECONDS).to_s, t - TIME, t <=> TIME, t.round(1), t.ceil, t.floor(2)]
ENV["TZ"] = PLACE; TIME.strftime("%" + "MARK" + "DIRECTIVE")
ENV["TZ"] = PLACE; d = DATE; [d, d >> COUNT, d - COUNT, d.prev_year, d.cweek, d.yday, d.to_time, d.to_date, d <=> DATE]
ENV["TZ"] = PLACE; DATE.strftime("%" + "MARK" + "DIRECTIVE")`
	choices := map[string][]string{
		"PLACE": {`"UTC"`, `"Europe/Berlin"`, `"America/New_York"`},
		"TIME": {
			"Time.at(SECONDS)", "Time.at(SECONDS, in: OFFSET)", "Time.utc(DAY, CLOCK)", "Time.local(DAY, CLOCK)",
			"Time.new(DAY, CLOCK, OFFSET)", "Time.parse(TEXT)", "Time.at(SECONDS, 1500, :nsec).getlocal(OFFSET)",
		},
		"DATE":    {"Date.new(DAY)", "Date.parse(TEXT)", "DateTime.parse(TEXT)", "TIME.to_date", "DateTime.new(DAY, 1, 2, 3, '-05:30')"},
		"SECONDS": {"0", "-1", "1.5", "0.1", "1_700_000_000", "1_616_893_200.25", "86_400"},
		"DAY":     {"2021, 3, 28", "2021, 10, 31", "2021, 11, 7", "2020, 2, 29", "2021, 2, 29", "1999, 12, 31", "2000, 13, 1"},
		"CLOCK":   {"0, 0, 0", "1, 30, 0", "2, 30, 0", "23, 59, 59.5", `"08", "09", "10"`, "24, 0, 0"},
		"OFFSET":  {`"+01:00"`, `"-0530"`, `"UTC"`, "0", "7200"},
		"COUNT":   {"1", "-1", "13", "400"},
		"TEXT": {
			`"2021-03-04"`, `"2021/03/04 05:06"`, `"2021-03-04T05:06:07.25SUFFIX"`, `"2021-07-04 05:06:07 SUFFIX"`,
			`"Thu, 4 Mar 2021 05:06:07 SUFFIX"`, `"Mar  4 05:06:07 2021 SUFFIX"`, `"Thu Mar  4 05:06:07 SUFFIX 2021"`,
		},
		"SUFFIX":    {"Z", "UTC", "GMT", "+01:00", "-0400", "+00:00", "-00:00", "+02"},
		"MARK":      {"", "", "-", "_", "^", "10", "010", ":", "3"},
		"DIRECTIVE": strings.Split("YCymBbdejHkIlMSLNzZAaupPsUWGVcDFTRrv", ""),
	}
	rubytest.Compare(t, library(), rubytest.Fill(lines, choices, 250), 0.25)
}

func TestArithmeticOnASubclassGivesAPlainTime(t *testing.T) {
	const code = `t = Class.new(Time).at(0); [t + 1, t - 1, t.round, t.getutc].map { |each| each.class == Time }`
	const want = "[true, true, true, false]"
	got, err := rubytest.Evaluate(library(), code)
	if got != want {
		t.Errorf("got %s %v, want %s", got, err, want)
	}
}

func TestTimeoutsStopWhatNeverEnds(t *testing.T) {
	for code, want := range map[string]string{
		`Timeout.timeout(0.001) { sleep 1e6 }`:                                          "raises Timeout::Error",
		`Timeout.timeout(0.001) { begin; sleep 1e6; rescue Exception; 1; end }`:         "raises Timeout::Error",
		`Timeout.timeout(0.001, IOError) { sleep 1e6 }`:                                 "raises IOError",
		`Timeout.timeout(0.001, IOError, "late") { (sleep 1e6 rescue $!.message) * 2 }`: `"latelate"`,
	} {
		got, err := rubytest.Evaluate(library(), code)
		if got != want {
			t.Errorf("%s gives %s %v, want %s", code, got, err, want)
		}
	}
}
