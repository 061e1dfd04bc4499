package eval

// This file serves the commands that inspect code without compiling it.

import (
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Loader returns the loader, which finds and parses the program's files.
func (p *Program) Loader() *loader.Loader { return p.loader }

// NativeFunction returns a function that is written in Go.
func (p *Program) NativeFunction(name string) (function.Function, bool) {
	f, found := p.functions[name]
	return f, found
}

// NativeSchemas returns the types that are written in Go, of which some need their module.
func (p *Program) NativeSchemas() []*resource.Schema { return p.library.Schemas }

// Evaluate returns the value of some code, in a scope from [Program.InTopScope].
func (p *Program) Evaluate(top function.Scope, code *diag.Source) (value.Value, error) {
	parsed, err := syntax.Parse(code, p.loader.Options())
	if err != nil {
		return nil, err
	}
	return top.(*scope).block(parsed.Body)
}
