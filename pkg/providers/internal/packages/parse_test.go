package packages

import (
	"fmt"
	"testing"
)

func TestParsers(t *testing.T) {
	debs := parseDebs("hold ok installed\tpostbox\tamd64\t1:2-3\tother (= 1), mailer\ninstall ok half-configured\tbroken\tall\t1\t\n")
	rpms := parseRPMs("kernel\t0\t5.9\t1\tx86_64\nno package provides x\nkernel\t0\t5.10\t1\tx86_64\n")
	pipVersions, _ := parsePipVersions("ERROR: x==9 (from versions: 1.9, 2.0rc1)\n")
	updates, err := parseZypper(`<stream><update-status><update-list><update name="a" edition="2-1"/></update-list></update-status></stream>`)
	for _, c := range []struct{ got, want string }{
		{fmt.Sprint(findDeb(debs, "mailer", true)), "{postbox [1:2-3] true true}"},
		{fmt.Sprint(findDeb(debs, "mailer", false)), "{mailer [] false false}"},
		{fmt.Sprint(findDeb(debs, "postbox:i386", false)), "{postbox:i386 [] false false}"},
		{fmt.Sprint(findDeb(debs, "broken", false)), "{broken [] true false}"},
		{fmt.Sprint(parsePolicy("a:\n  Candidate: 2\n  Version table:\nb:i386:\n  Candidate: (none)\n")), "map[a:2 b:i386:]"},
		{fmt.Sprint(parseMadison(" a | 2 | file:/r ./ Packages\n a | 3 | file:/r ./ Sources\n")), "[2]"},
		{fmt.Sprint(len(rpms), rpms[0].fullVersion(), rpms[0].isNamed("kernel-5.10.x86_64"), rpms[0].isNamed("kernel-tools")), "25.10-1true false"},
		{fmt.Sprint(parseYumTable("\nlong.noarch\n    1:2-3  base\nx.src 1-1 base\nObsoleting Packages\nb.noarch 1-1 base\n")), "map[long:[1:2-3] long.noarch:[1:2-3]]"},
		{fmt.Sprint(repositoryOptions([]string{"--enablerepo", "a", "--nodocs", "--disablerepo=b"})), "[--enablerepo=a --disablerepo=b]"},
		{fmt.Sprint(updates, err), "map[a:[2-1]] <nil>"},
		{fmt.Sprint(parsePipList("Two_Words==1.0\nnoise\n"), pipVersions), "map[two-words:[1.0]] [1.9 2.0rc1]"},
		{requirement("a", "git+https://example.test/a", "v1"), "git+https://example.test/a@v1#egg=a"},
		{fmt.Sprint(parseGemList("*** LOCAL GEMS ***\njson (2.7.1 ruby java, default: 2.6.1)\n")), "map[json:[2.7.1 2.6.1]]"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
