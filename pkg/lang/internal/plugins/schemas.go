package plugins

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/atomicfile"
	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// cacheFormat is part of each cached file's name, so a release never reads another format's.
const cacheFormat = 2

// outline is what a compile needs to know of a type.
type outline struct {
	Attributes     []string       `json:"attributes"`
	Namevars       []string       `json:"namevars"`
	Secrets        []string       `json:"secrets"`
	Patterns       []titlePattern `json:"patterns"`
	SharedIdentity bool           `json:"shared_identity"`
}

type titlePattern struct {
	Source string   `json:"source"`
	Groups []string `json:"groups"`
}

// Schema returns the schema of the type that a Ruby file defines. It starts
// Ruby only if neither .resource_types nor the cache has it.
func (b *Bridge) Schema(scope function.Scope, name, path string) (*resource.Schema, error) {
	o, err := b.generatedOutline(name)
	if o == nil && err == nil {
		o, err = b.cachedOutline(scope, name, path)
	}
	if err != nil {
		return nil, err
	}
	hasProviders := func(dir string) bool { return environment.Exists(filepath.Join(dir, "puppet", "provider", name)) }
	dirs, _ := environment.Cached(b.env, "lib", func() ([]string, error) { return LibDirs(b.env), nil })
	if slices.ContainsFunc(dirs, hasProviders) {
		o.Attributes = append(o.Attributes, "provider")
	}
	return o.schema(name)
}

func (b *Bridge) cachedOutline(scope function.Scope, name, path string) (*outline, error) {
	if b.cacheDir == "" {
		return b.askOutline(scope, name, path)
	}
	lib := filepath.Dir(filepath.Dir(filepath.Dir(path)))
	file := filepath.Join(b.cacheDir, fmt.Sprintf("type-%d-%s-%x.json", cacheFormat, name, b.digest(lib)))
	var o *outline
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &o) == nil && o != nil {
		return o, nil
	}
	o, err := b.askOutline(scope, name, path)
	if data, _ := json.Marshal(o); err == nil && os.MkdirAll(b.cacheDir, 0o755) == nil {
		// Without the cache the next compile is only slower.
		_ = atomicfile.Write(file, data, 0o644)
	}
	return o, err
}

// digest covers a module's whole lib folder, since a type may require any of it.
func (b *Bridge) digest(lib string) [sha256.Size]byte {
	sum, _ := environment.Cached(b.env, lib, func() ([sha256.Size]byte, error) {
		var all []byte
		err := filepath.WalkDir(lib+string(filepath.Separator), func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path)
			all = fmt.Appendf(all, "%s %x\n", path[len(lib):], sha256.Sum256(content))
			return nil
		})
		return sha256.Sum256(all), err
	})
	return sum
}

func (b *Bridge) askOutline(scope function.Scope, name, path string) (*outline, error) {
	what := fmt.Sprintf("the resource type %s is written in Ruby (%s)", name, path)
	answer, err := b.call(scope, diag.Pos{}, what, "describe_type", value.String(name), value.String(path))
	if err != nil {
		return nil, err
	}
	field := func(name string) value.Value { v, _ := answer.(*value.Hash).Lookup(name); return v }
	o := &outline{SharedIdentity: value.Truthy(field("shared_identity"))}
	for _, attribute := range field("attributes").(value.Array) {
		about := attribute.(value.Array)
		o.addAttribute(about[0].String(), value.Truthy(about[1]))
		if value.Truthy(about[2]) {
			o.Secrets = append(o.Secrets, about[0].String())
		}
	}
	patterns, _ := field("title_patterns").(value.Array)
	for _, pattern := range patterns {
		o.addPattern(pattern.(value.Array)[0], value.Flatten(pattern.(value.Array)[1]))
	}
	return o, nil
}

func (o *outline) addAttribute(name string, namevar bool) {
	if o.Attributes = append(o.Attributes, name); namevar {
		o.Namevars = append(o.Namevars, name)
	}
}

func (o *outline) addPattern(regexp value.Value, groups value.Array) {
	pattern := titlePattern{Source: regexp.String()}
	if literal, ok := regexp.(value.Regexp); ok {
		pattern.Source = literal.Source()
	}
	for _, group := range groups {
		pattern.Groups = append(pattern.Groups, group.String())
	}
	o.Patterns = append(o.Patterns, pattern)
}

func (o *outline) schema(name string) (*resource.Schema, error) {
	schema := &resource.Schema{Name: name, SharedIdentity: o.SharedIdentity}
	// Of several namevars, "name" is the main one.
	if slices.Contains(o.Namevars, "name") {
		schema.Attributes = append(schema.Attributes, resource.Attribute{Name: "name", Namevar: true})
	}
	for _, attribute := range o.Attributes {
		if _, listed := schema.Attribute(attribute); !listed {
			schema.Attributes = append(schema.Attributes, resource.Attribute{
				Name: attribute, Namevar: slices.Contains(o.Namevars, attribute), Secret: slices.Contains(o.Secrets, attribute),
			})
		}
	}
	regexps := make([]value.Regexp, len(o.Patterns))
	for i, pattern := range o.Patterns {
		var err error
		if regexps[i], err = value.NewRegexp(pattern.Source); err != nil {
			return nil, fmt.Errorf("a title pattern of the type %s: %w", name, err)
		}
	}
	if len(regexps) > 0 {
		schema.ParseTitle = func(title string) *value.Hash { return o.parseTitle(regexps, title) }
	}
	return schema, nil
}

// parseTitle uses the first pattern that matches. One that takes too long does not.
func (o *outline) parseTitle(regexps []value.Regexp, title string) *value.Hash {
	for i, regexp := range regexps {
		match, _ := regexp.Find(title, 0)
		if match == nil {
			continue
		}
		implied := value.NewHash(len(o.Patterns[i].Groups))
		for n, name := range o.Patterns[i].Groups[:min(len(o.Patterns[i].Groups), match.Len()-1)] {
			if text, matched := match.Group(n + 1); matched {
				implied.Put(name, value.String(text))
			}
		}
		return implied
	}
	return nil
}
