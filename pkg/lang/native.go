package lang

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// NativeTypes returns the given types, without those that a module of the environment replaces with its own Ruby. A
// native type that stands in for a module's type behaves as the installed release of that module does.
func (e *Environment) NativeTypes(types []resource.Type) []resource.Type {
	native := make([]resource.Type, 0, len(types))
	for _, t := range types {
		if adapted, isNative := e.NativeType(t); isNative {
			native = append(native, adapted)
		}
	}
	return native
}

// NativeType is [Environment.NativeTypes] for one type. It may have to read the source of a module.
func (e *Environment) NativeType(t resource.Type) (adapted resource.Type, isNative bool) {
	if e.program.IsRubyType(t.Schema.Name) {
		return resource.Type{}, false
	}
	if quirks := e.program.Quirks(t.Schema); quirks != 0 && t.Schema.WithQuirks != nil {
		t.NewProvider = func(host *resource.Host) resource.Provider { return t.Schema.WithQuirks(host, quirks) }
	}
	return t, true
}

// TypeFinder finds a type that is not native. It returns nil if there is none.
type TypeFinder = func(ctx context.Context, name string) (*resource.Type, error)

// WithNativeHint wraps find. Its errors then also say why the native type of that name was not used, and how to accept
// it.
func (e *Environment) WithNativeHint(find TypeFinder) TypeFinder {
	return func(ctx context.Context, name string) (*resource.Type, error) {
		t, err := find(ctx, name)
		if err == nil {
			return t, nil
		}
		if hint := e.program.WhyNotNative(name); hint != "" {
			return nil, fmt.Errorf("%w. %s", err, hint)
		}
		return nil, err
	}
}

// CheckAcceptedTypes refuses a name in [Options.AcceptNativeTypes] that is not of a type that stands in for a module's Ruby.
func CheckAcceptedTypes(names []string, schemas []*resource.Schema) error {
	var valid []string
	for _, schema := range schemas {
		if schema.Original != nil {
			valid = append(valid, schema.Name)
		}
	}
	for _, name := range names {
		if !slices.Contains(valid, name) {
			return fmt.Errorf("'%s' is not one of the native types that stand in for a module: %s", name, strings.Join(valid, ", "))
		}
	}
	return nil
}
