package rubydoc

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/doccomment"
)

// Function is the documentation that a function's declaration provides.
type Function struct {
	Doc        string
	Signatures []Signature
}

// Signature is one way to call a function. Its Text follows the function's name, and marks arguments as the signatures of
// built-in functions do: "?" is optional, "*" is any number and "+" is at least one.
type Signature struct{ Text, Doc string }

// ReadFunction reads a file that declares a function, in either of Puppet's two APIs.
func ReadFunction(path string) (Function, error) {
	program, err := parse(path)
	if err != nil {
		return Function{}, err
	}
	for _, call := range calls(statements(program.Main.Body)) {
		comment := commentAbove(program.Source, call.Offset())
		switch call.Name {
		case "create_function":
			return Function{Doc: comment, Signatures: signatures(program.Source, call)}, nil
		case "newfunction":
			given := options(call)
			doc := cmp.Or(doccomment.Tidy(text(given["doc"])), comment)
			arity := text(given["arity"])
			return Function{Doc: doc, Signatures: []Signature{legacySignature(arity)}}, nil
		}
	}
	return Function{}, nil
}

// commentAbove returns the comment that ends on the line before an offset.
func commentAbove(source *diag.Source, offset int) string {
	return doccomment.Above(source.At(offset))
}

// legacySignature makes a signature from an arity, in which -N means at least N-1 arguments.
func legacySignature(arity string) Signature {
	count, err := strconv.Atoi(arity)
	if err != nil {
		count = -1
	}
	// A larger arity is a mistake, and must not exhaust the memory.
	const mostArguments = 100
	required := max(count, -count-1)
	arguments := slices.Repeat([]string{"Any"}, min(required, mostArguments))
	if count < 0 {
		arguments = append(arguments, "Any*")
	}
	return Signature{Text: "(" + strings.Join(arguments, ", ") + ")"}
}

// signatures reads each dispatch, or with none, the method that has the function's name.
func signatures(source *diag.Source, declaration *syntax.Call) []Signature {
	body := blockOf(declaration)
	var found []Signature
	for _, call := range calls(body) {
		if call.Name == "dispatch" {
			found = append(found, Signature{Text: dispatchText(call), Doc: commentAbove(source, call.Offset())})
		}
	}
	if len(found) > 0 {
		return found
	}
	parts := strings.Split(argument(declaration, 0), "::")
	for _, statement := range body {
		if method, isMethod := statement.(*syntax.Def); isMethod && method.Name == parts[len(parts)-1] {
			return []Signature{{Text: methodText(method.Function), Doc: commentAbove(source, method.Offset())}}
		}
	}
	return nil
}

func dispatchText(dispatch *syntax.Call) string {
	marks := map[string]string{
		"param": "", "required_param": "", "optional_param": "?",
		"repeated_param": "*", "optional_repeated_param": "*", "required_repeated_param": "+",
	}
	var parameters []string
	result := ""
	for _, call := range calls(blockOf(dispatch)) {
		switch mark, isParameter := marks[call.Name]; {
		case isParameter:
			dataType := cmp.Or(argument(call, 0), "...")
			name := argument(call, 1)
			parameters = append(parameters, dataType+" $"+name+mark)
		case call.Name == "block_param" || call.Name == "required_block_param":
			parameters = append(parameters, "&block")
		case call.Name == "optional_block_param":
			parameters = append(parameters, "&block?")
		case call.Name == "return_type":
			result = " >> " + cmp.Or(argument(call, 0), "...")
		}
	}
	return "(" + strings.Join(parameters, ", ") + ")" + result
}

func methodText(method *syntax.Function) string {
	var parameters []string
	for _, parameter := range method.Positional {
		mark := ""
		switch {
		case parameter.Rest:
			mark = "*"
		case parameter.Default != nil:
			mark = "?"
		}
		parameters = append(parameters, "Any $"+parameter.Name+mark)
	}
	return "(" + strings.Join(parameters, ", ") + ")"
}
