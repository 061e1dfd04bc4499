package compiler

import (
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/internal/api"
)

// fallbackEnvironment returns the environment that a node should ask for in place of one that does not exist. It returns ""
// if the compile should go ahead, which then reports whatever is wrong.
//
// Puppet's agent remembers the last environment that a server gave it, and keeps asking for that one after it has been
// deleted.
func (s *Service) fallbackEnvironment(ctx context.Context, node, assigned string, request api.CatalogRequest) string {
	if !request.MayRedirect || request.Environment == "" || !s.environments.isMissing(request.Environment) {
		return ""
	}
	configured := request.ConfiguredEnvironment
	if s.environments.isMissing(configured) {
		configured = ""
	}
	c, err := s.classify(ctx, node, assigned, configured)
	if err != nil || s.environments.isMissing(c.environment) {
		return ""
	}
	return c.environment
}

// isMissing reports whether an environment is known not to exist. An environment that merely cannot be read is not missing.
func (e *environments) isMissing(name string) bool {
	if len(e.cfg.EnvironmentPath) == 0 {
		return name != e.cfg.Environment.Name
	}
	_, err := e.locate(name)
	return errors.Is(err, errNoEnvironment)
}
