package compiler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Preview compiles nodes with two bodies of code and compares the outcomes. It needs
// no bus, stores nothing, and is safe for concurrent use.
type Preview struct {
	from, to previewSide
	digests  *digests
	// workers is the service's semaphore of compiles, or nil for a preview outside the service.
	workers chan struct{}
}

// Code is one side of a [Preview]: an environment by its name, or else a folder.
type Code struct{ Name, Dir string }

// previewSide is one of the two bodies of code. It is opened apart from the code that agents get, so that it uses none
// of their cache or Ruby workers.
type previewSide struct {
	*environments
	name string
}

// NewPreview finds the code of both sides. If sharedName is set, both are compiled under that environment name,
// and otherwise each under its own. It uses only the parts of cfg that say where code is and how it is compiled.
func NewPreview(cfg Config, from, to Code, sharedName string) (p *Preview, err error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	if cfg.Types == nil {
		cfg.Types = providers.Types()
	}
	if sharedName != "" {
		if err := bus.CheckEnvironment(sharedName); err != nil {
			return nil, err
		}
	}
	p = &Preview{digests: newDigests()}
	if p.from, err = newPreviewSide(cfg, from, sharedName); err != nil {
		return nil, err
	}
	if p.to, err = newPreviewSide(cfg, to, sharedName); err != nil {
		return nil, err
	}
	// newPreviewSide has already reported any error of locate.
	dir, _ := p.from.locate(p.from.name)
	if sharedName != "" && dir != "" {
		// These settings would otherwise differ between the sides, since they are derived from each side's folder.
		environmentPath := filepath.Dir(dir)
		codeDir := filepath.Dir(environmentPath)
		places := value.NewHash(2).Put("environmentpath", value.String(environmentPath)).Put("codedir", value.String(codeDir))
		settings := places.Merge(cfg.Environment.Settings)
		p.from.cfg.Environment.Settings = settings
		p.to.cfg.Environment.Settings = settings
		p.to.cfg.otherDir = dir
	}
	return p, nil
}

func newPreviewSide(cfg Config, code Code, sharedName string) (previewSide, error) {
	cfg.alias = sharedName
	if code.Dir != "" {
		dir, err := filepath.Abs(code.Dir)
		if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
			return previewSide{}, fmt.Errorf("%s is not a folder that can be read", code.Dir)
		}
		code.Name = filepath.Base(dir)
		cfg.EnvironmentPath = nil
		cfg.Environment.Name = code.Name
		cfg.Environment.Dir = dir
	}
	side := previewSide{environments: &environments{cfg: &cfg, current: map[string]*deployment{}}, name: code.Name}
	_, err := side.locate(code.Name)
	return side, err
}

// Close frees the code once the comparisons under way have ended.
func (p *Preview) Close() {
	p.from.stop()
	p.to.stop()
}

// Compare returns what the change would do to a node. A mistake in the code is part of
// the result. An error means that the code could not be read, or that ctx ended.
func (p *Preview) Compare(ctx context.Context, node lang.Node, exports lang.ExportSource) (result impact.Result, err error) {
	err = p.from.use(ctx, p.from.name, func(from *deployment) error {
		return p.to.use(ctx, p.to.name, func(to *deployment) error {
			old, err := p.compile(ctx, from, node, exports)
			if err != nil {
				return err
			}
			now, err := p.compile(ctx, to, node, exports)
			if err != nil {
				return err
			}
			result = impact.Compare(ctx, node.Facts, old, now)
			for _, d := range []*deployment{from, to} {
				if folder := d.foreignDir.Load(); folder != nil {
					const caveat = "Compiled under a shared name, %s reads from %s, which may hide changes to its own data. See --own-names."
					result.Limits = append(result.Limits, fmt.Sprintf(caveat, d.name, *folder))
				}
			}
			return nil
		})
	})
	return result, err
}

func (p *Preview) compile(ctx context.Context, d *deployment, node lang.Node, exports lang.ExportSource) (impact.Outcome, error) {
	if p.workers != nil {
		select {
		case p.workers <- struct{}{}:
			defer func() { <-p.workers }()
		case <-ctx.Done():
			return impact.Outcome{}, ctx.Err()
		}
	}
	// A compile that has timed out may still be running and decrypting, so the map needs a lock.
	var mu sync.Mutex
	decrypted := map[string]bool{}
	node.Decrypted = func(plaintext string) {
		mu.Lock()
		defer mu.Unlock()
		decrypted[plaintext] = true
	}
	c, exchange, err := compileWithin(ctx, p.from.cfg.CompileTimeout, d.code, node, exports)
	outcome := impact.Outcome{Dir: d.dir, Schema: d.code.Schema}
	mu.Lock()
	for plaintext := range decrypted {
		outcome.Decrypted = append(outcome.Decrypted, plaintext)
	}
	mu.Unlock()
	var files *listing
	if err == nil {
		err = inventory.CheckCatalog(parametersSize(c.Resources))
	}
	if err == nil {
		files, err = d.sources(ctx, p.from.cfg, p.digests, c)
	}
	switch {
	case isTransient(ctx, err):
		return outcome, err
	case err != nil:
		outcome.Error = problemMessage(err)
	default:
		outcome.Catalog = c
		outcome.Exports = exchange.Exports
		outcome.Sources = files.found
		outcome.Read = files.read
		outcome.Types = d.code.NativeTypes(p.from.cfg.Types)
	}
	return outcome, nil
}

// problemMessage words an error for a preview. It does not quote the code, which may hold a secret.
func problemMessage(err error) string {
	const quoteCode = false
	return bus.Problem(err, quoteCode).Message
}

// read returns the content of a listed file.
func (l *listing) read(sha256 string) (string, error) {
	from := l.origins[sha256]
	file, err := os.OpenInRoot(from.moduleDir, from.name)
	if err != nil {
		return "", errors.New(reason(err))
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, from.Size+1))
	if err != nil {
		return "", errors.New(reason(err))
	}
	if blob.Digest(content) != sha256 {
		return "", errors.New("it changed while it was read")
	}
	return string(content), nil
}

// noteForeignPath notes when a preview under a shared name reads data that may not be its own. That is so if the path
// leads into the other side's folder, or through a folder with the shared name, as a datadir with %{environment} does.
func (d *deployment) noteForeignPath(cfg *Config, path string) {
	const separator = string(filepath.Separator)
	if cfg.alias == "" || strings.HasPrefix(path, d.dir+separator) {
		return
	}
	steps := strings.Split(path, separator)
	if cfg.otherDir != "" && strings.HasPrefix(path, cfg.otherDir+separator) {
		d.foreignDir.CompareAndSwap(nil, &cfg.otherDir)
	} else if at := slices.Index(steps, cfg.alias); at >= 0 && cfg.alias != d.name {
		folder := strings.Join(steps[:at+1], separator)
		d.foreignDir.CompareAndSwap(nil, &folder)
	}
}
