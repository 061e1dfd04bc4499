package psych

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	byteOrderMark = "\uFEFF"
	// bytesPerStep is low because the tree of a document is many times larger than its text.
	bytesPerStep = 4
)

// loader turns one document into Ruby's values. An alias is the very object that it names, so it costs nothing.
type loader struct {
	*vm.Machine
	trusted, aliases, symbolize, freeze bool
	// classes and symbols are the names that are permitted. If symbols is empty, any symbol is permitted.
	classes, symbols   []string
	filename, fallback vm.Value
	anchored           map[*yaml.Node]vm.Value
}

func (l *loader) document(text string) vm.Value {
	l.Spend(len(text) / bytesPerStep)
	root := l.parse(text)
	if root == nil {
		return l.fallback
	}
	return l.load(root)
}

func (l *loader) permit(class string) {
	if !l.trusted && !slices.Contains(l.classes, class) {
		l.Raise("Psych::DisallowedClass", "Tried to load unspecified class: %s", class)
	}
}

// tagOf returns the tag that was written on a node, or "".
func tagOf(node *yaml.Node) string {
	if node.Style&yaml.TaggedStyle == 0 && node.Tag != "!" {
		return ""
	}
	return node.Tag
}

func (l *loader) load(node *yaml.Node) vm.Value {
	var v vm.Value
	switch node.Kind {
	case yaml.AliasNode:
		if !l.aliases {
			l.Raise("Psych::BadAlias", "Unknown alias: %s", node.Value)
		}
		v = l.anchored[node.Alias]
	case yaml.MappingNode:
		v = l.mapping(node)
	case yaml.SequenceNode:
		v = l.sequence(node)
	default:
		v = l.scalar(node)
		l.remember(node, v)
	}
	if l.freeze {
		l.Freeze(v)
	}
	return v
}

func (l *loader) remember(node *yaml.Node, v vm.Value) {
	if node.Anchor == "" {
		return
	}
	if l.anchored == nil {
		l.anchored = map[*yaml.Node]vm.Value{}
	}
	l.anchored[node] = v
}

// checkCollection stops at a tag that asks for more than a plain array or hash. Psych ignores tags that it does not know.
func (l *loader) checkCollection(node *yaml.Node) {
	tag := tagOf(node)
	if tag == "" || tag == "!!map" || tag == "!!seq" {
		return
	}
	class, isObject := strings.CutPrefix(tag, "!ruby/object:")
	if isObject && node.Kind == yaml.MappingNode && class != "" {
		l.permit(class)
	}
	name := strings.TrimLeft(tag, "!")
	for _, special := range []string{"ruby/", "set", "omap", "str", "map:", "seq:"} {
		if strings.HasPrefix(name, special) {
			l.Refuse("the YAML tag %s", tag)
		}
	}
}

func (l *loader) sequence(node *yaml.Node) vm.Value {
	l.checkCollection(node)
	l.CheckLength(len(node.Content))
	array := vm.NewArray(make([]vm.Value, 0, len(node.Content))...)
	l.remember(node, array)
	for _, element := range node.Content {
		item := l.load(element)
		// An alias within the array may have frozen it.
		l.Modify(array)
		array.Items = append(array.Items, item)
	}
	return array
}

func (l *loader) mapping(node *yaml.Node) vm.Value {
	l.checkCollection(node)
	hash := vm.NewSizedHash(len(node.Content) / 2)
	l.remember(node, hash)
	for pair := range slices.Chunk(node.Content, 2) {
		key := l.load(pair[0])
		v := l.load(pair[1])
		// An alias within the hash may have frozen it.
		l.Modify(hash)
		text, isText := key.(*vm.String)
		switch {
		case !isText:
		case text.Text() == "<<" && tagOf(pair[0]) != "!!str":
			if l.merge(hash, pair[1], v) {
				continue
			}
		case l.symbolize:
			key = l.Send(text, "to_sym")
		case pair[0].Kind == yaml.ScalarNode && pair[0].Anchor == "":
			// Nothing else holds this string, so freezing it spares the hash a copy.
			text.Frozen = true
		}
		hash.Set(l.Machine, key, v)
	}
	return hash
}

// merge brings in the value of a merge key, and reports whether that is a hash or a written list of hashes.
// Unlike the standard, Psych lets a merge replace the keys that stand before it.
func (l *loader) merge(target *vm.Hash, node *yaml.Node, v vm.Value) bool {
	sources := []vm.Value{v}
	if node.Kind == yaml.SequenceNode {
		sources = v.(*vm.Array).Items
	}
	merged := vm.NewHash()
	for _, source := range slices.Backward(sources) {
		hash, ok := source.(*vm.Hash)
		if !ok {
			return false
		}
		l.copyEntries(merged, hash)
	}
	l.copyEntries(target, merged)
	return true
}

func (l *loader) copyEntries(target, source *vm.Hash) {
	l.Spend(source.Len())
	for key, v := range source.All(l.Machine) {
		target.Set(l.Machine, key, v)
	}
}
