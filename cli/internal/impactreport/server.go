package impactreport

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler"
)

// KnownNodes lists the server's nodes that fit a target.
func KnownNodes(ctx context.Context, caller rpc.Caller, target events.RunRequest) ([]string, error) {
	listed, err := api.ListNodes.Call(ctx, caller, target)
	names := make([]string, len(listed))
	for i, node := range listed {
		names[i] = node.Name
	}
	return names, err
}

// OnServer returns a comparer that asks the server to compile and compare.
func OnServer(caller rpc.Caller, sides api.PreviewRequest) Comparer {
	return func(ctx context.Context, node string) (result impact.Result, err error) {
		request := sides
		request.Node = node
		reply, err := api.PreviewNode.Call(ctx, caller, request)
		if err == nil {
			err = json.Unmarshal(reply.Result, &result)
		}
		return result, err
	}
}

// WithServer returns a comparer that compiles in this process, with the facts and exports that the server has.
func WithServer(caller rpc.Caller, code *compiler.Preview) Comparer {
	source := &remoteSource{caller: caller, code: code, exports: map[string][]lang.Export{}}
	return source.compare
}

// remoteSource fetches from the server the inputs of a compile in this process: facts, exports and answers to queries.
type remoteSource struct {
	caller rpc.Caller
	code   *compiler.Preview

	mu sync.Mutex
	// exports are fetched once for each type, so that all nodes see the same exports.
	exports map[string][]lang.Export
	// busErr is the first failure of the bus during a compile. Without it, such a failure would look like an error in the code.
	busErr atomic.Pointer[error]
}

func (r *remoteSource) compare(ctx context.Context, name string) (impact.Result, error) {
	inputs, err := api.PreviewInputs.Call(ctx, r.caller, api.NodeName{Node: name})
	switch {
	case err != nil:
		return impact.Result{}, err
	case inputs.Error != "":
		return impact.Result{Verdict: impact.Unknown, Error: inputs.Error}, nil
	case len(inputs.Values) == 0:
		return impact.Result{Verdict: impact.Skipped}, nil
	}
	node, err := impact.DecodeNode(name, inputs.Values)
	if err != nil {
		return impact.Result{}, err
	}
	node.Query = r.queriesOf(name)
	result, err := r.code.Compare(ctx, node, r.exportsOf)
	if busErr := r.busErr.Load(); busErr != nil {
		err = *busErr
	}
	return result, err
}

// queriesOf returns a node's puppetdb_query. It caches answers, so that both sides get the same answer to the same query.
func (r *remoteSource) queriesOf(node string) func(context.Context, value.Value) (value.Array, error) {
	answers := map[string]value.Array{}
	return func(ctx context.Context, query value.Value) (value.Array, error) {
		written := value.AppendJSON(nil, query)
		if rows, known := answers[string(written)]; known {
			return rows, nil
		}
		encoded, err := api.PreviewQuery.Call(ctx, r.caller, api.PreviewQueryRequest{Node: node, Query: written})
		if refusal, refused := errors.AsType[*rpc.Refusal](err); refused {
			return nil, refusal
		}
		if err != nil {
			return nil, r.noteBusError(ctx, err)
		}
		parsed, err := value.ParseFacts(encoded)
		rows, _ := parsed.(value.Array)
		answers[string(written)] = rows
		return rows, err
	}
}

func (r *remoteSource) exportsOf(ctx context.Context, typeName string) ([]lang.Export, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	exports, known := r.exports[typeName]
	if known {
		return exports, nil
	}
	listed, err := api.PreviewExports.Call(ctx, r.caller, api.PreviewExportsRequest{Type: typeName})
	if err != nil {
		return nil, r.noteBusError(ctx, err)
	}
	for _, exporter := range listed {
		var c catalog.Catalog
		if err := c.UnmarshalJSON(exporter.Resources); err != nil {
			return nil, r.noteBusError(ctx, err)
		}
		for _, resource := range c.Resources {
			exports = append(exports, lang.Export{Node: exporter.Node, Resource: resource})
		}
	}
	r.exports[typeName] = exports
	return exports, nil
}

// noteBusError remembers a failure of the bus, and returns it.
func (r *remoteSource) noteBusError(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		r.busErr.CompareAndSwap(nil, &err)
	}
	return err
}
