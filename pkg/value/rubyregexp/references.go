package rubyregexp

import (
	"errors"
	"slices"
)

// checkReferences rejects two kinds of back-reference, which the engines match differently from Ruby. One is inside
// the group that it refers to. The other is in the same loop as its group, where the loop's body can be empty.
func (t *tree) checkReferences(n *node) error {
	switch {
	case n.op == opGroup && n.number > 0 && t.refersTo(n, n):
		return errors.New("a reference within its own group is not supported")
	case n.op == opRepeat && n.max != 1 && n.children[0].canBeEmpty():
		isReferredTo := func(group *node) bool { return group.op == opGroup && group.number > 0 && t.refersTo(n, group) }
		if n.contains(isReferredTo) {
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
	return part.contains(func(n *node) bool {
		if n.op != opReference {
			return false
		}
		return n.number == group.number || t.names != nil && n.text == t.names[group.number-1]
	})
}

// contains reports whether n or a node within it passes a test.
func (n *node) contains(test func(*node) bool) bool {
	return test(n) || slices.ContainsFunc(n.children, func(child *node) bool { return child.contains(test) })
}
