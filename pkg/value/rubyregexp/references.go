package rubyregexp

import (
	"errors"
	"slices"
)

// checkReferences rejects the back-references on which the engines differ from Ruby: one within the
// group that it names, and one that shares with that group a loop whose body can match nothing.
func (t *tree) checkReferences(n *node) error {
	switch {
	case n.op == opGroup && n.number > 0 && t.refersTo(n, n):
		return errors.New("a reference within its own group is not supported")
	case n.op == opRepeat && n.max != 1 && n.children[0].canBeEmpty():
		if n.holds(func(group *node) bool { return group.op == opGroup && group.number > 0 && t.refersTo(n, group) }) {
			return errors.New("a reference to a group of the same loop is not supported if the loop's body can be empty")
		}
	}
	for _, child := range n.children {
		if err := t.checkReferences(child); err != nil {
			return err
		}
	}
	return nil
}

// refersTo reports whether a part of the pattern has a reference to a group.
func (t *tree) refersTo(part, group *node) bool {
	return part.holds(func(n *node) bool {
		return n.op == opReference && (n.number == group.number || t.names != nil && n.text == t.names[group.number-1])
	})
}

// holds reports whether n or a node within it passes a test.
func (n *node) holds(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.children, func(child *node) bool { return child.holds(test) })
}
