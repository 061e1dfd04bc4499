package value

import "strings"

// Type is a data type, such as Integer[1, 9]. Types are values too; the
// TypeName of each is "Type", and its text is the expression that makes it.
type Type interface {
	Value
	// IsInstance reports whether v is of this type.
	IsInstance(v Value) bool
}

// Reference is a resource or class reference, which in Puppet is a type.
//
//	Resource     Reference{}
//	File         Reference{Type: "File"}
//	File['/a']   Reference{Type: "File", Title: "/a"}
//	Class['a']   Reference{Type: "Class", Title: "a"}
//
// Each segment of Type is capitalised. The title of a class is in lower case.
type Reference struct {
	Type  string
	Title string
	// Passed is set once the reference has been passed as a resource's parameter. It changes only what String returns,
	// which is then the catalog's form: File[/a], without quotes.
	Passed bool
}

// NewReference returns the reference to a resource, normalizing the spelling of its type, and of its title if it is a class.
// The title may be empty.
func NewReference(typeName, title string) Reference {
	typeName = Capitalize(typeName)
	if typeName == "Class" {
		title = strings.ToLower(strings.TrimPrefix(title, "::"))
	}
	return Reference{Type: typeName, Title: title}
}

// Capitalize spells a name as references do: "::apache::vhost" becomes "Apache::Vhost".
func Capitalize(name string) string {
	name = strings.TrimPrefix(name, "::")
	// A constant capacity keeps the buffer on the stack, so a name that is already capitalised costs no allocation.
	spelled := make([]byte, 0, 64)
	spelled = append(spelled, name...)
	for i, c := range spelled {
		c = lowerASCII(c)
		startsSegment := i == 0 || i > 1 && name[i-1] == ':' && name[i-2] == ':'
		if startsSegment && 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		spelled[i] = c
	}
	if string(spelled) == name {
		return name
	}
	return string(spelled)
}

// TypeName implements [Value].
func (Reference) TypeName() string { return "Type" }

// IsInstance implements [Type]. Resources live in the catalog, so no value is one.
func (Reference) IsInstance(Value) bool { return false }

// Key implements [Keyed].
func (r Reference) Key() string { return r.Type + "[" + r.Title }

func (r Reference) String() string {
	switch {
	case r.Type == "":
		return "Resource"
	case r.Passed && r.Type == "Class":
		return "Class[" + Capitalize(r.Title) + "]"
	case r.Passed:
		return r.Type + "[" + r.Title + "]"
	case r.Title == "":
		return r.Type
	case r.Type == "Class":
		return "Class[" + r.Title + "]"
	}
	return r.Type + "[" + quote(r.Title) + "]"
}
