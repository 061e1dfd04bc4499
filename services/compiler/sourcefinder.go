package compiler

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// SourceFinder works out, with no bus, which files a compiler would serve with a catalog.
type SourceFinder struct {
	cfg        Config
	deployment *deployment
	digests    *digests
}

// NewSourceFinder returns a finder for some modules, which are given as folders by name. From cfg it uses only
// FileServerConfig and OwnServers.
func NewSourceFinder(cfg Config, modules map[string]string) (*SourceFinder, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	return &SourceFinder{cfg: cfg, deployment: &deployment{modules: modules}, digests: newDigests()}, nil
}

// Find describes the files that the puppet: addresses of a catalog name.
func (f *SourceFinder) Find(ctx context.Context, c *catalog.Catalog) (api.Sources, error) {
	files, err := f.deployment.sources(ctx, &f.cfg, f.digests, c)
	if err != nil {
		return nil, err
	}
	return files.found, nil
}
