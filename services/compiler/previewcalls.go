package compiler

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// maxPreviews is how many pairs of environments are kept parsed, and previewIdle for how long.
	maxPreviews = 3
	previewIdle = time.Minute
)

// previews answers the calls of `bunraku impact`.
type previews struct {
	*Service
	mu sync.Mutex
	// open holds the previews that are kept parsed. The key is the request, with its node left empty.
	open map[api.PreviewRequest]*openPreview
}

type openPreview struct {
	*Preview
	used time.Time
}

// servePreviews answers the calls for previews. They use at most half of the workers, and wait for one as any node
// does.
func (s *Service) servePreviews() {
	p := &previews{Service: s, open: map[api.PreviewRequest]*openPreview{}}
	share := max(1, s.cfg.Workers/2)
	api.PreviewNode.Handle(s.bus.Server, share, p.compare)
	api.PreviewInputs.Handle(s.bus.Server, callsPerWorker*share, p.inputs)
	api.PreviewExports.Handle(s.bus.Server, share, p.listExports)
	api.PreviewQuery.Handle(s.bus.Server, share, p.query)
	s.bus.Go(func(ctx context.Context) {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(previewIdle):
			}
			// Idle previews are closed, and all are once the service stops.
			p.closeIf(func(o *openPreview) bool { return ctx.Err() != nil || time.Since(o.used) > previewIdle })
		}
	})
}

func (p *previews) closeIf(should func(*openPreview) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, o := range p.open {
		if should(o) {
			delete(p.open, key)
			o.Close()
		}
	}
}

// find returns the preview for a pair of environments. To open another past maxPreviews, it closes the one that was
// used least recently.
func (p *previews) find(key api.PreviewRequest) (*Preview, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key.Node = ""
	if p.open[key] == nil {
		preview, err := NewPreview(p.cfg, Code{Name: key.From}, Code{Name: key.To}, key.As)
		if err != nil {
			return nil, err
		}
		var oldest api.PreviewRequest
		for other, o := range p.open {
			if p.open[oldest] == nil || o.used.Before(p.open[oldest].used) {
				oldest = other
			}
		}
		if len(p.open) >= maxPreviews {
			p.open[oldest].Close()
			delete(p.open, oldest)
		}
		preview.digests = p.digests
		preview.workers = p.workers
		p.open[key] = &openPreview{Preview: preview}
	}
	p.open[key].used = time.Now()
	return p.open[key].Preview, nil
}

// loadNode begins a compilation from a node's stored facts, or returns nil for a node that has none. asked is the
// environment that the node's agent asks for.
func (p *previews) loadNode(ctx context.Context, name string) (c *compilation, asked string, err error) {
	if err := events.CheckNode(name); err != nil {
		return nil, "", rpc.Refuse("%v", err)
	}
	facts, err := p.inventory.Facts(ctx, name)
	if errors.Is(err, inventory.ErrNotFound) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	// A revoked node can still be previewed from its facts.
	_, assigned, err := p.certified(ctx, name)
	if err != nil && !rpc.IsRefusal(err) {
		return nil, "", err
	}
	stored := newStoredNode(name, facts)
	return &compilation{
		Service:    p.Service,
		node:       name,
		facts:      stored.facts,
		extensions: stored.extensions,
		assigned:   assigned,
		isDry:      true,
	}, stored.asked, nil
}

func (p *previews) compare(ctx context.Context, _ string, request api.PreviewRequest) (reply api.PreviewReply, err error) {
	preview, err := p.find(request)
	if err != nil {
		return reply, rpc.Refuse("%v", err)
	}
	c, asked, err := p.loadNode(ctx, request.Node)
	if err != nil {
		return reply, err
	}
	result := impact.Result{Verdict: impact.Skipped}
	if c != nil {
		var node lang.Node
		exports := p.exports.Begin(c.node).Source
		if node, err = c.prepareNode(ctx, asked); err != nil {
			result = impact.Result{Verdict: impact.Unknown, Error: problemMessage(err)}
		} else if result, err = preview.Compare(ctx, node, exports); err != nil {
			return reply, err
		}
	}
	reply.Result, err = json.Marshal(result)
	return reply, err
}

// inputs returns the inputs of a node's compile, for a command that compiles the code on its own machine.
func (p *previews) inputs(ctx context.Context, _ string, request api.NodeName) (reply api.NodeInputs, err error) {
	c, asked, err := p.loadNode(ctx, request.Node)
	if c == nil {
		return reply, err
	}
	if node, problem := c.prepareNode(ctx, asked); problem != nil {
		reply.Error = problemMessage(problem)
	} else {
		reply.Values, err = impact.EncodeNode(node)
	}
	return reply, err
}

// listExports returns every node's exports of one type, without their secrets, for such a command.
func (p *previews) listExports(ctx context.Context, _ string, request api.PreviewExportsRequest) ([]api.NodeExports, error) {
	exports, err := p.exports.Begin("").Source(ctx, request.Type)
	if err != nil {
		return nil, err
	}
	redacted, err := p.exports.Redacted(ctx)
	if err != nil {
		return nil, err
	}
	var listed []api.NodeExports
	done := map[string]bool{}
	for _, export := range exports {
		if done[export.Node] {
			continue
		}
		done[export.Node] = true
		all, err := redacted(export.Node)
		if err != nil {
			return nil, err
		}
		var wanted catalog.Catalog
		for _, r := range all {
			if r.Type == request.Type {
				wanted.Resources = append(wanted.Resources, r)
			}
		}
		encoded, err := wanted.MarshalJSON()
		if err != nil {
			return nil, err
		}
		listed = append(listed, api.NodeExports{Node: export.Node, Resources: encoded})
	}
	return listed, nil
}

// query answers a call of puppetdb_query that such a command meets while it compiles a node.
func (p *previews) query(ctx context.Context, _ string, request api.PreviewQueryRequest) (json.RawMessage, error) {
	written, err := value.ParseJSON(request.Query)
	if err != nil {
		return nil, rpc.Refuse("the query is not JSON")
	}
	c, _, err := p.loadNode(ctx, request.Node)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, rpc.Refuse("%s has no stored facts", request.Node)
	}
	rows, err := newPuppetDB(c).query(ctx, written)
	if err != nil && !isTransient(ctx, err) {
		err = rpc.Refuse("%v", err)
	}
	return value.AppendJSON(nil, rows), err
}
