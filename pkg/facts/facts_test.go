//go:build unix

package facts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestExternalFacts(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.txt":      "\uFEFFText=a=b\r\nkernel=replaced\nboth=file\n",
		"b.yaml":     "yaml: {z: [1, yes, 'no'], a: 1.5}",
		"c.json":     `{"json": 3}`,
		"d.sh":       "#!/bin/sh\necho program=7",
		"e.sh":       "#!/bin/sh\necho '{\"structured\": [1]}'",
		"empty.yaml": "",
		"f.json":     "{",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("FACTER_Both", "environment")
	var warnings []string
	found, err := facts.Gather(t.Context(), facts.Options{
		ExternalDirs: []string{dir, filepath.Join(dir, "none")}, Warn: func(message string) { warnings = append(warnings, message) },
	})
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "f.json") {
		t.Fatalf("the warnings are %q, %v", warnings, err)
	}
	for name, want := range map[string]string{
		"text": `"a=b"`, "kernel": `"replaced"`, "both": `"environment"`, "yaml": `{"z":[1,true,"no"],"a":1.5}`,
		"json": "3", "program": `"7"`, "structured": "[1]",
	} {
		if fact, _ := found.Lookup(name); string(value.AppendJSON(nil, fact)) != want {
			t.Errorf("%s is %s, want %s", name, fact, want)
		}
	}
}

func TestLegacyNames(t *testing.T) {
	for _, without := range []bool{false, true} {
		found, err := facts.Gather(t.Context(), facts.Options{NoLegacy: without})
		if _, has := found.Lookup("osfamily"); err != nil || has == without || facts.NodeName(found) == "" {
			t.Errorf("with NoLegacy %v the facts are %v, %v", without, found, err)
		}
	}
}

func TestOnDemandGivesEveryBuiltInFact(t *testing.T) {
	all, err := facts.Gather(t.Context(), facts.Options{})
	if err != nil {
		t.Fatal(err)
	}
	lookup := facts.OnDemand()
	for name := range all.All() {
		if fact, err := lookup(name.String()); err != nil || value.IsUndef(fact) {
			t.Errorf("%s gives %v and %v", name, fact, err)
		}
	}
}
