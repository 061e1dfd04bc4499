package core

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func resolveMemory(_ context.Context, m *machine, facts *value.Hash) {
	sizes := map[string]int64{}
	for line := range strings.Lines(m.read("/proc/meminfo")) {
		if words := strings.Fields(line); len(words) > 1 {
			name := strings.TrimSuffix(words[0], ":")
			kibibytes := number(words[1])
			sizes[name] = kibibytes << 10
		}
	}
	available, reported := sizes["MemAvailable"]
	if !reported {
		available = sizes["MemFree"] + sizes["Buffers"] + sizes["Cached"]
	}
	memory := value.NewHash(2)
	putUsage(memory, "swap", sizes["SwapTotal"], sizes["SwapFree"])
	putUsage(memory, "system", sizes["MemTotal"], available)
	putHash(facts, "memory", memory)
}

func putUsage(memory *value.Hash, name string, total, available int64) {
	used := total - available
	if total > 0 {
		usage := value.NewHash(7)
		putSize(usage, "available", available)
		usage.Put("capacity", capacity(used, total))
		putSize(usage, "total", total)
		putSize(usage, "used", used)
		memory.Put(name, usage)
	}
}

func resolveProcessors(ctx context.Context, m *machine, facts *value.Hash) {
	count := 0
	megahertz := 0.0
	models := value.Array{}
	sockets := map[string]bool{}
	for line := range strings.Lines(m.read("/proc/cpuinfo")) {
		name, text, _ := strings.Cut(line, ":")
		text = strings.TrimSpace(text)
		switch strings.TrimSpace(name) {
		case "processor":
			count++
			socket := m.read("/sys/devices/system/cpu/cpu" + text + "/topology/physical_package_id")
			sockets[socket] = true
		case "model name", "cpu":
			models = append(models, value.String(text))
		case "cpu MHz", "clock":
			megahertz, _ = strconv.ParseFloat(strings.TrimSuffix(text, "MHz"), 64)
		}
	}
	if count == 0 {
		return
	}
	siblings := m.read("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list")
	threads := max(1, listLength(siblings))
	processors := value.NewHash(7)
	processors.Put("cores", value.Integer(count/len(sockets)/threads))
	processors.Put("count", value.Integer(count))
	putTexts(processors, "isa", m.run(ctx, "uname", "-p"))
	processors.Put("models", models)
	processors.Put("physicalcount", value.Integer(len(sockets)))
	if whole := float64(int(megahertz)); whole >= 1000 {
		putTexts(processors, "speed", fmt.Sprintf("%.2f GHz", whole/1000))
	} else if whole > 0 {
		putTexts(processors, "speed", fmt.Sprintf("%.2f MHz", whole))
	}
	processors.Put("threads", value.Integer(threads))
	facts.Put("processors", processors)
}

// listLength counts the numbers in one of the kernel's lists, such as 0-3,8.
func listLength(list string) (length int) {
	for part := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		length++
		if first, last, isRange := strings.Cut(part, "-"); isRange {
			length += int(number(last) - number(first))
		}
	}
	return length
}

func putUptime(facts *value.Hash, seconds int64) {
	minutes := seconds / 60
	hours := minutes / 60
	days := hours / 24
	text := fmt.Sprintf("%d:%02d hours", hours, minutes%60)
	if days == 1 {
		text = "1 day"
	} else if days > 1 {
		text = fmt.Sprint(days, " days")
	}
	uptime := value.NewHash(4).
		Put("days", value.Integer(days)).
		Put("hours", value.Integer(hours)).
		Put("seconds", value.Integer(seconds)).
		Put("uptime", value.String(text))
	facts.Put("system_uptime", uptime)
}

func resolveUptime(_ context.Context, m *machine, facts *value.Hash) {
	if whole, _, found := strings.Cut(m.read("/proc/uptime"), "."); found {
		putUptime(facts, number(whole))
	}
	var one, five, fifteen float64
	if _, err := fmt.Sscan(m.read("/proc/loadavg"), &one, &five, &fifteen); err == nil {
		averages := value.NewHash(3).
			Put("15m", value.Float(fifteen)).
			Put("1m", value.Float(one)).
			Put("5m", value.Float(five))
		facts.Put("load_averages", averages)
	}
	zone, _ := time.Now().Zone()
	putTexts(facts, "timezone", zone)
	facts.Put("fips_enabled", value.Boolean(m.read("/proc/sys/crypto/fips_enabled") == "1"))
}

func resolveAugeas(ctx context.Context, m *machine, facts *value.Hash) {
	program := cmp.Or(m.findProgram("augparse"), "augparse")
	words := strings.Fields(m.run(ctx, program, "--version"))
	if len(words) > 1 && words[0] == "augparse" {
		facts.Put("augeas", texts("version", words[1]))
	}
}
