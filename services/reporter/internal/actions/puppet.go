package actions

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/ruby/worker"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (d *delivery) requireReport(ctx context.Context) (*events.Report, error) {
	report, err := d.report(ctx)
	if err == nil && report == nil {
		err = markPermanent(errors.New("the record no longer has the report"))
	}
	return report, err
}

// withReport makes an action from a function that takes a report. The action does nothing for an alert
// that is not about a report.
func withReport(process func(ctx context.Context, report *apply.Report) error) deliverer {
	return func(ctx context.Context, d *delivery) error {
		if !d.aboutReport {
			return nil
		}
		report, err := d.requireReport(ctx)
		if err != nil {
			return err
		}
		return process(ctx, runevents.Applied(*report))
	}
}

// parseRuby runs a module's report processor, on Puppet's own library. Each report gets
// a new worker, so that a deploy needs no restart and a processor's crash costs one attempt.
func parseRuby(s *settings) deliverer {
	name := s.required("processor")
	module := s.path("module", s.required("module"))
	confDir := s.path("confdir", s.text("confdir"))
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		s.fail("processor", "is the name of a file in lib/puppet/reports, without .rb")
	}
	return withReport(func(ctx context.Context, report *apply.Report) error {
		lib := filepath.Join(module, "lib")
		process, err := worker.Start(worker.Options{LibDirs: []string{lib}, Limit: time.Hour})
		if err != nil {
			return err
		}
		defer process.Stop()
		// Processors often rescue their own failure, and only log it.
		var logged error
		collectLogged := func(_ string, args value.Array) (value.Value, error) {
			logged = errors.Join(logged, errors.New(args[0].String()))
			return value.Undef{}, nil
		}
		processorPath := value.String(filepath.Join(lib, "puppet", "reports", name+".rb"))
		reportYAML := value.String(report.PuppetReport())
		_, err = process.Call(ctx, collectLogged, "process_report", processorPath, value.String(confDir), reportYAML)
		return errors.Join(err, logged)
	})
}
