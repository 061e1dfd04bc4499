// Package style_test checks the rules for this module's Go code that no linter has.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

const moduleRoot = "../.."

// A reader takes the statement before the semicolon of an `if` or a `switch` for a part of the test.
// An assignment that the test does not use is easily missed there, and belongs on a line of its own.
func TestNoConditionHidesAnUnrelatedAssignment(t *testing.T) {
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := path != moduleRoot && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if entry.IsDir() || filepath.Ext(path) != ".go" {
			return nil
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, found := range unrelatedAssignments(file) {
			t.Errorf("%s: the condition does not use this assignment; give it a line of its own", positions.Position(found))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestUnrelatedAssignmentsAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}":                0,
		"if a.b, _ = f(); len(a.b) > 0 {}":            0,
		"switch n := f(); { case ok: case n > 0: }":   0,
		"switch v := f(); v.(type) {}":                0,
		"if a = f(); err != nil {}":                   1,
		"if a.b = f(); a.c {}":                        1,
		"if b := f(); a.b { g(b) }":                   1,
		"if n++; ok {}":                               1,
		"if ok {} else if a := f(); ok { g(a) }":      1,
		"switch a := f(); b { case 1: g(a) }":         1,
		"switch a := f(); v.(type) { default: g(a) }": 1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+statement+" }", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(unrelatedAssignments(file)); got != want {
			t.Errorf("%s: found %d, want %d", statement, got, want)
		}
	}
}

// unrelatedAssignments returns the places of the init statements that assign nothing which their condition uses.
func unrelatedAssignments(file *ast.File) []token.Pos {
	var found []token.Pos
	ast.Inspect(file, func(node ast.Node) bool {
		init, conditions := splitHeader(node)
		targets := assignedBy(init)
		if len(targets) > 0 && !mentionsAny(conditions, targets) {
			found = append(found, init.Pos())
		}
		return true
	})
	return found
}

// splitHeader returns the init statement of an `if` or a `switch`, and all that the statement tests.
func splitHeader(node ast.Node) (init ast.Stmt, conditions []ast.Node) {
	switch statement := node.(type) {
	case *ast.IfStmt:
		return statement.Init, []ast.Node{statement.Cond}
	case *ast.TypeSwitchStmt:
		return statement.Init, []ast.Node{statement.Assign}
	case *ast.SwitchStmt:
		if statement.Tag != nil {
			conditions = append(conditions, statement.Tag)
		}
		for _, clause := range statement.Body.List {
			for _, test := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, test)
			}
		}
		return statement.Init, conditions
	}
	return nil, nil
}

// assignedBy returns the text of each expression that a statement assigns to.
func assignedBy(statement ast.Stmt) map[string]bool {
	targets := map[string]bool{}
	switch statement := statement.(type) {
	case *ast.AssignStmt:
		for _, target := range statement.Lhs {
			targets[types.ExprString(target)] = true
		}
	case *ast.IncDecStmt:
		targets[types.ExprString(statement.X)] = true
	}
	return targets
}

func mentionsAny(conditions []ast.Node, targets map[string]bool) bool {
	found := false
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		if expression, ok := node.(ast.Expr); ok && targets[types.ExprString(expression)] {
			found = true
		}
		// The b of a.b is a field, and not the variable b.
		if selector, ok := node.(*ast.SelectorExpr); ok {
			ast.Inspect(selector.X, visit)
			return false
		}
		return !found
	}
	for _, condition := range conditions {
		ast.Inspect(condition, visit)
	}
	return found
}
