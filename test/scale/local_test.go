//go:build linux

package scale

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

// BenchmarkLocalCommands times the commands that need no server, on a small input and on a large one. Give it -benchtime 1x.
func BenchmarkLocalCommands(b *testing.B) {
	binary := build(b)
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			fmt.Println()
			s := stopwatch{b: b, binary: binary, dir: b.TempDir()}
			s.commands("version", "config print --config /dev/null", "facts", "resource user", "describe file")
			s.commandsOnce("ca init --datadir server")
			timeCodeCommands(s, size)
			timeEyaml(s, size)
			timeNodeCommands(s, size)
		})
	}
}

// lines returns a format for each number below count, each on a line.
func lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// timeCodeCommands uses an environment with size classes and as many keys of Hiera data, and the facts of a tenth as many nodes.
func timeCodeCommands(s stopwatch, size int) {
	const classesPerModule = 50
	code := filepath.Join(s.dir, "environments", "production")
	for i := range size {
		module := fmt.Sprint("m", i/classesPerModule)
		class := fmt.Sprintf("class %s::c%d(Integer $port = 1) {\n  file { '/etc/%[2]d': content => \"${port}\" }\n}\n", module, i)
		writeFile(s.b, code, fmt.Sprintf("modules/%s/manifests/c%d.pp", module, i), class)
	}
	writeFile(s.b, code, "manifests/site.pp", lines(classesPerModule, "include m0::c%d"))
	writeFile(s.b, code, "hiera.yaml", "version: 5\nhierarchy: [{name: all, paths: [a.yaml, b.yaml]}]\n")
	writeFile(s.b, code, "data/a.yaml", lines(size, "key%d: [1]")+"users:\n"+lines(size, "  a%d: {groups: [a]}"))
	writeFile(s.b, code, "data/b.yaml", "users:\n"+lines(size, "  a%d: {groups: [b]}")+"list:\n"+lines(size, "- item%d"))
	for i := range size / 10 {
		writeFile(s.b, s.dir, fmt.Sprintf("facts/node%d.json", i), `{"kernel": "Linux"}`)
		writeFile(s.b, s.dir, fmt.Sprintf("catalogs/node%d.json", i), `{"resources": [{"type": "Stage", "title": "main"}]}`)
	}
	writeFile(s.b, s.dir, "list.epp", "<% lookup('users').each |$name, $user| { %><%= $name %> <%= $user[groups].join %>\n<% } %>")
	const where = " --environmentpath environments --basemodulepath none"
	const node = where + " --vardir var --facts facts/node0.json"
	s.commands(
		"validate environments", "describe m1::c77"+where, "describe --list"+where,
		"lookup key7"+node, "lookup users --merge deep"+node, "lookup users --explain --merge deep"+node, "lookup list --merge unique"+node,
		"epp render list.epp"+node,
		"migrate environments/production --vardir var || true",
		"migrate environments/production --facts facts --catalogs catalogs --vardir var || true",
		"deploy environments/production -E production --codedir deployed --config /dev/null --vardir var",
		"deploy --list --codedir deployed --config /dev/null",
	)
	s.commandsOnce(
		"deploy --rollback --codedir deployed --config /dev/null",
		"dev environments/production --once",
	)
}

// timeEyaml uses a file with a tenth of size secrets, and one secret of size lines.
func timeEyaml(s stopwatch, size int) {
	if !isWanted("eyaml") {
		return
	}
	writeFile(s.b, s.dir, "plain.eyaml", lines(size/10, "key%[1]d: DEC::PKCS7[secret %[1]d]!"))
	writeFile(s.b, s.dir, "long.txt", lines(size, "line %d of a long secret"))
	s.commandsOnce("eyaml createkeys")
	s.commands("eyaml encrypt --file long.txt", "eyaml encrypt --eyaml plain.eyaml")
	writeFile(s.b, s.dir, "secret.eyaml", s.output("eyaml encrypt --quiet --eyaml plain.eyaml"))
	s.commands("eyaml decrypt --eyaml secret.eyaml")
	s.environment = []string{"EDITOR=true", "VISUAL=true"}
	s.commands("eyaml edit secret.eyaml")
}

// timeNodeCommands uses size managed files, each of which has a backup and has been edited by hand.
func timeNodeCommands(s stopwatch, size int) {
	if !isWanted("apply") {
		return
	}
	managed := filepath.Join(s.dir, "managed")
	editAll := func(text string) {
		for i := range size {
			writeFile(s.b, managed, fmt.Sprint(i), fmt.Sprint(text, i))
		}
	}
	editAll("before")
	writeFile(s.b, s.dir, "site.pp", fmt.Sprintf(`Integer[0, %d].each |$n| { file { "%s/${n}": content => "after${n}" } }`, size-1, managed))
	check(s.b, os.Mkdir(filepath.Join(s.dir, "none"), 0o755))
	const apply = "apply site.pp --vardir node --modulepath none"
	const local = " --local --vardir node"
	s.commandsOnce(apply)
	s.repeat("bucket list", s.command("bucket list"+local))
	for _, verb := range []string{"list", "get", "diff"} {
		s.repeat("bucket "+verb+" PATH", s.command("bucket "+verb+" "+managed+"/7"+local+" || true"))
	}
	s.commands("bucket prune --noop"+local, "drift checksums --vardir node", "drift --vardir node")
	var backups []backupindex.Entry
	check(s.b, json.Unmarshal([]byte(s.output("bucket list --json"+local)), &backups))
	s.once("bucket restore --run", s.command("bucket restore --run "+backups[0].RunID+local))
	editAll("edited")
	s.repeat("drift, all edited", s.command("drift --vardir node || true"))
	s.commandsOnce("drift revert --vardir node")
	editAll("edited again")
	s.commandsOnce("drift accept --vardir node")
}
