package augeas

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// condition is an onlyif: a test of the nodes that a path matches.
type condition struct {
	path  string
	holds func(nodes []node) (bool, error)
}

// node is a node of the Augeas tree.
type node struct{ path, value string }

func parseCondition(text, context string) (*condition, error) {
	w := &scanner{rest: strings.TrimSpace(text), context: context}
	verb := w.bare()
	c := &condition{path: w.path()}
	switch verb {
	case "get":
		compare := w.comparison()
		wanted := w.text()
		c.holds = func(nodes []node) (bool, error) {
			if len(nodes) == 0 {
				return compare("", wanted)
			}
			return compare(nodes[0].value, wanted)
		}
	case "match":
		c.holds = w.listTest(func(n node) string { return n.path })
	case "values":
		c.holds = w.listTest(func(n node) string { return n.value })
	default:
		w.fail("it does not start with get, match or values")
	}
	return c, w.err
}

// comparison reads an operator, and returns a function that applies it. The operators
// with < or > compare numerically if both sides are numbers.
func (w *scanner) comparison() func(found, wanted string) (bool, error) {
	operator := w.takeRun("=!~<>")
	if !slices.Contains([]string{"==", "!=", "=~", "<", "<=", ">", ">="}, operator) {
		w.fail("a comparison such as == is missing")
	}
	return func(found, wanted string) (bool, error) {
		if operator == "=~" {
			pattern, err := rubyregexp.Compile(wanted, 0)
			if err != nil {
				return false, err
			}
			return pattern.MatchString(found)
		}
		order := strings.Compare(found, wanted)
		x, foundErr := strconv.ParseFloat(found, 64)
		y, wantedErr := strconv.ParseFloat(wanted, 64)
		if foundErr == nil && wantedErr == nil && strings.ContainsAny(operator, "<>") {
			order = cmp.Compare(x, y)
		}
		if operator == "!=" {
			return order != 0, nil
		}
		// order is -1, 0 or 1, which picks "<", "=" or ">". The comparison holds if the operator contains that character.
		return strings.IndexByte(operator, "<=>"[order+1]) >= 0, nil
	}
}

// listTest reads the test that follows "match PATH" or "values PATH". pick chooses which part of each node is tested.
func (w *scanner) listTest(pick func(node) string) func([]node) (bool, error) {
	var test func(found []string) (bool, error)
	verb := w.takeRun("abcdefghijklmnopqrstuvwxyz_")
	switch verb {
	case "size":
		compare := w.comparison()
		wanted := w.bare()
		test = func(found []string) (bool, error) { return compare(strconv.Itoa(len(found)), wanted) }
	case "include", "not_include":
		wanted := w.text()
		test = func(found []string) (bool, error) { return slices.Contains(found, wanted) == (verb == "include"), nil }
	default:
		operator := w.take(min(2, len(w.rest)))
		if verb != "" || operator != "==" && operator != "!=" {
			w.fail("size, include, not_include, == or != must follow the path")
		}
		wanted := w.list()
		test = func(found []string) (bool, error) { return slices.Equal(found, wanted) == (operator == "=="), nil }
	}
	return func(nodes []node) (bool, error) {
		found := make([]string, len(nodes))
		for i, n := range nodes {
			found[i] = pick(n)
		}
		return test(found)
	}
}

// list reads ['a', "b"].
func (w *scanner) list() []string {
	if !strings.HasPrefix(w.rest, "[") || !strings.HasSuffix(w.rest, "]") {
		w.fail("an array in brackets must follow the comparison")
		return nil
	}
	var elements []string
	w.rest = strings.TrimSpace(w.rest[1 : len(w.rest)-1])
	for w.rest != "" {
		elements = append(elements, w.text())
		w.rest = strings.TrimLeft(w.rest, ", \t")
	}
	return elements
}

// parseMatches reads the output of augtool's match command. A value may go on over several lines.
func parseMatches(output string) []node {
	var nodes []node
	for line := range strings.SplitSeq(strings.TrimSuffix(output, "\n"), "\n") {
		path, value, found := strings.Cut(line, " = ")
		switch {
		case found && strings.HasPrefix(path, "/") && value == "(none)":
			nodes = append(nodes, node{path: path})
		case found && strings.HasPrefix(path, "/"):
			nodes = append(nodes, node{path: path, value: value})
		case nodes != nil:
			nodes[len(nodes)-1].value += "\n" + line
		}
	}
	return nodes
}
