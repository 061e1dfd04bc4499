package compiler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/internal/command"
	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxOutput bounds what a classifier or a trusted external command prints.
const maxOutput = 8 << 20

// classification is what the server has decided about a node.
type classification struct {
	environment string
	// classes maps each name to its parameters, or to undef.
	classes, parameters *value.Hash
}

// classify asks the classifier, if there is one. Even with an error, it names an environment.
func (s *Service) classify(ctx context.Context, node, agentEnvironment string) (classification, error) {
	c := classification{environment: s.cfg.Environment.Name}
	var badName error
	if agentEnvironment != "" && agentEnvironment != c.environment && !s.cfg.IgnoreAgentEnvironment {
		if badName = checkEnvironmentName(agentEnvironment); badName == nil {
			c.environment = agentEnvironment
		}
	}
	if badName != nil || len(s.cfg.Classifier) == 0 {
		return c, badName
	}
	output, err := s.ask(ctx, s.cfg.Classifier, node)
	if err == nil {
		err = c.parse(output)
	}
	if err != nil {
		return c, fmt.Errorf("the node classifier failed for %s: %w", node, err)
	}
	return c, nil
}

// ask runs a program with a node's name as its last argument, and returns what it prints.
func (s *Service) ask(ctx context.Context, program []string, node string) ([]byte, error) {
	if node[0] == '-' {
		return nil, errors.New("the node's name would be taken for an option")
	}
	var output boundedBuffer
	result, err := command.Command{
		Args: append(slices.Clone(program), node), Env: command.Environment(), Timeout: s.cfg.CommandTimeout, Stdout: &output,
	}.Run(ctx)
	if result.Output != "" {
		// It may say more than a node should hear, so it goes only to the log.
		s.cfg.Log.Warn().Str("node", node).Str("program", program[0]).Str("text", result.Output).Msg("a program wrote to standard error")
	}
	switch {
	case output.overflowed:
		return nil, errTooMuchOutput
	case err != nil:
		return nil, err
	case result.Status != 0:
		return nil, fmt.Errorf("%s ended with status %d", program[0], result.Status)
	}
	return output.kept.Bytes(), nil
}

var errTooMuchOutput = errors.New("it printed more than 8 MiB, which is the limit")

type boundedBuffer struct {
	kept       bytes.Buffer
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.kept.Len()+len(p) > maxOutput {
		b.overflowed = true
		return 0, errTooMuchOutput
	}
	return b.kept.Write(p)
}

func (c *classification) parse(output []byte) error {
	if len(bytes.TrimSpace(output)) == 0 {
		return errors.New("it printed nothing, which means that it does not know the node")
	}
	loaded, err := rubyyaml.Load(&diag.Source{Name: "its output", Text: string(output)}, rubyyaml.Options{})
	if err != nil {
		// Not wrapped: the place is in no file of the code.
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
			c.classes, err = parseClasses(v)
		case "parameters":
			if c.parameters, isHash = v.(*value.Hash); !isHash && value.Truthy(v) {
				err = errors.New("its parameters are not a hash")
			}
		case "environment":
			err = c.parseEnvironment(v)
		case "name":
		default:
			continue
		}
		if understood = true; err != nil {
			return err
		}
	}
	if !understood {
		// A complaint such as "error: no database" is a hash too.
		return errors.New("its output has none of classes, parameters and environment")
	}
	return nil
}

func (c *classification) parseEnvironment(v value.Value) error {
	if !value.Truthy(v) {
		return nil
	}
	name, isString := v.(value.String)
	if !isString {
		return errors.New("its environment is not a string")
	}
	err := checkEnvironmentName(string(name))
	if err == nil {
		c.environment = string(name)
	}
	return err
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

// isParameters admits a hash, and whatever Puppet takes for no parameters.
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
