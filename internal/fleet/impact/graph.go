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

// compareGraphs finds the new reasons for an agent to refuse the catalog, the cycles that come and go, and the refreshes.
func (c *comparison) compareGraphs(facts *value.Hash) {
	if kernel, _ := facts.Lookup("kernel"); kernel == value.String("windows") {
		c.Limits = append(c.Limits, "The resources of Windows nodes are not checked, and their automatic relationships are not known.")
	} else {
		itself := func(reason string) string { return reason }
		newReasons := missing(c.from.reasons(), c.to.reasons(), itself)
		c.NewFailures = append(c.NewFailures, newReasons...)
	}
	for _, name := range c.to.rubyTypes {
		c.Limits = append(c.Limits, "The type "+name+" is in Ruby. Its automatic relationships, and what it does when refreshed, are not known.")
	}
	// Two cycles are the same if they have the same members, wherever each starts.
	members := func(cycle []string) string {
		sorted := slices.Sorted(slices.Values(cycle))
		return strings.Join(sorted, "\n")
	}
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

// refreshAction returns the action that a refreshed resource takes, such as "restart", or "" if it only passes the refresh on.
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
	old := c.predecessor(r)
	wasStopped := old == nil || parameterIs(old, "ensure", "stopped", "false")
	if wasStopped && parameterIs(r, "ensure", "running", "true") {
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
		// Only the nearest managed directory above the file can purge it.
		dir := path.Dir(file)
		for depth := 1; ; depth++ {
			if above := c.to.files[dir]; above != nil {
				removesFile := purges(above) && depth <= recursionDepth(above) && !ignores(above, path.Base(file))
				found[above.Ref] = found[above.Ref] || removesFile
				return
			}
			parent := path.Dir(dir)
			if parent == dir {
				return
			}
			dir = parent
		}
	}
	for _, old := range c.from.Catalog.Resources {
		isDroppedConcat := old.Type == "Concat_file" && c.to.byRef[old.Ref] == nil
		if old.Type == "File" || isDroppedConcat {
			note(old, pathOf(old))
		}
	}
	return found
}
