// Package classifier reads what an external node classifier prints.
package classifier

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Answer is a classifier's result for one node.
type Answer struct {
	// Environment is empty if it names none. It has not been checked.
	Environment string
	// Classes maps each name to its parameters, or to undef.
	Classes, Parameters *value.Hash
}

// Parse reads a classifier's YAML. Its errors speak of the classifier as "it".
func Parse(output []byte) (answer Answer, err error) {
	err = answer.parse(output)
	return answer, err
}

func (c *Answer) parse(output []byte) error {
	if len(bytes.TrimSpace(output)) == 0 {
		return errors.New("it printed nothing, which means that it does not know the node")
	}
	loaded, err := rubyyaml.Load(&diag.Source{Name: "its output", Text: string(output)}, rubyyaml.Options{})
	if err != nil {
		// The error is not wrapped, since its file and line are not a place in the user's code.
		return errors.New(err.Error())
	}
	document, isHash := valuetree.Map(loaded, symbolToString).(*value.Hash)
	if !isHash {
		return errors.New("its output is not a YAML hash")
	}
	understood := document.Len() == 0
	for key, v := range document.All() {
		switch key.String() {
		case "classes":
			c.Classes, err = parseClasses(v)
		case "parameters":
			c.Parameters, isHash = v.(*value.Hash)
			if !isHash && value.Truthy(v) {
				err = errors.New("its parameters are not a hash")
			}
		case "environment":
			err = c.parseEnvironment(v)
		case "name":
			// This key is known, and its value is not used.
		default:
			continue
		}
		understood = true
		if err != nil {
			return err
		}
	}
	if !understood {
		// A complaint such as "error: no database" is a hash too.
		return errors.New("its output has none of classes, parameters and environment")
	}
	return nil
}

func (c *Answer) parseEnvironment(v value.Value) error {
	if !value.Truthy(v) {
		return nil
	}
	name, isString := v.(value.String)
	if !isString || name == "" {
		return errors.New("its environment is not a name")
	}
	c.Environment = string(name)
	return nil
}

func parseClasses(v value.Value) (*value.Hash, error) {
	classes, isHash := v.(*value.Hash)
	if list, isList := v.(value.Array); isList {
		classes = value.NewHash(len(list))
		for _, name := range list {
			classes.Set(name, value.Undef{})
		}
	} else if !isHash && value.Truthy(v) {
		return nil, errors.New("its classes are neither a list nor a hash")
	}
	for name, parameters := range classes.All() {
		if text, _ := name.(value.String); text == "" {
			return nil, errors.New("one of its classes is not a name")
		}
		if !isParameters(parameters) {
			return nil, fmt.Errorf("the parameters of its class %s are not a hash", name)
		}
	}
	return classes, nil
}

// isParameters reports whether v is a hash, or a value that Puppet takes to mean no parameters.
func isParameters(v value.Value) bool {
	switch v := v.(type) {
	case *value.Hash:
		return true
	case value.Array:
		return len(v) == 0
	case value.String:
		return v == ""
	}
	return !value.Truthy(v)
}

func symbolToString(v value.Value) value.Value {
	if symbol, ok := v.(rubyyaml.Symbol); ok {
		return value.String(symbol)
	}
	return v
}
