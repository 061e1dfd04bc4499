package value

import "fmt"

// Unknown stands among a node's facts, at any depth, in place of a value that
// could not be gathered. It is not undef: the fact may well exist, so whatever
// would look at it fails with [Unknown.Err].
type Unknown struct {
	// Fact is the name of the fact, or the dotted path of a value inside one.
	Fact string
	// Cause says why it could not be gathered.
	Cause string
}

// TypeName implements [Value].
func (Unknown) TypeName() string { return "Unknown" }

// String is for people to read. Code never gets to interpolate it.
func (u Unknown) String() string { return "unknown (" + u.Cause + ")" }

// Err returns the error of reading the fact.
func (u Unknown) Err() error {
	return fmt.Errorf("the fact '%s' is unknown: %s", u.Fact, u.Cause)
}
