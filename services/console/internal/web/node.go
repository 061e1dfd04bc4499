package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *site) showNode(ctx context.Context, r request) (node, error) {
	name := r.PathValue("node")
	found, err := api.ListNodes.Call(ctx, s.caller, events.RunRequest{Nodes: []string{name}})
	if err != nil {
		return node{}, err
	}
	if len(found) == 0 {
		return s.purgedNode(ctx, name)
	}
	return describe(found[0]), nil
}

// purgedNode describes a node of which only the history is left.
func (s *site) purgedNode(ctx context.Context, name string) (node, error) {
	latest, err := s.latestRuns(ctx, name, 1)
	if err != nil {
		return node{}, err
	}
	if len(latest) == 0 {
		return node{}, failf(http.StatusNotFound, "there is no node %s, and the history has no run of one", name)
	}
	purged := node{NodeSummary: api.NodeSummary{Name: name}, States: []string{"purged"}}
	for _, run := range latest {
		last := api.LastRun{RunID: run.RunID, Finished: run.Finished, Status: run.Status, Cached: run.Cached}
		if run.Noop {
			purged.LastNoopRun = last
		} else {
			purged.LastRun = last
		}
	}
	return purged, nil
}

// setting is a fact or a parameter. Its value is text, since a browser would round a large number.
type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Searchable says that nodes can be selected by the value, which a list or a long text cannot do.
	Searchable bool `json:"searchable,omitempty"`
}

// maxValue is how much of one value a browser is sent.
const maxValue = 16 << 10

// maxSearchable is the longest value of a fact that the dispatcher takes in a target.
const maxSearchable = 256

func settingOf(name string, v value.Value) setting {
	switch v := v.(type) {
	case value.String:
		return setting{Name: name, Value: bus.ClipTo(string(v), maxValue), Searchable: len(v) <= maxSearchable}
	case value.Integer, value.Float, value.Boolean:
		return setting{Name: name, Value: string(value.AppendJSON(nil, v)), Searchable: true}
	case value.Sensitive:
		return setting{Name: name, Value: "[redacted]"}
	default:
		text := string(value.AppendJSON(nil, v))
		return setting{Name: name, Value: bus.ClipTo(text, maxValue)}
	}
}

func (s *site) showFacts(ctx context.Context, r request) (page[setting], error) {
	facts, err := s.inventory.Facts(ctx, r.PathValue("node"))
	if errors.Is(err, inventory.ErrNotFound) {
		err = failf(http.StatusNotFound, "the server has no facts of %s: it has not run yet, or was purged", r.PathValue("node"))
	}
	if err != nil {
		return page[setting]{}, err
	}
	var leaves []setting
	for name, v := range facts.All() {
		leaves = appendLeaves(leaves, name.String(), v)
	}
	search := r.FormValue("q")
	leaves = slices.DeleteFunc(leaves, func(f setting) bool { return !mentions(search, f.Name, f.Value) })
	return pageOf(r, "offset", leaves), nil
}

// appendLeaves names the parts of a structured fact as a run's target does, such as os.release.major.
func appendLeaves(leaves []setting, name string, v value.Value) []setting {
	// Below a name of this length, a value is shown whole and not split further.
	const maxName = 256
	isHash := func(v value.Value) bool {
		_, is := v.(*value.Hash)
		return is
	}
	if hash, ok := v.(*value.Hash); ok && hash.Len() > 0 && len(name) < maxName {
		for key, part := range hash.All() {
			leaves = appendLeaves(leaves, name+"."+key.String(), part)
		}
	} else if list, ok := v.(value.Array); ok && slices.ContainsFunc(list, isHash) && len(name) < maxName {
		for i, part := range list {
			leaves = appendLeaves(leaves, name+"."+strconv.Itoa(i), part)
		}
	} else {
		leaves = append(leaves, settingOf(bus.ClipTo(name, 2*maxName), v))
	}
	return leaves
}

func (s *site) showParameters(ctx context.Context, r request) ([]setting, error) {
	c, err := s.storedCatalog(ctx, r.PathValue("node"))
	if err != nil {
		return nil, err
	}
	ref := catalog.Ref{Type: r.FormValue("type"), Title: r.FormValue("title")}
	i := slices.IndexFunc(c.Resources, func(r *catalog.Resource) bool { return r.Ref == ref })
	if i < 0 {
		return nil, failf(http.StatusNotFound, "the node's last catalog has no %s", ref)
	}
	parameters := []setting{}
	for name, v := range c.Resources[i].Parameters.All() {
		parameters = append(parameters, settingOf(name.String(), v))
	}
	return parameters, nil
}
