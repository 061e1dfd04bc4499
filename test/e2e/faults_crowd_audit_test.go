//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
)

// crowdObservations are what the audit finds of a crowd, besides its jobs, reports and backups.
type crowdObservations struct {
	// Behind has the nodes whose own file is not that of the last deploy.
	Behind []string
	// Exports counts each node's exports on the server. Uncollected has the nodes whose collector lacks their last export.
	Exports     map[string]int
	Uncollected []string
	// Delivered is what the action's receiver has got, in order.
	Delivered []event
}

// gather adds the crowd to what has been observed of the rest of the fleet.
func (s *struckCrowd) gather(c *cluster, o *observations, lastRound int) {
	seen := crowdObservations{Exports: map[string]int{}, Uncollected: s.uncollected(lastRound)}
	for number, name := range s.names {
		seen.Exports[name] = 0
		if s.content(number, "version") != crowdVersion(lastRound, number) {
			seen.Behind = append(seen.Behind, name)
		}
	}
	var listing struct{ Exports []struct{ Node string } }
	check(c.t, json.Unmarshal([]byte(c.insist("exports", "--json")), &listing))
	for _, export := range listing.Exports {
		seen.Exports[export.Node]++
	}
	for _, body := range s.deliveries() {
		seen.Delivered = append(seen.Delivered, decode(c.t, body))
	}
	o.Crowd = &seen
	s.gatherBackups(c, o)
}

// uncollected returns the nodes whose collector lacks their export of a round.
func (s *struckCrowd) uncollected(round int) (nodes []string) {
	for number, name := range s.names {
		if s.content(number-number%groupSize, fmt.Sprint("from-", number)) != fmt.Sprint(round) {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

// awaitCollected gives the collectors time to run, since one look at all the rest takes long. It leaves failure to the audit.
func (s *struckCrowd) awaitCollected(c *cluster, round int) {
	for ctx := deadline(c.t); len(s.uncollected(round)) > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// gatherBackups makes the calls that `bunraku bucket get` makes, since a process for each backup would take minutes.
func (s *struckCrowd) gatherBackups(c *cluster, o *observations) {
	describe := func(e backupindex.Entry) string { return fmt.Sprint(e.Node, " ", e.SHA256, " ", e.RunID) }
	for _, name := range s.names {
		own, err := filebucket.InVarDir(filepath.Join(s.homes, name)).Entries()
		check(c.t, err)
		for _, e := range own {
			if e.SHA256 != "" {
				o.Replaced = append(o.Replaced, describe(e))
			}
		}
	}
	var central []backupindex.Entry
	check(c.t, json.Unmarshal([]byte(c.insist("bucket", "list", "--json", "--server")), &central))
	central = slices.DeleteFunc(central, func(e backupindex.Entry) bool { return !strings.HasSuffix(e.Node, ".crowd") })
	conn, err := events.Connect(c.path("a", "admin.pem"))
	check(c.t, err)
	defer conn.Close()
	admin := rpc.OperatorCaller(conn, "admin")
	ctx := deadline(c.t)
	var mu sync.Mutex
	crowd.Each(central, func(e backupindex.Entry) {
		content, err := api.ReadBackup.Call(ctx, admin, api.BackupReadRequest{Backup: e})
		mu.Lock()
		defer mu.Unlock()
		if err == nil && fmt.Sprintf("%x", sha256.Sum256(content)) == e.SHA256 {
			o.Stored = append(o.Stored, describe(e))
		}
	})
}

// check complains of each promise to the crowd that is broken.
func (o *crowdObservations) check(record []event, complain func(format string, args ...any)) {
	for _, node := range o.Behind {
		complain("not converged: %s", node)
	}
	for _, node := range o.Uncollected {
		complain("uncollected export: of %s", node)
	}
	for _, node := range slices.Sorted(maps.Keys(o.Exports)) {
		if o.Exports[node] == 0 {
			complain("lost export: of %s", node)
		} else if o.Exports[node] > 1 {
			complain("doubled export: of %s", node)
		}
	}

	// For each node, due is the alerts that its reports call for, raised is how many there were, and recorded has the IDs of
	// their raising and clearing.
	isFailing, due, raised, recorded := map[string]bool{}, map[string]int{}, map[string]int{}, map[string][]string{}
	for _, e := range record {
		if e.name() == "report.stored" {
			if e.Data.Status == "failed" && !isFailing[e.Node] {
				due[e.Node]++
			}
			isFailing[e.Node] = e.Data.Status == "failed"
		} else if e.Data.Rule == crowdRule {
			recorded[e.Node] = append(recorded[e.Node], e.ID)
			if e.name() == "alert.raised" {
				raised[e.Node]++
			}
		}
	}
	delivered := o.firstDeliveries()
	for _, node := range slices.Sorted(maps.Keys(o.Exports)) {
		if raised[node] != due[node] {
			complain("miscounted alert: %s has had %d, and its reports call for %d", node, raised[node], due[node])
		}
		if len(delivered[node]) < len(recorded[node]) {
			complain("lost delivery: %s has had %d of %d", node, len(delivered[node]), len(recorded[node]))
		} else if !slices.Equal(delivered[node], recorded[node]) {
			complain("wrong delivery: %s has had %v, and the record has %v", node, delivered[node], recorded[node])
		}
	}
}

// firstDeliveries returns the IDs that were delivered for each node. A delivery may be repeated with its ID, but only
// before the next one, so only such repeats are left out.
func (o *crowdObservations) firstDeliveries() map[string][]string {
	ids := map[string][]string{}
	for _, e := range o.withoutRepeats() {
		ids[e.Node] = append(ids[e.Node], e.ID)
	}
	return ids
}

func (o *crowdObservations) withoutRepeats() []event {
	return slices.CompactFunc(slices.Clone(o.Delivered), func(a, b event) bool { return a.ID == b.ID })
}

// crowdSpoilers each break one promise to the crowd, in a copy of what was observed.
func crowdSpoilers() map[string]func(*observations) {
	first := crowdName(0)
	spoil := func(change func(*crowdObservations)) func(*observations) {
		return func(o *observations) {
			spoilt := *o.Crowd
			spoilt.Exports = maps.Clone(spoilt.Exports)
			change(&spoilt)
			o.Crowd = &spoilt
		}
	}
	return map[string]func(*observations){
		"lost export":        spoil(func(o *crowdObservations) { o.Exports[first] = 0 }),
		"doubled export":     spoil(func(o *crowdObservations) { o.Exports[first] = 2 }),
		"uncollected export": spoil(func(o *crowdObservations) { o.Uncollected = []string{first} }),
		"lost delivery":      spoil(func(o *crowdObservations) { o.Delivered = o.withoutRepeats()[1:] }),
		"wrong delivery":     spoil(func(o *crowdObservations) { o.Delivered = slices.Concat(o.Delivered, o.Delivered[:1]) }),
		"miscounted alert": func(o *observations) {
			o.Record = slices.DeleteFunc(o.Record, func(e event) bool { return e.Data.Rule == crowdRule })
		},
	}
}
