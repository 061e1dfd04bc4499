package lang

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ErrDefines is for the code of a [Trial] that defines a class, a defined type, a function or a type alias.
// Such code needs an environment of its own, with the code as [Options.Code].
var ErrDefines = loader.ErrDefines

// Trial is a compile for a test of Puppet code. Many trials can share one environment, and so parse its modules once.
// Unlike a real compile, it masks no secret in its errors, and its catalog keeps references as [value.Reference].
type Trial struct {
	Node Node
	// Code replaces the main manifest, unless it is empty.
	Code string
	// Settings add to, or replace, the environment's settings.
	Settings *value.Hash
}

func (e *Environment) trialNode(trial Trial) (eval.Node, error) {
	node := e.evalNode(trial.Node)
	node.Settings = node.Settings.Merge(trial.Settings)
	node.KeepsReferences = true
	if trial.Code == "" {
		return node, nil
	}
	var err error
	node.Main, err = e.program.ParseMain(&diag.Source{Name: "-e", Text: trial.Code})
	return node, err
}

// Try compiles a trial. It also returns the resources that the code exports.
func (e *Environment) Try(ctx context.Context, trial Trial) (compiled *catalog.Catalog, exports []*catalog.Resource, err error) {
	node, err := e.trialNode(trial)
	if err != nil {
		return nil, nil, err
	}
	result, err := e.program.Compile(ctx, node)
	return result.Catalog, result.Exports, err
}

// TryFunctions compiles a trial, and then lets use call functions in its top scope.
func (e *Environment) TryFunctions(ctx context.Context, trial Trial, use func(TopScope) error) error {
	node, err := e.trialNode(trial)
	if err != nil {
		return err
	}
	const compile = true
	return e.program.InTopScope(ctx, node, compile, func(scope function.Scope) error { return use(TopScope{scope: scope}) })
}

// TopScope is the top scope of a trial that has been compiled. It lasts only until [Environment.TryFunctions] returns.
type TopScope struct{ scope function.Scope }

// Lambda stands for the lambda of a call.
type Lambda interface {
	Call(args ...value.Value) (value.Value, error)
	// Arity returns the least and the most arguments that it takes.
	Arity() (least, most int)
}

// HasFunction reports whether a function of that name exists.
func (t TopScope) HasFunction(name string) bool { return t.scope.HasFunction(name) }

// Call calls a function. The lambda may be nil.
func (t TopScope) Call(name string, args value.Array, lambda Lambda) (value.Value, error) {
	return t.scope.Call(diag.Pos{}, name, args, lambda)
}

// Catalog returns the catalog with every resource that the calls have added.
func (t TopScope) Catalog() *catalog.Catalog { return eval.CatalogOf(t.scope) }
