// Package publicapi_test checks that a program outside this module can name every type of the public API.
package publicapi_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/bunraku-project/bunraku"

func TestNoExportedSignatureNamesAnInternalType(t *testing.T) {
	for _, public := range loadPublicPackages(t) {
		for _, name := range public.Scope().Names() {
			object := public.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			for _, found := range internalTypesOf(object) {
				t.Errorf("%s.%s names %s", public.Path(), name, found)
			}
		}
	}
}

func TestAnInternalTypeIsFoundInAField(t *testing.T) {
	hidden := types.NewPackage(module+"/internal/hidden", "hidden")
	secret := types.NewNamed(types.NewTypeName(token.NoPos, hidden, "Secret", nil), types.Typ[types.Int], nil)
	field := types.NewField(token.NoPos, nil, "Secrets", types.NewSlice(types.NewPointer(secret)), false)
	if found := internalTypesIn(types.NewStruct([]*types.Var{field}, nil)); len(found) != 1 {
		t.Errorf("found %v, want hidden.Secret", found)
	}
}

// loadPublicPackages reads the types of the public packages from what the compiler wrote for them.
func loadPublicPackages(t *testing.T) []*types.Package {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}}={{.Export}}",
		module+"/cli/...", module+"/events/...", module+"/pkg/...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	var packages []*types.Package
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		if isInternal(path) {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		loaded, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, loaded)
	}
	if len(packages) == 0 {
		t.Fatal("there are no public packages")
	}
	return packages
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// internalTypesOf looks at a declaration, and for a type also at its exported fields and methods.
func internalTypesOf(object types.Object) []string {
	if _, isType := object.(*types.TypeName); !isType {
		return internalTypesIn(object.Type())
	}
	if alias, ok := object.Type().(*types.Alias); ok {
		return internalTypesIn(alias.Rhs())
	}
	found := internalTypesIn(object.Type().Underlying())
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			found = append(found, internalTypesIn(method.Type())...)
		}
	}
	return found
}

// internalTypesIn stops at a public named type, since that is checked where it is declared.
func internalTypesIn(t types.Type) (found []string) {
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		if from := t.Obj().Pkg(); from != nil && isInternal(from.Path()) {
			found = append(found, fmt.Sprint(t))
		}
		for argument := range t.TypeArgs().Types() {
			found = append(found, internalTypesIn(argument)...)
		}
	case *types.Map:
		found = append(internalTypesIn(t.Key()), internalTypesIn(t.Elem())...)
	case interface{ Elem() types.Type }:
		found = internalTypesIn(t.Elem())
	case *types.Signature:
		found = append(internalTypesIn(t.Params()), internalTypesIn(t.Results())...)
	case *types.Tuple:
		for variable := range t.Variables() {
			found = append(found, internalTypesIn(variable.Type())...)
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() || field.Embedded() {
				found = append(found, internalTypesIn(field.Type())...)
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			if method.Exported() {
				found = append(found, internalTypesIn(method.Type())...)
			}
		}
	}
	return found
}
