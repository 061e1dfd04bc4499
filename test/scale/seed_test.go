//go:build linux

package scale

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// What a seeded fleet has. A rack has the same number of nodes in a fleet of any size.
const (
	valuesPerNode    = 300
	classesPerNode   = 40
	resourcesPerNode = 100
	reportsPerNode   = 10
	nodesPerRack     = 10
)

// seeder fills a server's stores as many runs would have, without running any agent.
type seeder struct {
	fleet     *fleet
	service   *bus.Service
	inventory *inventory.Inventory
	names     []string
}

func (f *fleet) newSeeder(names []string) seeder {
	service, err := bus.NewService(f.b.Context(), f.connectAsService(), "bench", zerolog.Nop())
	check(f.b, err)
	f.b.Cleanup(service.Stop)
	inv, err := inventory.Open(f.b.Context(), service.JetStream)
	check(f.b, err)
	return seeder{fleet: f, service: service, inventory: inv, names: names}
}

// seed stores each node's facts, catalog, reports and one backup, unless an earlier benchmark has. Each node is then online.
func (s seeder) seed() {
	if _, err := s.inventory.Node(s.fleet.b.Context(), s.names[0]); err != nil {
		s.eachNode(s.storeDocuments)
		s.eachNode(s.storeBackup)
		for round := range reportsPerNode {
			s.eachNode(func(ctx context.Context, number int) error { return s.storeReport(ctx, number, round) })
		}
	}
	// The first heartbeat is stored, and the second is kept in memory.
	s.eachNode(s.sendHeartbeat)
	s.eachNode(s.sendHeartbeat)
	// The call waits only so long for the history to take in the reports.
	var err error
	for range 20 {
		if _, err = api.ListRuns.Call(s.fleet.b.Context(), s.fleet.caller, api.HistoryQuery{Limit: 1}); err == nil {
			break
		}
	}
	check(s.fleet.b, err)
}

func (s seeder) eachNode(store func(ctx context.Context, number int) error) {
	group, ctx := errgroup.WithContext(s.fleet.b.Context())
	group.SetLimit(16)
	for number := range s.names {
		group.Go(func() error { return store(ctx, number) })
	}
	check(s.fleet.b, group.Wait())
}

func (s seeder) caller(number int) rpc.Caller {
	return rpc.NodeCaller(s.service.JetStream.Conn(), s.names[number])
}

func (s seeder) storeDocuments(ctx context.Context, number int) error {
	name := s.names[number]
	rack := number / nodesPerRack
	other := value.NewHash(valuesPerNode)
	for i := range valuesPerNode {
		text := fmt.Sprint("a value of some length, ", i)
		if i%10 == 0 {
			text += name
		}
		other.Put(fmt.Sprint("key", i), value.String(text))
	}
	facts := value.NewHash(3).
		Put("os", value.NewHash(1).Put("family", value.String("Debian"))).
		Put("rack", value.Integer(rack)).
		Put("other", other)
	if err := s.inventory.PutFacts(ctx, name, value.AppendJSON(nil, facts)); err != nil {
		return err
	}
	c := &catalog.Catalog{Name: name, Environment: "production", Classes: []string{fmt.Sprint("rack", rack)}}
	for i := range classesPerNode {
		c.Classes = append(c.Classes, fmt.Sprint("profile::part", i))
	}
	for i := range resourcesPerNode {
		parameters := value.NewHash(2).Put("mode", value.String("0644")).Put("content", value.String(name))
		c.Resources = append(c.Resources, &catalog.Resource{Ref: catalog.NewRef("file", fmt.Sprint("/etc/", i)), Parameters: parameters})
	}
	for _, class := range c.Classes {
		c.Resources = append(c.Resources, &catalog.Resource{Ref: catalog.NewRef("class", class), Parameters: value.NewHash(0)})
	}
	c.Resources[0].Title = fmt.Sprint("/rack/", rack)
	return s.inventory.PutCatalog(ctx, c, "", func(_, _ string) bool { return false })
}

func (s seeder) storeBackup(ctx context.Context, number int) error {
	upload, err := api.StoreBackup.Upload(ctx, s.caller(number), strings.NewReader(s.names[number]))
	if err != nil {
		return err
	}
	defer api.StoreBackup.Drop(s.caller(number), upload)
	run := api.Run{RunID: seededRunID(s.names[number], 0)}
	_, err = api.StoreBackup.Call(ctx, s.caller(number), api.BackupRequest{Run: run, Path: "/etc/1", Upload: upload})
	return err
}

func seededRunID(node string, round int) string { return bus.StableID(node, fmt.Sprint(round)) }

// storeReport records a run. Every 50th node fails, and every 5th run of the others changes a file.
func (s seeder) storeReport(ctx context.Context, number, round int) error {
	name := s.names[number]
	report := events.Report{Node: name, RunID: seededRunID(name, round), Environment: "production", Started: time.Now()}
	report.Status = events.StatusUnchanged
	file := events.Resource{Type: "File", Title: fmt.Sprint("/etc/", number%resourcesPerNode)}
	switch {
	case number%50 == 0:
		report.Status = events.StatusFailed
		report.Counts.Failed = 1
		file.Outcome = events.OutcomeFailed
		file.Changes = []events.Change{{Property: "mode", Status: events.ChangeFailure, Message: "the disk is full"}}
		report.Resources = []events.Resource{file}
	case (number+round)%5 == 0:
		report.Status = events.StatusChanged
		report.Counts.Changed = 1
		file.Outcome = events.OutcomeChanged
		file.Changes = []events.Change{{Property: "mode", Status: events.ChangeSuccess, From: "0600", To: "0644", Message: "mode changed"}}
		report.Resources = []events.Resource{file}
	}
	return s.service.Announce(ctx, events.TypeReportStored, name, api.Run{RunID: report.RunID}, "", report)
}

func (s seeder) sendHeartbeat(ctx context.Context, number int) error {
	last := api.LastRun{RunID: seededRunID(s.names[number], reportsPerNode-1), Finished: time.Now().UTC().Truncate(time.Hour), Status: events.StatusUnchanged}
	daemon := bus.StableID(s.names[number])
	_, err := api.Heartbeat.Call(ctx, s.caller(number), api.Presence{Daemon: true, DaemonID: daemon, BootID: daemon, Version: "1.0.0", LastRun: last})
	return err
}
