// Package wiring starts services by name, in the same way for `bunraku server` and `bunraku dev`.
package wiring

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/compiler"
	"github.com/bunraku-project/bunraku/services/console"
	"github.com/bunraku-project/bunraku/services/dispatcher"
	"github.com/bunraku-project/bunraku/services/gateway"
	"github.com/bunraku-project/bunraku/services/netboot"
	"github.com/bunraku-project/bunraku/services/puppetdb"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// Service is a running service.
type Service interface {
	Stop()
	Metrics() prometheus.Gatherer
	Healthy(context.Context) error
}

// Services has the configuration of each service, apart from its connection and its log.
// The certificate authority is not among them, since it makes its own connections.
type Services struct {
	Bucket     bucket.Config
	Compiler   compiler.Config
	Console    console.Config
	Dispatcher dispatcher.Config
	Gateway    gateway.Config
	Netboot    netboot.Config
	PuppetDB   puppetdb.Config
	Reporter   reporter.Config
}

// CoreNames lists the services that a run needs, in the order in which they start: each after the services that it calls.
func CoreNames() []string { return []string{"reporter", "bucket", "compiler", "dispatcher"} }

// Start starts one service. The connection remains the caller's to close.
func (s Services) Start(ctx context.Context, name string, conn *nats.Conn, log zerolog.Logger) (Service, error) {
	switch name {
	case "reporter":
		s.Reporter.Conn = conn
		s.Reporter.Log = log
		return reporter.Start(ctx, s.Reporter)
	case "bucket":
		s.Bucket.Conn = conn
		s.Bucket.Log = log
		return bucket.Start(ctx, s.Bucket)
	case "compiler":
		s.Compiler.Conn = conn
		s.Compiler.Log = log
		return compiler.Start(ctx, s.Compiler)
	case "dispatcher":
		s.Dispatcher.Conn = conn
		s.Dispatcher.Log = log
		return dispatcher.Start(ctx, s.Dispatcher)
	case "console":
		s.Console.Conn = conn
		s.Console.Log = log
		return console.Start(ctx, s.Console)
	case "gateway":
		s.Gateway.Conn = conn
		s.Gateway.Log = log
		return gateway.Start(ctx, s.Gateway)
	case "netboot":
		s.Netboot.Conn = conn
		s.Netboot.Log = log
		return netboot.Start(ctx, s.Netboot)
	case "puppetdb":
		s.PuppetDB.Conn = conn
		s.PuppetDB.Log = log
		return puppetdb.Start(ctx, s.PuppetDB)
	}
	return nil, fmt.Errorf("there is no service %q", name)
}
