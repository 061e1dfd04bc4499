package selinux

import (
	"cmp"
	"strings"
)

// Label is a security context, such as system_u:object_r:etc_t:s0. A part that is empty is not known, or not managed.
type Label struct{ User, Role, Type, Range string }

// ParseLabel splits a label into its parts. The range may have colons of its own.
func ParseLabel(text string) Label {
	var label Label
	label.User, text, _ = strings.Cut(text, ":")
	label.Role, text, _ = strings.Cut(text, ":")
	label.Type, label.Range, _ = strings.Cut(text, ":")
	return label
}

func (l Label) String() string {
	return strings.TrimSuffix(l.User+":"+l.Role+":"+l.Type+":"+l.Range, ":")
}

// IsEmpty reports whether no part is set.
func (l Label) IsEmpty() bool { return l == Label{} }

// Or fills the empty parts from another label.
func (l Label) Or(other Label) Label {
	return Label{
		User:  cmp.Or(l.User, other.User),
		Role:  cmp.Or(l.Role, other.Role),
		Type:  cmp.Or(l.Type, other.Type),
		Range: cmp.Or(l.Range, other.Range),
	}
}
