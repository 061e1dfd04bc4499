package lang_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// TestCatalogsEqualPuppets compiles each case of testdata/*.cases, and compares
// the result with the one recorded from Puppet. See testdata/README.md.
func TestCatalogsEqualPuppets(t *testing.T) {
	sources, _ := filepath.Glob("testdata/*.cases")
	if len(sources) == 0 {
		t.Fatal("there are no cases")
	}
	for _, source := range sources {
		topic := strings.TrimSuffix(filepath.Base(source), ".cases")
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			recorded := readRecorded(t, filepath.Join("testdata/expected", topic+".json.gz"))
			for _, text := range regexp.MustCompile(`(?m)^=== `).Split(string(must(os.ReadFile(source))), -1)[1:] {
				header, body, _ := strings.Cut(text, "\n")
				words := strings.Fields(header)
				t.Run(words[0], func(t *testing.T) { runCase(t, words[1:], body, recorded[words[0]], false) })
				if topic == "plugins" {
					t.Run(words[0]+" in real Ruby", func(t *testing.T) { runCase(t, words[1:], body, recorded[words[0]], true) })
				}
			}
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// outcome is what counts of a compile: what an agent acts on, or the places that an error blames.
type outcome struct {
	Error     string            `json:"error,omitempty"`
	Places    []string          `json:"places,omitempty"`
	Resources []resourceOutcome `json:"resources"`
	Edges     []string          `json:"edges"`
	Classes   []string          `json:"classes"`
}

type resourceOutcome struct {
	Ref        string                 `json:"ref"`
	Exported   bool                   `json:"exported"`
	Tags       []string               `json:"tags"`
	Sensitive  []string               `json:"sensitive"`
	Parameters map[string]orderedJSON `json:"parameters"`
}

// orderedJSON keeps the order of keys, and drops differences of spacing and escaping.
type orderedJSON struct{ value.Value }

func (o *orderedJSON) UnmarshalJSON(data []byte) (err error) {
	o.Value, err = value.ParseJSON(data)
	return err
}

func (o orderedJSON) MarshalJSON() ([]byte, error) { return value.AppendJSON(nil, o.Value), nil }

func readRecorded(t *testing.T, path string) map[string]*outcome {
	t.Helper()
	var recorded map[string]*outcome
	data := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
	if err := json.Unmarshal(data, &recorded); err != nil {
		t.Fatal(err)
	}
	return recorded
}

// layOut writes an environment below root, from the text of site.pp followed by other files under "-- path --".
func layOut(t testing.TB, root, text string) lang.Options {
	t.Helper()
	dir := filepath.Join(root, "environments/production")
	archive := txtar.Parse([]byte(text))
	for _, file := range slices.Insert(archive.Files, 0, txtar.File{Name: "manifests/site.pp", Data: archive.Comment}) {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, file.Data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return lang.Options{Dir: dir, BaseModulePath: []string{filepath.Join(root, "modules")}, Schemas: providers.Schemas()}
}

func runCase(t *testing.T, words []string, text string, want *outcome, realRuby bool) {
	mayUseRuby := realRuby || slices.Contains(words, "ruby=needed")
	if mayUseRuby {
		needRuby(t)
	}
	if want == nil {
		t.Fatal("the case has not been recorded")
	}
	settings := map[string]string{"facts": "debian", "node": "web01.example.com"}
	for _, word := range words {
		name, setting, _ := strings.Cut(word, "=")
		settings[name] = setting
	}
	root := t.TempDir()
	options := layOut(t, root, text)
	options.RealRuby = realRuby
	for _, module := range strings.FieldsFunc(settings["modules"], func(c rune) bool { return c == ',' }) {
		installModule(t, filepath.Join(root, "modules"), module)
	}
	facts := must(value.ParseJSON(must(os.ReadFile("testdata/facts/" + settings["facts"] + ".json")))).(*value.Hash)
	if extra, err := os.ReadFile(filepath.Join(options.Dir, "facts.json")); err == nil {
		facts = facts.Merge(must(value.ParseJSON(extra)).(*value.Hash))
	}

	var compiled *catalog.Catalog
	env, err := lang.OpenEnvironment(options)
	if err == nil {
		defer env.Close()
		compiled, err = env.Compile(t.Context(), lang.Node{Name: settings["node"], Facts: facts, ExplainRuby: true, Log: func(m lang.Message) {
			if m.Level == "ruby" && !mayUseRuby && want.Error == "" && strings.Contains(m.Text, "in a Ruby worker") {
				t.Errorf("this needs Ruby: %s", m.Text)
			}
		}})
	}
	switch {
	case want.Error != "":
		checkBlame(t, err, want)
	case err != nil:
		t.Fatal(diag.Render(err))
	default:
		puppets, ours := must(json.MarshalIndent(want, "", " ")), must(json.MarshalIndent(outcomeOf(compiled, root), "", " "))
		if difference := udiff.Unified("puppet", "bunraku", string(puppets), string(ours)); difference != "" {
			t.Error(difference)
		}
	}
}

// installModule puts a stand-in from testdata into a folder of modules, or else Debian's copy of the real module.
func installModule(t *testing.T, folder, name string) {
	t.Helper()
	source := must(filepath.Abs(filepath.Join("testdata/modules", name)))
	if _, err := os.Stat(source); err != nil {
		source = "/usr/share/puppet/modules.available/puppetlabs-" + name
	}
	if _, err := os.Stat(source); err != nil {
		t.Skipf("needs Debian's package puppet-module-puppetlabs-%s", name)
	}
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.Symlink(source, filepath.Join(folder, name))); err != nil {
		t.Fatal(err)
	}
}

func needRuby(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("ruby"); err != nil {
		t.Skip("needs ruby")
	}
}

func checkBlame(t *testing.T, err error, want *outcome) {
	t.Helper()
	if err == nil {
		t.Fatalf("it compiles, and Puppet says: %s", want.Error)
	}
	said := diag.Render(err)
	blames := func(place string) bool { return regexp.MustCompile(regexp.QuoteMeta(place) + `\b`).MatchString(said) }
	if strings.Contains(said, "fault in Bunraku") || len(want.Places) > 0 && !slices.ContainsFunc(want.Places, blames) {
		t.Errorf("want an error at one of %v, got:\n%s", want.Places, said)
	}
}

func outcomeOf(compiled *catalog.Catalog, root string) outcome {
	var wire struct {
		Resources []struct {
			resourceOutcome
			Type, Title string
			Secrets     []string `json:"sensitive_parameters"`
		}
	}
	if err := json.Unmarshal(bytes.ReplaceAll(must(compiled.MarshalJSON()), []byte(root), []byte("<root>")), &wire); err != nil {
		panic(err)
	}
	set := func(texts []string) []string {
		return append([]string{}, slices.Compact(slices.Sorted(slices.Values(texts)))...)
	}
	result := outcome{Classes: set(compiled.Classes)}
	for _, r := range wire.Resources {
		r.Ref, r.Tags, r.Sensitive = r.Type+"["+r.Title+"]", set(r.Tags), set(r.Secrets)
		if r.Parameters == nil {
			r.Parameters = map[string]orderedJSON{}
		}
		result.Resources = append(result.Resources, r.resourceOutcome)
	}
	for _, edge := range compiled.Edges {
		result.Edges = append(result.Edges, edge.Source.String()+" contains "+edge.Target.String())
	}
	slices.Sort(result.Edges)
	return result
}

// Puppet refuses such a template, so there is no recorded case.
func TestAByteOrderMarkDoesNotReachTheOutputOfEPP(t *testing.T) {
	const code = "if epp('web/t.epp') != 'a' { fail('the mark was rendered') }\n-- modules/web/templates/t.epp --\n\uFEFF<%- | $text = a | -%>\n<%= $text -%>\n"
	if _, err := open(t, code).Compile(t.Context(), lang.Node{Name: "n"}); err != nil {
		t.Error(err)
	}
}
