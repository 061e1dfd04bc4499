package inventory

// This file finds the content that show_diff => false makes secret.

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// parameterOf is one parameter of one resource.
type parameterOf struct {
	resource *catalog.Resource
	name     string
}

// hiddenContent returns the parameters that hold the content of a resource whose show_diff is off. They include the
// parameters of a concat file's fragments, and of the classes and defined resources that passed the same text on.
func hiddenContent(c *catalog.Catalog) map[parameterOf]bool {
	hidden := map[parameterOf]bool{}
	texts := map[value.String]bool{}
	concatKeys := hiddenConcatKeys(c)
	for _, r := range c.Resources {
		if !hidesDiff(r) && !isFragmentOf(r, concatKeys) {
			continue
		}
		// These hold the content of a file or a fragment, of an INI setting, and of an edit by Augeas.
		for _, name := range []string{"content", "value", "changes"} {
			v, isSet := r.Parameters.Lookup(name)
			if !isSet {
				continue
			}
			hidden[parameterOf{resource: r, name: name}] = true
			if text, isText := v.(value.String); isText {
				texts[text] = true
			}
		}
	}
	if len(texts) == 0 {
		return hidden
	}
	for _, r := range c.Resources {
		if r.Kind != catalog.KindDefined && r.Kind != catalog.KindClass {
			continue
		}
		// Only these names count, so that a setting such as "localhost" does not hide every parameter that equals it.
		for _, name := range []string{"content", "value"} {
			v, _ := r.Parameters.Lookup(name)
			if text, isText := v.(value.String); isText && texts[text] {
				hidden[parameterOf{resource: r, name: name}] = true
			}
		}
	}
	return hidden
}

func hidesDiff(r *catalog.Resource) bool {
	shown, isSet := r.Parameters.Lookup("show_diff")
	return isSet && slices.Contains([]string{"false", "no", "md5"}, shown.String())
}

// hiddenConcatKeys returns the titles, paths and tags by which a fragment can belong to a concat file whose show_diff is off.
func hiddenConcatKeys(c *catalog.Catalog) map[string]bool {
	keys := map[string]bool{}
	for _, r := range c.Resources {
		if r.Type != "Concat_file" || !hidesDiff(r) {
			continue
		}
		keys[r.Title] = true
		for _, key := range textsOf(r, "path", "tag") {
			keys[key] = true
		}
	}
	return keys
}

func isFragmentOf(r *catalog.Resource, concatKeys map[string]bool) bool {
	isHiddenKey := func(key string) bool { return concatKeys[key] }
	return r.Type == "Concat_fragment" && slices.ContainsFunc(textsOf(r, "target", "tag"), isHiddenKey)
}

// textsOf returns the values of some parameters, each of which may be a list.
func textsOf(r *catalog.Resource, names ...string) []string {
	var texts []string
	for _, name := range names {
		v, isSet := r.Parameters.Lookup(name)
		if !isSet {
			continue
		}
		for _, element := range value.Flatten(v) {
			texts = append(texts, element.String())
		}
	}
	return texts
}
