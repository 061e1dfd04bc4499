package main

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// underline returns the function acme::underline, which draws a line below a heading.
func underline() lang.Function {
	return lang.Function{
		Name:      "acme::underline",
		Signature: "String[1] $heading, String[1, 1] $mark?",
		Run: func(_ context.Context, call lang.Call) (value.Value, error) {
			heading := call.Arg(0).String()
			mark := "="
			if !value.IsUndef(call.Arg(1)) {
				mark = call.Arg(1).String()
			}
			line := strings.Repeat(mark, utf8.RuneCountInString(heading))
			return value.String(heading + "\n" + line), nil
		},
	}
}
