package ruby

import (
	"errors"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Check sorts a parser's result into refusals, which need real Ruby, and mistakes. It runs nothing. Whether the
// interpreter has a method is known only when the call is reached.
func Check(program *syntax.Program, parseErr error) (refusals []*diag.Error, mistakes error) {
	if parseErr == nil {
		return refusalsIn(program), nil
	}
	var wrong []error
	for _, part := range diag.Split(parseErr) {
		if located, ok := errors.AsType[*diag.Error](part); ok && IsRefusal(part) {
			refusals = append(refusals, located)
		} else {
			wrong = append(wrong, part)
		}
	}
	return refusals, errors.Join(wrong...)
}

// IsRefusal reports whether an error is about Ruby that the interpreter does not run.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*syntax.UnsupportedError](err)
	return refused
}

func refusalsIn(program *syntax.Program) []*diag.Error {
	var refusals []*diag.Error
	refuse := func(offset int, what string) {
		refusals = append(refusals, diag.Errorf(program.Source.At(offset), "%w", &syntax.UnsupportedError{What: what}))
	}
	for _, node := range program.Unsupported {
		refuse(node.Offset(), node.What)
	}
	var reported []string
	for _, constant := range program.Constants {
		name := fullName(constant)
		if Library().LacksConstant(name) && !slices.Contains(reported, name) {
			reported = append(reported, name)
			refuse(constant.Offset(), "the constant "+name)
		}
	}
	return refusals
}

// fullName gives a constant as it is written, such as "Net::HTTP". A scope that only evaluation could tell is "?".
func fullName(constant *syntax.Constant) string {
	switch scope := constant.Scope.(type) {
	case nil:
		return constant.Name
	case *syntax.Constant:
		return fullName(scope) + "::" + constant.Name
	}
	return "?::" + constant.Name
}
