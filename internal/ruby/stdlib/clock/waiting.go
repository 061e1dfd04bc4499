package clock

import (
	"math"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// The clocks of Process.clock_gettime, with the numbers that they have on Linux.
const (
	realClock      = 0
	monotonicClock = 1
)

func waitingDefinitions() []vm.Definition {
	started := time.Now()
	return []vm.Definition{
		{Name: "Kernel", IsModule: true, Functions: vm.Methods{"sleep": vm.Func(0, 1, sleep)}},
		{Name: "Timeout", IsModule: true, Functions: vm.Methods{"timeout": vm.Func(1, 3, timeout)}},
		{Name: "Timeout::Error", Superclass: "RuntimeError", Methods: vm.Methods{
			"exception": vm.Func(0, vm.Many, func(c vm.Call) vm.Value { return c.Self }),
		}},
		{
			Name: "Process", IsModule: true,
			Functions: vm.Methods{"clock_gettime": vm.Func(1, 2, func(c vm.Call) vm.Value { return readClock(c, started) })},
			Constants: map[string]func(*vm.Machine) vm.Value{
				"CLOCK_REALTIME":  func(*vm.Machine) vm.Value { return realClock },
				"CLOCK_MONOTONIC": func(*vm.Machine) vm.Value { return monotonicClock },
			},
		},
	}
}

// toDuration converts a number of seconds to wait.
func toDuration(c vm.Call, v vm.Value) time.Duration {
	seconds, isNumber := v.(float64)
	if whole, ok := v.(int); ok {
		seconds = float64(whole)
		isNumber = true
	}
	// These many seconds still fit in a time.Duration.
	const longest = 1e9
	if !isNumber || math.IsNaN(seconds) || seconds < 0 || seconds > longest {
		c.Refuse("%s for such a time", c.Name)
	}
	return time.Duration(seconds * float64(time.Second))
}

func sleep(c vm.Call) vm.Value {
	timer := time.NewTimer(toDuration(c, c.Arg(0)))
	defer timer.Stop()
	start := time.Now()
	select {
	case <-timer.C:
	case <-c.Context().Done():
	}
	c.CheckTime()
	return int(time.Since(start).Round(time.Second).Seconds())
}

func timeout(c vm.Call) vm.Value {
	seconds := c.Args[0]
	class := c.Arg(1)
	message := c.Arg(2)
	body := func() vm.Value { return c.Yield(c.NeedBlock(), seconds) }
	if seconds == nil || c.Equal(seconds, 0) {
		return body()
	}
	if !vm.Truthy(message) {
		message = c.Freeze(vm.NewString("execution expired"))
	}
	limit := toDuration(c, seconds)
	if vm.Truthy(class) {
		// Ruby raises inside the block, where a rescue clause can see the exception, only if timeout is given an exception class.
		interrupt := func() { c.Send(c.Class("Kernel"), "raise", class, message) }
		return c.WithInterrupt(limit, body, interrupt)
	}
	result, timedOut := c.WithTimeout(limit, body)
	if timedOut {
		c.Raise("Timeout::Error", "%s", c.Text(message))
	}
	return result
}

// readClock is Process.clock_gettime. The monotonic clock may count from any moment.
func readClock(c vm.Call, started time.Time) vm.Value {
	var nanoseconds int
	switch c.Args[0] {
	case realClock:
		nanoseconds = int(time.Now().UnixNano())
	case monotonicClock:
		nanoseconds = int(time.Since(started))
	default:
		c.Refuse("this clock")
	}
	switch c.Arg(1) {
	case nil, vm.Symbol("float_second"):
		return float64(nanoseconds) / 1e9
	case vm.Symbol("float_millisecond"):
		return float64(nanoseconds) / 1e6
	case vm.Symbol("float_microsecond"):
		return float64(nanoseconds) / 1e3
	case vm.Symbol("second"):
		return nanoseconds / 1e9
	case vm.Symbol("millisecond"):
		return nanoseconds / 1e6
	case vm.Symbol("microsecond"):
		return nanoseconds / 1e3
	case vm.Symbol("nanosecond"):
		return nanoseconds
	}
	return c.Raise("ArgumentError", "unexpected unit: %s", c.ToS(c.Args[1]))
}
