package dev

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

// lockState keeps a second `bunraku dev` out of a folder, since two NATS servers would corrupt one store.
func lockState(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if unlock, err = filelock.Try(filepath.Join(dir, "dev.lock")); err == nil && unlock == nil {
		err = fmt.Errorf("%s is in use by another `bunraku dev`", dir)
	}
	return unlock, err
}

func (s *System) startAgent(ctx context.Context, node string, conn *nats.Conn, log zerolog.Logger) (*agent.Agent, error) {
	home := filepath.Join(s.cfg.StateDir, "nodes", node)
	root := filepath.Join(home, "root")
	varDir := filepath.Join(home, "var")
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	gather := func(ctx context.Context, plugins *lang.Environment) (*value.Hash, error) {
		found, err := s.cfg.Facts(ctx, plugins, varDir)
		if err != nil {
			return nil, err
		}
		return found.Put("dev_root", value.String(root)), nil
	}
	var settings *value.Hash
	if s.cfg.NodeSettings != nil {
		settings = s.cfg.NodeSettings(node, varDir)
	}
	return agent.Start(ctx, agent.Config{
		Conn:      conn,
		Log:       log,
		Node:      node,
		VarDir:    varDir,
		Settings:  settings,
		Types:     s.cfg.Types,
		Functions: s.cfg.Environment.Functions,
		Facts:     gather,
		ForceNoop: !s.cfg.Apply,
		ShowDiff:  s.cfg.ShowDiff,
		OnDrift:   s.cfg.OnDrift,
	})
}
