package eval

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// visibleVariables holds copies of the tables of variables that a scope sees, innermost first. It shares their entries.
type visibleVariables struct {
	tables []visibleTable
	// own is how many of the tables belong to the scope itself.
	own     int
	changes *valuetree.Changes
}

type visibleTable struct {
	table.Of[value.Value]
	// definition is the class or defined type whose scope has the table. It is nil for a lambda or the top scope.
	definition *loader.Definition
}

// VisibleVariables implements [function.Scope].
func (s *scope) VisibleVariables() function.Visible {
	// Most code sees its own scope, the node's and the top, and perhaps a lambda's.
	const usualTables = 4
	found := &visibleVariables{changes: &s.changes, tables: make([]visibleTable, 0, usualTables)}
	found.add(s)
	found.own = len(found.tables)
	for outer := s.outer; outer != nil; outer = outer.outer {
		found.add(outer)
	}
	return found
}

func (v *visibleVariables) add(s *scope) {
	for f := s.locals; f != nil; f = f.outer {
		v.tables = append(v.tables, visibleTable{Of: f.variables})
	}
	v.tables = append(v.tables, visibleTable{Of: s.variables, definition: s.container.kind.definition})
}

// Own implements [function.Visible].
func (v *visibleVariables) Own() function.Visible {
	return &visibleVariables{tables: v.tables[:v.own], own: v.own, changes: v.changes}
}

// Lookup implements [function.Visible].
func (v *visibleVariables) Lookup(name string) value.Value {
	for i := range v.tables {
		if found := v.tables[i].Find(name); found != nil {
			return v.changes.Current(*found)
		}
	}
	return value.Undef{}
}

// Hash implements [function.Visible].
func (v *visibleVariables) Hash() *value.Hash {
	outermost := &v.tables[len(v.tables)-1]
	all := value.NewHash(len(outermost.Entries()))
	for _, variables := range slices.Backward(v.tables) {
		for _, name := range variables.leadingNames() {
			if found := variables.Find(name); found != nil {
				all.Put(name, *found)
			}
		}
		// A name that is there already keeps its place.
		for _, entry := range variables.Entries() {
			all.Put(entry.Name, v.changes.Current(entry.Value))
		}
	}
	return all
}

// leadingNames lists the variables that Puppet has first in a scope. Its parameters stand in the order of their declaration, while
// the table has those that were given before those that got a default.
func (t *visibleTable) leadingNames() []string {
	if t.definition == nil {
		return nil
	}
	names := []string{"module_name", "caller_module_name", "title", "name"}
	return append(names, parameterNames(t.definition.Parameters)...)
}
