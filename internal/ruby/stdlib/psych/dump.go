package psych

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// dumpFunction is YAML.dump, which takes a value, perhaps a stream, and perhaps options.
func dumpFunction(c vm.Call) vm.Value {
	stream := c.Arg(1)
	options := c.Arg(2)
	if _, isHash := stream.(*vm.Hash); isHash {
		options = stream
		stream = nil
	}
	d := dumper{Machine: c.Machine, seen: map[vm.Value]*yaml.Node{}}
	if options != nil {
		d.readOptions(c.ToHash(options))
	}
	root := d.node(c.Args[0], 0)
	text := vm.NewString(d.options.Emit(root))
	if stream == nil {
		return text
	}
	// The count of bytes is not used, but a count that is not an integer raises an error.
	c.ToInt(c.Send(stream, "write", text))
	return stream
}

type dumper struct {
	*vm.Machine
	options rubyyaml.DumpOptions
	seen    map[vm.Value]*yaml.Node
	anchors int
	// size estimates the length of the document so far.
	size int
}

// readOptions reads the options of a call. Like Psych, it ignores unknown keys.
func (d *dumper) readOptions(options *vm.Hash) {
	for key, v := range options.All(d.Machine) {
		name, _ := key.(vm.Symbol)
		number, isNumber := v.(int)
		switch {
		case name == "indentation" && isNumber && 0 <= number && number <= math.MaxInt32:
			d.options.Indentation = number
		case name == "line_width" && isNumber && (number == -1 || 0 < number && number <= math.MaxInt32):
			d.options.LineWidth = number
		case name == "indentation", name == "line_width", name == "version", (name == "canonical" || name == "header") && vm.Truthy(v):
			d.Refuse("this value of the option %s of to_yaml", name)
		}
	}
}

func plain(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func tagged(tag, text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: text}
}

// charge counts text that is written at some depth, where each of its words may start an indented line.
func (d *dumper) charge(text string, depth int) {
	const widestStep = 9
	lines := 1 + strings.Count(text, " ") + strings.Count(text, "\n")
	step := min(max(d.options.Indentation, 2), widestStep)
	size := len(text) + lines*depth*step
	d.size += size
	d.Spend(1)
	d.SpendBytes(size)
	d.CheckBytes(d.size)
}

func (d *dumper) node(v vm.Value, depth int) *yaml.Node {
	if depth > vm.MaxNesting {
		d.Refuse("to_yaml of a value that nests more than %d deep", vm.MaxNesting)
	}
	node := d.newNode(v, depth)
	if strings.ContainsAny(node.Value, "\u2028\u2029") {
		d.Refuse("to_yaml of Unicode's line and paragraph separators")
	}
	d.charge(node.Value, depth)
	return node
}

func (d *dumper) newNode(v vm.Value, depth int) *yaml.Node {
	switch v := v.(type) {
	case nil:
		return plain("")
	case bool, int, *big.Int:
		return plain(d.ToS(v))
	case float64:
		names := strings.NewReplacer("NaN", ".nan", "Infinity", ".inf")
		return plain(names.Replace(d.ToS(v)))
	case vm.Symbol:
		return d.symbol(string(v))
	case *vm.String:
		d.checkPlain(v, "String")
		return d.text(v)
	}
	if earlier := d.seen[v]; earlier != nil {
		if earlier.Anchor == "" {
			d.anchors++
			earlier.Anchor = strconv.Itoa(d.anchors)
		}
		return &yaml.Node{Kind: yaml.AliasNode, Value: earlier.Anchor, Alias: earlier}
	}
	node := &yaml.Node{}
	d.seen[v] = node
	switch v := v.(type) {
	case *vm.Array:
		d.checkPlain(v, "Array")
		node.Kind = yaml.SequenceNode
		for _, item := range v.Items {
			node.Content = append(node.Content, d.node(item, depth+1))
		}
	case *vm.Hash:
		d.checkPlain(v, "Hash")
		node.Kind = yaml.MappingNode
		for key, item := range v.All(d.Machine) {
			node.Content = append(node.Content, d.node(key, depth+1), d.node(item, depth+1))
		}
	case *vm.Regexp:
		d.checkPlain(v, "Regexp")
		*node = *tagged("!ruby/regexp", d.Inspect(v))
	default:
		d.Refuse("to_yaml of a %s", d.ClassName(d.ClassOf(v)))
	}
	return node
}

// checkPlain refuses an object for which Psych would write a class or instance variables.
func (d *dumper) checkPlain(v vm.Value, class string) {
	if d.ClassOf(v) != d.Class(class) || len(d.InstanceVariableNames(v)) > 0 || d.RespondsTo(v, "encode_with") {
		d.Refuse("to_yaml of a %s that is more than plain data", class)
	}
}

func (d *dumper) symbol(name string) *yaml.Node {
	if name == "" {
		return tagged("!ruby/symbol", "")
	}
	return tagged("!", ":"+name)
}

func (d *dumper) text(text *vm.String) *yaml.Node {
	if !text.IsValid() {
		d.Raise("ArgumentError", "invalid byte sequence in UTF-8")
	}
	if text.Encoding == vm.Binary && !text.IsASCII() {
		return rubyyaml.Binary(text.Text())
	}
	checkUsual(d.Machine, text.Text())
	return d.options.Text(text.Text())
}
