package plugins

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// typeOutline holds the parts of a type that a compile needs.
type typeOutline struct {
	Attributes     []string
	Namevars       []string
	Secrets        []string
	Patterns       []titlePattern
	SharedIdentity bool
	// NoValidTitle is set for a type with no namevar, or with several and no title patterns.
	NoValidTitle bool
}

type titlePattern struct {
	Flags  rubyregexp.Flags
	Source string
	Groups []string
}

// Schema returns the schema of the type that a Ruby file declares, unless .resource_types has it.
func (b *Bridge) Schema(scope function.Scope, name, path string) (*resource.Schema, error) {
	o, err := b.generatedOutline(name)
	if o == nil && err == nil {
		o, err = b.declaredOutline(scope, name, path)
	}
	if err != nil {
		return nil, err
	}
	return o.schema(name)
}

// providerFiles lists the Ruby files of a type's providers, in all modules.
func (b *Bridge) providerFiles(typeName string) []string {
	var paths []string
	for _, lib := range b.runtime.LibDirs() {
		dir := filepath.Join(lib, "puppet", "provider", typeName)
		// Most modules have no such folder.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".rb" && !entry.IsDir() {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// describeProviders gives each provider's file, and whether it adds attributes to the type. Only such a file has to be run.
func (b *Bridge) describeProviders(typeName string) (value.Value, error) {
	described := value.Array{}
	for _, path := range b.providerFiles(typeName) {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, ruby.Fatal{Err: err}
		}
		described = append(described, value.Array{value.String(path), value.Boolean(addsAttributes(text))})
	}
	return described, nil
}

// addsAttributes reports whether a provider's source calls newparam or newproperty outside a comment.
func addsAttributes(source []byte) bool {
	// Few providers get past the first test, so the pattern is seldom compiled.
	if !bytes.Contains(source, []byte("newp")) {
		return false
	}
	return regexp.MustCompile(`(?m)^[^#\n]*\bnew(param|property)\b`).Match(source)
}

// declaredOutline reads the result of Bunraku::Operations.describe_type.
func (b *Bridge) declaredOutline(scope function.Scope, name, path string) (*typeOutline, error) {
	request := ruby.Request{
		Plugin: path, What: "the declaration of the type " + name, Operation: "describe_type", Args: value.Strings(name, path),
	}
	answer, err := b.call(scope, diag.Pos{}, request)
	if err != nil {
		return nil, err
	}
	description := answer.(value.Array)
	attributes, titlePatterns, isomorphic := description[0], description[1], description[2]
	o := &typeOutline{SharedIdentity: !value.Truthy(isomorphic)}
	for _, attribute := range attributes.(value.Array) {
		about := attribute.(value.Array)
		attributeName, isNamevar, isSecret := about[0].String(), value.Truthy(about[1]), value.Truthy(about[2])
		o.addAttribute(attributeName, isNamevar)
		if isSecret {
			o.Secrets = append(o.Secrets, attributeName)
		}
	}
	patterns, hasPatterns := titlePatterns.(value.Array)
	o.NoValidTitle = hasPatterns && len(patterns) == 0
	for _, pattern := range patterns {
		pair := pattern.(value.Array)
		source, groups := pair[0], pair[1]
		o.addPattern(source, value.Flatten(groups))
	}
	return o, nil
}

func (o *typeOutline) addAttribute(name string, namevar bool) {
	o.Attributes = append(o.Attributes, name)
	if namevar {
		o.Namevars = append(o.Namevars, name)
	}
}

func (o *typeOutline) addPattern(source value.Value, groups value.Array) {
	pattern := titlePattern{Source: source.String()}
	if literal, ok := source.(value.Regexp); ok {
		pattern.Source = literal.Source()
		pattern.Flags = literal.Flags()
	}
	for _, group := range groups {
		pattern.Groups = append(pattern.Groups, group.String())
	}
	o.Patterns = append(o.Patterns, pattern)
}

func (o *typeOutline) schema(name string) (*resource.Schema, error) {
	schema := &resource.Schema{Name: name, SharedIdentity: o.SharedIdentity}
	// If there are several namevars, "name" is the main one.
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
		if regexps[i].Regexp, err = rubyregexp.Compile(pattern.Source, pattern.Flags); err != nil {
			return nil, fmt.Errorf("a title pattern of the type %s: %w", name, err)
		}
	}
	if len(regexps) > 0 || o.NoValidTitle {
		schema.ParseTitle = func(title string) *value.Hash { return o.parseTitle(regexps, title) }
	}
	return schema, nil
}

// parseTitle uses the first pattern that matches. A pattern that times out counts as not matching.
func (o *typeOutline) parseTitle(regexps []value.Regexp, title string) *value.Hash {
	for i, compiled := range regexps {
		match, _ := compiled.Find(title, 0)
		if match == nil {
			continue
		}
		names := o.Patterns[i].Groups
		implied := value.NewHash(len(names))
		// Group 0 is the whole match, which has no name.
		count := min(len(names), match.Len()-1)
		for n, name := range names[:count] {
			if text, matched := match.Group(n + 1); matched {
				implied.Put(name, value.String(text))
			}
		}
		return implied
	}
	return nil
}
