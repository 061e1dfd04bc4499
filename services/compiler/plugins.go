package compiler

import (
	"context"
	"fmt"
	"os"
	"path"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

// listPlugins answers with what a node needs of the environment before it gathers its facts.
func (s *Service) listPlugins(ctx context.Context, node string, _ bus.PluginsRequest) (bus.PluginsReply, error) {
	reply := bus.PluginsReply{Environment: s.cfg.Environment.Name}
	environment, err := lang.OpenEnvironment(s.cfg.Environment)
	if err != nil {
		// The compile that follows reports it, with its place.
		return reply, nil //nolint:nilerr // See above.
	}
	files := newSources(nil)
	if dir := s.cfg.Environment.Dir; dir != "" {
		files.addPlugins("", dir, "lib")
	}
	for name, dir := range environment.ModuleDirs() {
		// The metadata says whether a native version stands in for the module's Ruby.
		files.addPlugins(path.Join("modules", name), dir, "lib", "facts.d", "metadata.json")
	}
	if len(files.found) > maxSources {
		return reply, bus.Refuse("the environment's plugins are more than %d files", maxSources)
	}
	if reply.Files, err = files.publish(ctx, s.bus.Caller(), node); err != nil {
		return reply, fmt.Errorf("putting plugins in the bucket: %w", err)
	}
	return reply, nil
}

// addPlugins describes some parts of a folder, under a prefix.
func (s *sources) addPlugins(prefix, dir string, parts ...string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		s.found[path.Join(prefix, parts[0])] = bus.Source{Error: reason(err)}
		return
	}
	defer func() { _ = root.Close() }()
	for _, part := range parts {
		s.walk(root, path.Join(prefix, part), part, nil)
	}
}
