//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bunraku-project/bunraku/events"
)

const payloadLines = 60_000

// observations are what TestFaults was promised, and what it then found.
type observations struct {
	Nodes []string
	// Asked has the nodes of each request that was acknowledged, and Jobs how each ended.
	Asked map[string][]string
	Jobs  map[string]job
	// Wanted is the line of the last deploy's payload, and Held that of each node's.
	Wanted string
	Held   map[string]string
	Torn   []string
	// Damage is what `bunraku stores` lists at the end.
	Damage []events.DamagedStore
	Record []event
	// Replaced has the backups in the nodes' own buckets, and Stored those that the server gives back whole.
	Replaced, Stored []string
	// Crowd is nil for a fleet that has none.
	Crowd *crowdObservations
}

// wholeLine returns the line that a payload repeats, or "" if it is torn.
func wholeLine(payload string) string {
	if line := payload[:strings.IndexByte(payload, '\n')+1]; payload == strings.Repeat(line, payloadLines) {
		return line
	}
	return ""
}

// watchForTornFiles reads the nodes' payloads whenever anything in their folders is written.
func (o *observations) watchForTornFiles(c *cluster) (stop func()) {
	descriptor, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(c.t, err)
	changes := os.NewFile(uintptr(descriptor), "inotify")
	for _, node := range o.Nodes {
		_, err := unix.InotifyAddWatch(descriptor, c.path(node), unix.IN_MODIFY|unix.IN_MOVE|unix.IN_DELETE)
		check(c.t, err)
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		for buffer := make([]byte, 64<<10); ; {
			if _, err := changes.Read(buffer); err != nil {
				return
			}
			for _, node := range o.Nodes {
				if payload, _ := os.ReadFile(c.path(node, "payload")); wholeLine(string(payload)) == "" {
					o.Torn = append(o.Torn, node)
				}
			}
		}
	})
	stop = sync.OnceFunc(func() { _ = changes.Close(); reader.Wait() })
	c.t.Cleanup(stop)
	return stop
}

func (o *observations) gather(c *cluster) {
	o.Record, o.Held, o.Replaced, o.Stored = c.record(0), map[string]string{}, nil, nil
	// The exit status is no error here, since it is 1 whenever damage is listed.
	var complaint strings.Builder
	stores := command(c.t, "stores", "--json", "--credentials", c.path("a", "admin.pem"))
	stores.Stderr = &complaint
	listed, _ := stores.Output()
	if err := json.Unmarshal(listed, &o.Damage); err != nil {
		o.Damage = []events.DamagedStore{{Problem: "the stores could not be listed: " + complaint.String()}}
	}
	type backup struct {
		SHA256 string
		RunID  string `json:"run_id"`
	}
	for _, node := range o.Nodes {
		o.Held[node] = wholeLine(read(c.t, c.path(node, "payload")))
		var own, central []backup
		listed, _ := run(c.t, 0, "bucket", "list", "--json", "--local", "--config", os.DevNull, "--vardir", c.path(node, "var"))
		check(c.t, json.Unmarshal([]byte(listed), &own))
		check(c.t, json.Unmarshal([]byte(c.insist("bucket", "list", "--json", "--node", node)), &central))
		for _, b := range own {
			if b.SHA256 != "" {
				o.Replaced = append(o.Replaced, fmt.Sprint(node, b))
			}
		}
		for _, b := range central {
			if b.SHA256 != "" && fmt.Sprintf("%x", sha256.Sum256([]byte(c.insist("bucket", "get", "--node", node, b.SHA256)+"\n"))) == b.SHA256 {
				o.Stored = append(o.Stored, fmt.Sprint(node, b))
			}
		}
	}
}

func (o observations) violations() (found []string) {
	complain := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	byRun, byJob, open, raised := map[string]int{}, map[string]bool{}, map[string]bool{}, 0
	for _, e := range o.Record {
		alert := e.Data.Rule + " on " + e.Node
		switch e.name() {
		case "report.stored":
			if byJob[e.JobID+e.Node], byRun[e.RunID] = true, byRun[e.RunID]+1; byRun[e.RunID] > 1 {
				complain("doubled report: of the run %s", e.RunID)
			}
		case "stores.damaged":
			complain("damaged store: the record tells of one")
		case "alert.raised":
			raised++
			if open[alert] {
				complain("doubled alert: %s", alert)
			}
			open[alert] = true
		case "alert.cleared":
			if !open[alert] {
				complain("doubled alert: %s was cleared when it was not open", alert)
			}
			delete(open, alert)
		}
	}
	if raised == 0 || len(open) > 0 {
		complain("lost alert: %d were raised, and %v stay open", raised, open)
	}
	for id, asked := range o.Asked {
		j := o.Jobs[id]
		ran := slices.Concat(j.Nodes["changed"], j.Nodes["unchanged"], j.Nodes["failed"])
		for _, node := range asked {
			if !slices.Contains(ran, node) {
				complain("lost request: the job %s ended as %s, and %s has not run", id, j.State, node)
			}
		}
		for _, node := range ran {
			if !byJob[id+node] {
				complain("lost report: of %s in the job %s", node, id)
			}
		}
	}
	copies := map[string]int{}
	for _, backup := range o.Stored {
		copies[backup]++
	}
	for _, backup := range o.Replaced {
		if copies[backup] == 0 {
			complain("lost backup: %s", backup)
		} else if copies[backup] > 1 {
			complain("doubled backup: %s", backup)
		}
	}
	if o.Crowd != nil {
		o.Crowd.check(o.Record, complain)
	}
	if len(o.Damage) > 0 {
		complain("damaged store: %v", o.Damage)
	}
	if len(o.Torn) > 0 {
		complain("torn file: on %v", o.Torn)
	}
	for _, node := range o.Nodes {
		if o.Held[node] != o.Wanted {
			complain("not converged: %s holds %q", node, o.Held[node])
		}
	}
	return found
}

// showThatTheAuditCanFail spoils what a sound fleet gave, in one way at a time.
func (o observations) showThatTheAuditCanFail(t *testing.T) {
	named := func(name string) func(event) bool { return func(e event) bool { return e.name() == name } }
	double := func(name string) func(*observations) {
		return func(o *observations) {
			at := slices.IndexFunc(o.Record, named(name))
			o.Record = slices.Insert(o.Record, at, o.Record[at])
		}
	}
	spoilers := map[string]func(*observations){
		"doubled report": double("report.stored"),
		"doubled alert":  double("alert.raised"),
		"lost alert":     func(o *observations) { o.Record = slices.DeleteFunc(o.Record, named("alert.cleared")) },
		"lost report":    func(o *observations) { o.Record = slices.DeleteFunc(o.Record, named("report.stored")) },
		"damaged store":  func(o *observations) { o.Record = append(o.Record, event{Type: string(events.TypeStoresDamaged)}) },
		"lost request":   func(o *observations) { o.Jobs = nil },
		"lost backup":    func(o *observations) { o.Stored = nil },
		"doubled backup": func(o *observations) { o.Stored = slices.Concat(o.Stored, o.Stored) },
		"torn file":      func(o *observations) { o.Torn = o.Nodes[:1] },
		"not converged":  func(o *observations) { o.Held = map[string]string{o.Nodes[0]: wholeLine(o.Wanted + "round")} },
	}
	if o.Crowd != nil {
		maps.Copy(spoilers, crowdSpoilers())
	}
	for want, spoil := range spoilers {
		spoilt := o
		spoilt.Record = slices.Clone(o.Record)
		spoil(&spoilt)
		if !strings.Contains(strings.Join(spoilt.violations(), "\n"), want+":") {
			t.Errorf("the audit does not see a %s", want)
		}
	}
}

func TestTheAuditMissesNoNodeOfARequest(t *testing.T) {
	for states, lost := range map[string]bool{
		`{"changed": ["a"], "failed": ["b"]}`:  false,
		`{"changed": ["a"], "expired": ["b"]}`: true,
		`{"changed": ["a"]}`:                   true,
	} {
		var ended job
		check(t, json.Unmarshal([]byte(states), &ended.Nodes))
		o := observations{Asked: map[string][]string{"x": {"a", "b"}}, Jobs: map[string]job{"x": ended}}
		if found := strings.Join(o.violations(), "\n"); strings.Contains(found, "lost request") != lost {
			t.Errorf("of a job that ended as %s, the audit says:\n%s", states, found)
		}
	}
}
