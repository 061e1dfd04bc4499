package compiler

import (
	"context"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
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
func (c *compilation) publishExports(ctx context.Context, request api.CatalogRequest) error {
	if !c.willApply(request) || c.isTrial {
		return nil
	}
	if err := c.exchange.Publish(ctx, request.Run, request.Partial); err != nil || !c.exchange.HasWritten {
		return err
	}
	// A node that was revoked during its compile must not put back the exports that have just been withdrawn.
	if _, _, err := c.certified(ctx, c.node); !rpc.IsRefusal(err) {
		return nil
	}
	_, err := c.exports.Withdraw(ctx, c.node)
	return err
}

func (s *Service) withdrawExports(ctx context.Context, _ string, request api.NodeName) (int, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return 0, rpc.Refuse("%v", err)
	}
	return s.exports.Withdraw(ctx, request.Node)
}
