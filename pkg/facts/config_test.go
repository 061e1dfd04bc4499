//go:build unix

package facts_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// machine is a folder with a facter.conf, custom facts in custom and external facts in external.
// Each fact that runs leaves its name in the file ran.
type machine struct {
	*testing.T
	dir      string
	warnings []string
}

func newMachine(t *testing.T, config string) *machine {
	m := &machine{T: t, dir: t.TempDir()}
	m.write("facter.conf", config+`
		global : { external-dir : "DIR/external", custom-dir : [ "DIR/custom" ] }`)
	m.write("custom/all.rb", `
		{ slow: { 'a' => [1, 2.5] }, one: 'first', off: false, huge: 2**70 }.each do |name, result|
		  Facter.add(name) { setcode { Facter::Core::Execution.execute("echo #{name} >>DIR/ran"); result } }
		end
		Facter.add(:reader) { setcode { %i[slow kernel listed].map { |name| Facter.value(name).inspect }.join(' ') } }`)
	m.write("external/list.sh", "#!/bin/sh\necho list.sh >>DIR/ran\necho listed=1\necho other=2")
	return m
}

func (m *machine) write(name, text string) {
	path := filepath.Join(m.dir, name)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", m.dir)), 0o755)
	}
	if err != nil {
		m.Fatal(err)
	}
}

// gather returns the facts, and checks which of them ran.
func (m *machine) gather(wantRan string) *value.Hash {
	m.Helper()
	m.write("ran", "")
	config, err := facts.ReadConfig(filepath.Join(m.dir, "facter.conf"), filepath.Join(m.dir, "cache"))
	if err != nil {
		m.Fatal(err)
	}
	custom := ruby.Facts{FactDirs: config.CustomDirs, Skip: config.Blocks, Log: func(string, string) {}}
	found, err := facts.Gather(m.Context(), facts.Options{
		Config: config, ExternalDirs: config.ExternalDirs(), Custom: custom.Gather,
		Warn: func(message string) { m.warnings = append(m.warnings, message) },
	})
	if err != nil {
		m.Fatal(err)
	}
	ran, _ := os.ReadFile(filepath.Join(m.dir, "ran"))
	if got := strings.Join(strings.Fields(string(ran)), " "); got != wantRan {
		m.Errorf("these ran: %q, want %q", got, wantRan)
	}
	return found
}

func (m *machine) expect(found *value.Hash, want map[string]string) {
	m.Helper()
	for path, text := range want {
		var fact value.Value = found
		for name := range strings.SplitSeq(path, ".") {
			holder, _ := fact.(*value.Hash)
			fact, _ = holder.Lookup(name)
		}
		if fact.String() != text {
			m.Errorf("%s is %q, want %q", path, fact, text)
		}
	}
}

const everyFact = "list.sh slow one off huge"

func TestBlockedFactsAreAbsentAndDoNotRun(t *testing.T) {
	m := newMachine(t, `
		facts : { blocklist : [ "mine", "kernel", "os.name", "listed", "uptime_.*" ] }
		fact-groups : { mine : [ "sl.*", off ] }`)
	found := m.gather("list.sh one huge")
	m.expect(found, map[string]string{
		"slow": "", "off": "", "kernel": "", "kernelrelease": "", "os.name": "", "operatingsystem": "", "listed": "", "uptime_days": "",
		"one": "first", "other": "2", "reader": "nil nil nil",
	})
	for _, name := range []string{"os", "osfamily"} {
		if _, isThere := found.Lookup(name); !isThere {
			t.Errorf("%s went with os.name", name)
		}
	}

	m = newMachine(t, `facts : { blocklist : [ "list.sh", "legacy" ] }`)
	m.expect(m.gather("slow one off huge"), map[string]string{"other": "", "osfamily": "", "one": "first"})
}

func TestBlockingKeepsTheLegacyFactsThatFacterGathersByThemselves(t *testing.T) {
	everything := newMachine(t, "").gather(everyFact)
	kept := func(name string) string {
		fact, _ := everything.Lookup(name)
		return fact.String()
	}
	m := newMachine(t, `facts : { blocklist : [ "networking.interfaces", "networking.hostname", "processors", "netmask" ] }`)
	m.expect(m.gather(everyFact), map[string]string{
		"networking.interfaces": "", "hostname": "", "processorcount": "", "netmask_lo": "",
		"interfaces": kept("interfaces"), "mtu_lo": kept("mtu_lo"), "processor0": kept("processor0"), "fqdn": kept("fqdn"),
	})
}

func TestAnEmptyListOfExternalFoldersLeavesTheUsualOnes(t *testing.T) {
	m := newMachine(t, "")
	m.write("facter.conf", "global : { external-dir : [] }")
	config, err := facts.ReadConfig(filepath.Join(m.dir, "facter.conf"), m.dir)
	if err != nil || !slices.Equal(config.ExternalDirs(), facts.SystemDirs()) {
		t.Error(config.ExternalDirs(), err)
	}
}

func TestCachedFactsRunAgainOnlyWhenTheirTimeIsUp(t *testing.T) {
	m := newMachine(t, `
		facts : { ttls : [ { slow : 1 hour }, { pair : 30 days }, { huge : 1 day }, { "list.sh" : 5 minutes } ] }
		fact-groups : { pair : [ "o(ne|ff)" ] }`)
	want := map[string]string{"slow": "{a => [1, 2.5]}", "one": "first", "off": "false", "listed": "1"}
	first := m.gather(everyFact)
	m.expect(first, want)
	reader, _ := first.Lookup("reader")
	want["reader"] = reader.String()
	m.expect(m.gather("off huge"), want)

	slowFile := filepath.Join(m.dir, "cache", "slow")
	if info, err := os.Stat(slowFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("others can read the cache: %v, %v", info, err)
	}
	for _, age := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		written := time.Now().Add(-age)
		if err := os.Chtimes(slowFile, written, written); err != nil {
			t.Fatal(err)
		}
		m.expect(m.gather("slow off huge"), want)
	}
	m.write("cache/list.sh", `{"listed": "cut`)
	m.expect(m.gather("list.sh off huge"), want)

	// This is a file as Facter writes it.
	m.write("cache/pair", "{\n  \"one\": \"saved\",\n  \"cache_format_version\": 1\n}")
	m.expect(m.gather("off huge"), map[string]string{"one": "saved"})
	if len(m.warnings) > 0 {
		t.Error(m.warnings)
	}
}

func TestMistakesInTheConfigurationAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		`facts : { ttls : [ { slow : 1 week } ] }`:     "'slow' is not cached: '1 week' is not a whole number and a unit",
		`facts : { ttls : [ { "../slow" : 1 day } ] }`: "'../slow' in ttls is not the name",
		`facts : { blocklist : { slow : true } }`:      "blocklist is a list of names",
		`facts : { ttls : [ slow ] }`:                  "an item of ttls is written",
	} {
		m := newMachine(t, config)
		m.gather(everyFact)
		m.gather(everyFact)
		if len(m.warnings) != 2 || !strings.Contains(m.warnings[0], want) {
			t.Errorf("%s warns %q", config, m.warnings)
		}
	}

	m := newMachine(t, `facts : { blocklist : [ }`)
	m.gather("")
	if len(m.warnings) != 1 || !strings.Contains(m.warnings[0], "facter.conf:1:") {
		t.Errorf("a file that cannot be parsed warns %q", m.warnings)
	}

	for _, config := range []string{`include "other.conf"`, `global.force-dot-resolution : true`} {
		m := newMachine(t, config)
		_, err := facts.ReadConfig(filepath.Join(m.dir, "facter.conf"), m.dir)
		if err == nil || !strings.Contains(err.Error(), "is not implemented") {
			t.Errorf("%s gives %v", config, err)
		}
	}
}
