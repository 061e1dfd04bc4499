package rules

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

func TestMistakesAreLocated(t *testing.T) {
	const head = "rules:\n- name: a\n  when: "
	for text, want := range map[string]string{
		"# soon\n":                                          "f:1: the file is empty",
		"rules:\n":                                          "f:1:7: rules must be a list",
		"rule: []":                                          `f:1:1: a rules file has no key "rule"; did you mean 'rules'?`,
		"version: 2\nnew: 1":                                "f:1:10: this version of Bunraku reads only version 1",
		"rules: []\n---\nrules: []":                         "f:2:1: a rules file is one YAML document",
		"rules: []\nrules: []":                              `f:2:1: "rules" is given twice`,
		"rules: []\n\nx: y: z":                              "f:3: not valid YAML",
		"reports: [a]":                                      `f:1:11: "a" is not among the file's actions`,
		"actions:\n  a: {type: no}":                         "f:2:",
		"rules: [{naame: a}]":                               `f:1:10: a rule has no key "naame"; did you mean 'name'?`,
		"rules: [{name: a}]":                                `f:1:9: "a" is no built-in rule, so it needs a 'when'; use one of run-failed,`,
		"rules: [{name: run-faild}]":                        `f:1:9: "run-faild" is no built-in rule, so it needs a 'when'; did you mean 'run-failed'?`,
		"rules: [{name: run-failed, when: drift}]":          "f:1:34: run-failed is a built-in rule",
		"actions: {a: {type: run}}\nreports: a":             "f:2:10: the action a is of a type that takes only alerts",
		"actions: {a: {type: pause}}\nreports: a":           "f:2:10: the action a is of a type that takes only alerts",
		head + "resource-failed\n  type: apache::vhost":     `f:4:9: "apache::vhost" only contains resources`,
		head + "resource-failed\n  type: [file, Class]":     `f:4:16: "Class" only contains resources`,
		head + "resource-failed\n  class: 'profile:web'":    `f:4:10: "profile:web" is not the name of a class`,
		head + "resource-failed\n  container: 'A[x], B[y]'": `f:4:14: "A[x], B[y]" is not a reference`,
		head + "nodes-failing\n  within: 1d\n  at_least: 3\n  nodes: [a, b]": "f:5:13: at_least is 3, and the rule covers only 2",
		head + "silnet":                                        `f:3:9: "silnet" is not a kind of rule; did you mean 'silent'?`,
		head + "silent":                                        "f:2:3: a silent rule needs 'for'",
		head + "silent\n  for: 10":                             "f:4:8: for must be a length of time",
		head + "drift\n  title: x":                             `f:4:3: a drift rule has no key "title"`,
		head + "drift\n  nodes: ['a[']":                        `f:4:11: "a[" fits no node`,
		head + "drift\n  nodes: a, b":                          `f:4:10: "a, b" fits no node`,
		head + "drift\n  nodes: []":                            "f:4:10: an empty list selects nothing",
		head + "drift\n  noop: perhaps":                        "f:4:9: noop must be true or false",
		head + "drift\n- {name: a, when: drift}":               "f:4:3: there is already a rule named a, on line 2",
		head + "too-many-changes\n  more_than: -1":             "f:4:14: more_than must be a whole number, 0 or more",
		head + "nodes-failing\n  within: 1d\n  at_least: 101%": "f:5:13: a percentage is",
	} {
		if _, err := Parse("f", []byte(text), 100); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestAFileAmendsTheBuiltInRules(t *testing.T) {
	for _, c := range []struct {
		text       string
		maxChanges int
		want       string
	}{
		{"rules: [{name: a, when: drift}]", 7, "run-failed:0 drift-halted:0 too-many-changes:7 exports-loop:0 nodes-held:0 duplicate-node:0 run-cached:0 silent:0 certificate-expired:0 store-unwritable:0 disk-low:0 record-full:0 store-damaged:0 a:0"},
		{"rules: [{name: run-failed, enabled: false}]", -1, "drift-halted:0 exports-loop:0 nodes-held:0 duplicate-node:0 run-cached:0 silent:0 certificate-expired:0 store-unwritable:0 disk-low:0 record-full:0 store-damaged:0"},
		{"rules: [{name: too-many-changes, more_than: 3}]", -1, "run-failed:0 drift-halted:0 too-many-changes:3 exports-loop:0 nodes-held:0 duplicate-node:0 run-cached:0 silent:0 certificate-expired:0 store-unwritable:0 disk-low:0 record-full:0 store-damaged:0"},
	} {
		file, err := Parse("f", []byte(c.text), c.maxChanges)
		var got []string
		for _, r := range file.rules {
			got = append(got, fmt.Sprintf("%s:%d", r.Name, r.Count))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s gave %v, %v", c.text, got, err)
		}
	}
}

func TestTheExampleIsSound(t *testing.T) {
	text, err := os.ReadFile("../../../../examples/rules.yaml")
	if err == nil {
		_, err = Parse("rules.yaml", text, 100)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestSelections(t *testing.T) {
	r := events.Resource{Type: "File", Title: "/etc/a/b[1].conf", Containers: []string{"Stage[main]", "Class[Profile::Web]", "Apache::Vhost[Shop]"}}
	for keys, want := range map[string]bool{
		"title: '/etc/*.conf'": true, "title: '*b[1]*'": true, "title: /etc": false, "title: '*.conf*.conf'": false,
		"type: [exec, FILE]": true, "type: file, title: x": false,
		"class: '::profile::web'": true, "class: 'profile::*'": true, "class: profile": false,
		"container: 'apache::vhost[S*]'": true, "container: 'Apache::Vhost[shop]'": false,
		"container: 'Apache::*[Shop]'": true, "container: '::Apache::Vhost[Shop]'": true, "container: 'Nginx::*[*]'": false,
		`container: "Apache::Vhost['Shop']"`: true, `container: 'Class["profile::web"]'`: true,
	} {
		file, err := Parse("f", []byte("rules: [{name: a, when: resource-changed, "+keys+"}]"), 100)
		if err != nil || file.rules[len(file.rules)-1].Resources.picks(r) != want {
			t.Errorf("%s: want %v, %v", keys, want, err)
		}
	}
}
