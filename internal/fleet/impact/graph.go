package impact

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Refresh is a service, exec or mount that the change would trigger.
type Refresh struct {
	// Resource is as Type[title].
	Resource string `json:"resource"`
	// Action is "restart", "start", "run" or "remount".
	Action string `json:"action"`
	// Causes are the changed resources whose events reach it, directly or not.
	Causes []string `json:"causes"`
}

func (c *comparison) compareGraphs(facts *value.Hash) {
	if kernel, _ := facts.Lookup("kernel"); kernel == value.String("windows") {
		c.Limits = append(c.Limits, "The resources of Windows nodes are not checked, and their automatic relationships are not known.")
	} else {
		c.NewFailures = append(c.NewFailures, missing(c.from.reasons(), c.to.reasons(), strings.Clone)...)
	}
	for _, name := range c.to.rubyTypes {
		c.Limits = append(c.Limits, "The type "+name+" is in Ruby. Its automatic relationships, and what it does when refreshed, are not known.")
	}
	members := func(cycle []string) string { return strings.Join(slices.Sorted(slices.Values(cycle)), "\n") }
	old := c.from.cycles()
	now := c.to.cycles()
	c.NewCycles = missing(old, now, members)
	if c.to.rehearsal == nil {
		c.Limits = append(c.Limits, "The agent would refuse the new catalog, so its cycles and refreshes are not known.")
		return
	}
	c.FixedCycles = missing(now, old, members)
	if len(now) == 0 {
		c.findRefreshes()
	} else if len(c.NewCycles) == 0 {
		c.Limits = append(c.Limits, "Both catalogs have a dependency cycle, so the agent applies neither.")
	}
}

// reasons returns the messages of the refusals without their file and line, which any edit would change.
func (s *side) reasons() []string {
	var reasons []string
	for _, err := range diag.Split(errors.Join(s.refusals...)) {
		if located, ok := errors.AsType[*diag.Error](err); ok {
			reasons = append(reasons, located.Message)
		} else if err != nil {
			reasons = append(reasons, err.Error())
		}
	}
	return reasons
}

func (s *side) cycles() (cycles [][]string) {
	if s.rehearsal == nil {
		return nil
	}
	for _, refs := range s.rehearsal.Cycles() {
		var names []string
		for _, ref := range refs {
			names = append(names, ref.String())
		}
		cycles = append(cycles, names)
	}
	return cycles
}

func (c *comparison) findRefreshes() {
	purging := c.purgingDirectories()
	causes := map[catalog.Ref][]string{}
	for _, r := range c.to.Catalog.Resources {
		if purging[r.Ref] || c.changesMachine(r) {
			for _, reached := range c.to.rehearsal.Refreshed(r.Ref) {
				causes[reached] = append(causes[reached], r.String())
			}
		}
	}
	for _, r := range c.to.Catalog.Resources {
		if len(causes[r.Ref]) == 0 {
			continue
		}
		if action := c.refreshAction(r); action != "" {
			c.Refreshes = append(c.Refreshes, Refresh{Resource: r.String(), Action: action, Causes: causes[r.Ref]})
		}
	}
}

// refreshAction returns what a resource does when it is refreshed, or "" if it only passes the refresh on.
func (c *comparison) refreshAction(r *catalog.Resource) string {
	switch {
	case r.Type == "Exec":
		return "run"
	case r.Type == "Mount" && !parameterIs(r, "ensure", "absent", "unmounted"):
		return "remount"
	case r.Type != "Service" || parameterIs(r, "ensure", "stopped", "false"):
		return ""
	}
	// A service that the run starts is not restarted as well.
	if old := c.predecessor(r); parameterIs(r, "ensure", "running", "true") && (old == nil || parameterIs(old, "ensure", "stopped", "false")) {
		return "start"
	}
	return "restart"
}

// purgingDirectories finds the directories that would remove a file which has left the catalog.
func (c *comparison) purgingDirectories() map[catalog.Ref]bool {
	found := map[catalog.Ref]bool{}
	note := func(old *catalog.Resource, file string) {
		if parameterIs(old, "ensure", "absent") || c.to.files[file] != nil {
			return
		}
		for depth, dir := 1, path.Dir(file); ; depth, dir = depth+1, path.Dir(dir) {
			if above := c.to.files[dir]; above != nil {
				found[above.Ref] = found[above.Ref] || purges(above) && depth <= recursionDepth(above) && !ignores(above, path.Base(file))
				return
			}
			if dir == path.Dir(dir) {
				return
			}
		}
	}
	for _, old := range c.from.Catalog.Resources {
		if old.Type == "File" || old.Type == "Concat_file" && c.to.byRef[old.Ref] == nil {
			note(old, pathOf(old))
		}
	}
	return found
}
