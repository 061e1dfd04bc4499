package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/classifier"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxOutput bounds the output of a classifier or a trusted external command.
const maxOutput = 8 << 20

// classification holds the environment, classes and parameters that the server has decided on for a node.
type classification struct {
	environment string
	// classes maps each name to its parameters, or to undef.
	classes, parameters *value.Hash
}

// classify asks the external node classifier, if there is one. The result names an environment even if there is an error. In order of
// preference, that is the classifier's environment, the one that the agent asks for, assigned (the environment of the node's enrolment
// token), or the default.
func (s *Service) classify(ctx context.Context, node, assigned, agentEnvironment string) (classification, error) {
	c := classification{environment: cmp.Or(assigned, s.cfg.Environment.Name)}
	var badName error
	if agentEnvironment != "" && agentEnvironment != c.environment && !s.cfg.IgnoreAgentEnvironment {
		if badName = bus.CheckEnvironment(agentEnvironment); badName == nil {
			c.environment = agentEnvironment
		}
	}
	if badName != nil || len(s.cfg.Classifier) == 0 {
		return c, badName
	}
	output, err := s.runProgram(ctx, s.cfg.Classifier, node)
	if err == nil {
		err = c.parse(output)
	}
	if err != nil {
		return c, fmt.Errorf("the node classifier failed for %s: %w", node, err)
	}
	return c, nil
}

// runProgram runs a program with a node's name as its last argument, and returns its output.
func (s *Service) runProgram(ctx context.Context, program []string, node string) ([]byte, error) {
	if node[0] == '-' {
		return nil, errors.New("the node's name would be taken for an option")
	}
	output := command.Capture{Limit: maxOutput}
	result, err := command.Command{
		Args:    append(slices.Clone(program), node),
		Env:     command.Environment(),
		Timeout: s.cfg.CommandTimeout,
		Stdout:  &output,
	}.Run(ctx)
	if result.Output != "" {
		// Standard error may hold things that a node should not see, so it goes only to the log.
		s.cfg.Log.Warn().Str("node", node).Str("program", program[0]).Str("text", result.Output).Msg("a program wrote to standard error")
	}
	switch {
	case output.Err() != nil:
		return nil, output.Err()
	case err != nil:
		return nil, err
	case result.Status != 0:
		return nil, fmt.Errorf("%s ended with status %d", program[0], result.Status)
	}
	return output.Bytes(), nil
}

// parse takes the classes, the parameters and any environment from the classifier's output.
func (c *classification) parse(output []byte) error {
	parsed, err := classifier.Parse(output)
	if err == nil && parsed.Environment != "" {
		if err = bus.CheckEnvironment(parsed.Environment); err == nil {
			c.environment = parsed.Environment
		}
	}
	c.classes = parsed.Classes
	c.parameters = parsed.Parameters
	return err
}
