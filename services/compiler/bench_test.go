//go:build linux

package compiler

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/bucket"
)

// checkMemory gives the peak of the whole process, which holds bus, compiler, bucket and node, and
// fails if that is over a bound. Run one benchmark at a time.
func checkMemory(b *testing.B, boundMiB int) {
	status, err := os.ReadFile("/proc/self/status")
	bustest.Check(b, err)
	_, line, _ := bytes.Cut(status, []byte("VmHWM:"))
	var peakKiB int
	_, err = fmt.Sscan(string(line), &peakKiB)
	bustest.Check(b, err)
	b.ReportMetric(float64(peakKiB>>10), "peak-MiB")
	if peakKiB>>10 > boundMiB {
		b.Errorf("the peak was %d MiB, and the bound is %d", peakKiB>>10, boundMiB)
	}
}

func BenchmarkFileOf2GiB(b *testing.B) {
	s := startSite(b, map[string]string{"envs/production/manifests/site.pp": `file { '/a': source => 'puppet:///modules/m/a' }`, "base/m/files/a": ""}, nil)
	for b.Loop() {
		b.StopTimer()
		file, err := os.Create(s.path("base/m/files/a"))
		bustest.Check(b, err)
		_, err = io.CopyN(file, rand.Reader, 2<<30)
		bustest.Check(b, err)
		bustest.Check(b, file.Close())
		b.StartTimer()
		began := time.Now()
		s.compile("")
		b.ReportMetric(time.Since(began).Seconds(), "first-s")
		began = time.Now()
		source := s.compile("").Sources["modules/m/a"]
		b.ReportMetric(time.Since(began).Seconds(), "next-s")
		began = time.Now()
		if n, err := io.Copy(io.Discard, s.open(source)); err != nil || n != 2<<30 {
			b.Fatalf("read %d bytes, %v", n, err)
		}
		b.ReportMetric(time.Since(began).Seconds(), "read-s")
	}
	checkMemory(b, 256)
}

func BenchmarkCatalogOf50MB(b *testing.B) {
	s := startSite(b, map[string]string{"envs/production/manifests/site.pp": `
		Integer[1, 10000].each |$n| { file { "/srv/${n}": content => Integer[1, 80].map |$i| { sha256("${n} ${i}") }.join("\n") } }`}, nil)
	for b.Loop() {
		if reply := s.compile(""); len(reply.Catalog) < 50e6 {
			b.Fatalf("%d bytes, %+v", len(reply.Catalog), reply.Error)
		}
	}
	checkMemory(b, 1024)
}

// BenchmarkWarm shows what the service adds to a trivial compile, with 20,000 files on the module path.
func BenchmarkWarm(b *testing.B) {
	files := map[string]string{"envs/production/manifests/site.pp": `file { '/a': source => 'puppet:///modules/m0', recurse => true }`}
	for i := range 20_000 {
		files[fmt.Sprintf("base/m%d/%s/%d", i/100, []string{"manifests", "files", "templates", "spec"}[i%4], i)] = fmt.Sprint(i)
	}
	s := startSite(b, files, nil)
	s.compile("")
	var nodes atomic.Int32
	b.SetParallelism(4)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		node := s.Node(fmt.Sprint("web", nodes.Add(1)))
		for pb.Next() {
			if reply, err := api.CompileCatalog.Call(s.Ctx, node, request("", fmt.Sprintf(`{"time":%d}`, time.Now().UnixNano()))); err != nil || reply.Error != nil {
				b.Error(err, reply.Error)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "catalogs/s")
}

// BenchmarkRubyHiera compiles 200 classes whose 1,000 parameters come from a Hiera back end in Ruby, on five levels.
func BenchmarkRubyHiera(b *testing.B) {
	files := map[string]string{
		"envs/production/manifests/site.pp": `Integer[0, 199].each |$i| { include "app::c${i}" }`,
		"envs/production/hiera.yaml":        "{version: 5, hierarchy: [{name: all, lookup_key: 'app::by_class', paths: ['0', '1', '2', '3', '4']}]}",
		"base/app/lib/puppet/functions/app/by_class.rb": `require 'yaml'
Puppet::Functions.create_function(:'app::by_class') do
  def by_class(key, options, context)
    file = File.join(options['path'], key.split('::')[0..-2].join('_') + '.yaml')
    context.not_found unless File.exist?(file)
    data = context.cached_file_data(file) { |text| YAML.safe_load(text) }
    data.key?(key) ? context.interpolate(data[key]) : context.not_found
  end
end`,
	}
	for i := range 200 {
		files[fmt.Sprintf("base/app/manifests/c%d.pp", i)] = fmt.Sprintf(
			`class app::c%d($p0, $p1, $p2, $p3, $p4) { notify { $title: message => [$p0, $p1, $p2, $p3, $p4] } }`, i)
		for level := range 5 {
			files[fmt.Sprintf("envs/production/data/%d/app_c%d.yaml", level, i)] = fmt.Sprintf("app::c%d::p%d: '%%{trusted.certname}'", i, level)
		}
	}
	s := startSite(b, files, nil)
	s.compile("")
	before := cpuTime(b)
	for b.Loop() {
		if reply := s.compile(""); reply.Error != nil {
			b.Fatal(reply.Error)
		}
	}
	b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/catalog")
}

// BenchmarkSite compiles real code for 20 nodes, several at once, with a fact that differs each time. $BUNRAKU_BENCH_SITE
// names a folder with environments, modules and the facts.json of web01.example.com.
// The CPU time is that of bus, compiler, bucket and node.
func BenchmarkSite(b *testing.B) {
	dir := os.Getenv("BUNRAKU_BENCH_SITE")
	if dir == "" {
		b.Skip("BUNRAKU_BENCH_SITE names no code")
	}
	defer gcpolicy.ForManyCompiles()() // as the server does
	text, err := os.ReadFile(filepath.Join(dir, "facts.json"))
	bustest.Check(b, err)
	var facts bytes.Buffer
	bustest.Check(b, json.Compact(&facts, text))
	var hosts []string
	for i := range 20 {
		hosts = append(hosts, fmt.Sprintf("web%02d", i+1))
	}
	environments := copyForHosts(b, filepath.Join(dir, "environments"), hosts)
	s := startSite(b, nil, func(_ string, c *Config, _ *bucket.Config) {
		c.EnvironmentPath, c.Environment.BaseModulePath = []string{environments}, []string{filepath.Join(dir, "modules")}
		c.Log = zerolog.Nop()
	})
	type node struct {
		caller        rpc.Caller
		facts, digest string
	}
	compile := func(n node, cached string) (digest string) {
		r := request("", fmt.Sprintf(`{"time":%d,%s`, time.Now().UnixNano(), n.facts[1:]))
		r.Cached = cached
		reply, err := api.CompileCatalog.Call(s.Ctx, n.caller, r)
		if err != nil || reply.Error != nil || (reply.Unchanged != nil) != (cached != "") {
			b.Error(err, reply.Error, reply.Unchanged)
		}
		return reply.Digest
	}
	waiting := make(chan node, len(hosts))
	for _, host := range hosts {
		n := node{caller: s.Node(host + ".example.com"), facts: strings.ReplaceAll(facts.String(), hosts[0], host)}
		n.digest = compile(n, "")
		waiting <- n
	}
	for _, sent := range []string{"whole", "digest"} {
		b.Run(sent, func(b *testing.B) {
			b.SetParallelism(2)
			b.ReportAllocs()
			before := cpuTime(b)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					n := <-waiting
					if sent == "digest" {
						compile(n, n.digest)
					} else {
						compile(n, "")
					}
					waiting <- n
				}
			})
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/catalog")
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "catalogs/s")
			checkMemory(b, 230)
		})
	}
}

// copyForHosts copies a folder, and gives all hosts the files that are named after the first.
func copyForHosts(b *testing.B, from string, hosts []string) (dir string) {
	dir = b.TempDir()
	bustest.Check(b, os.CopyFS(dir, os.DirFS(from)))
	bustest.Check(b, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasPrefix(entry.Name(), hosts[0]) {
			return err
		}
		text, err := os.ReadFile(filepath.Join(from, name))
		for _, host := range hosts[1:] {
			bustest.Check(b, os.WriteFile(filepath.Join(dir, strings.ReplaceAll(name, hosts[0], host)), text, 0o600))
		}
		return err
	}))
	return dir
}

// BenchmarkCollector has one node collect the keys of 100 others. Each of them has a new key
// before each compile, so the compiler reads all exports afresh. The CPU time is that of the
// whole process during the call: bus, compiler and node.
func BenchmarkCollector(b *testing.B) {
	const code = `
		if $facts['keys'] {
			$facts['keys'].each |$n| {
				$name = "${trusted['certname']} ${n}"
				@@ssh_authorized_key { $name: user => foo, type => 'ssh-ed25519', key => sha256("${name} ${facts['time']}") }
			}
		} else { Ssh_authorized_key <<| user == 'foo' |>> }`
	for _, exports := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(exports), func(b *testing.B) {
			f := startFleet(b, code, nil)
			var used time.Duration
			for b.Loop() {
				b.StopTimer()
				for node := range 100 {
					f.run(fmt.Sprint("web", node), fmt.Sprintf(`{"keys":%d,"time":%d}`, exports/100, time.Now().UnixNano()))
				}
				b.StartTimer()
				before := cpuTime(b)
				reply := f.compile("")
				used += cpuTime(b) - before
				if got := bytes.Count(reply.Catalog, []byte(`"ssh-ed25519"`)); got != exports {
					b.Fatalf("%d keys, %+v", got, reply.Error)
				}
			}
			b.ReportMetric(used.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	bustest.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
