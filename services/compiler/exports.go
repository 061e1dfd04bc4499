package compiler

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/services/compiler/internal/exports"
)

// The defaults of the settings in [Config] for exported resources.
const (
	DefaultExportDebounce    = exports.DefaultDebounce
	DefaultExportConcurrency = exports.DefaultConcurrency
	DefaultExportExpiry      = exports.DefaultExpiry
)

// RequestExportRuns requests, with no debounce, the runs that changed exports have made due.
// It returns the nodes whose runs for exports have not ended, by the ID of their job.
func (s *Service) RequestExportRuns(ctx context.Context) (map[string][]string, error) {
	return s.exports.RequestRuns(ctx)
}

func (c *compilation) prepareExports(exchange lang.Exchange) error {
	if err := exports.CheckSize(parametersSize(exchange.Exports)); err != nil {
		return err
	}
	return c.exchange.Prepare(exchange, c.isSecret)
}

// publishExports stores the exports of a compile that has succeeded, if its catalog will be applied.
func (c *compilation) publishExports(ctx context.Context, request bus.CatalogRequest) error {
	if !c.willApply(request) || c.isTrial {
		return nil
	}
	return c.exchange.Publish(ctx, request.Run, request.Partial)
}
