package reporter

import (
	"context"
	"slices"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// maxReported is how many of a node's runs are remembered. An agent sends its reports in order, so one that it sends
	// again is among the last few.
	maxReported = 64
	// runTokenLength is enough to tell that many runs apart.
	runTokenLength = 12
)

// reportedRuns remembers each node's latest runs whose report is stored. JetStream detects a repeated message for only two
// minutes, and an agent may retry later than that.
type reportedRuns struct{ table store.Table[latestRuns] }

// latestRuns is one node's row.
type latestRuns struct {
	// Tokens has a short digest of each run's ID, the oldest first.
	Tokens []string `json:"tokens,omitempty"`
}

func reportedKey(node string) string { return "node." + node }

func runToken(runID string) string { return rpc.Token(runID)[:runTokenLength] }

// find reports whether a run's report is stored. It also returns the node's row, for [reportedRuns.add].
func (r reportedRuns) find(ctx context.Context, node, runID string) (row store.Row[latestRuns], isStored bool, err error) {
	row, err = r.table.GetRow(ctx, reportedKey(node))
	if err != nil || row.Revision > 0 {
		return row, slices.Contains(row.Value.Tokens, runToken(runID)), err
	}
	// Earlier releases wrote a row for each run.
	_, revision, err := r.table.Get(ctx, rpc.Token(node+" "+runID))
	return row, revision > 0, err
}

// add notes that a run's report is stored.
func (r reportedRuns) add(ctx context.Context, row store.Row[latestRuns], runID string) error {
	for {
		tokens := row.Value.Tokens
		excess := max(len(tokens)+1-maxReported, 0)
		tokens = append(tokens[excess:], runToken(runID))
		swapped, err := r.table.Swap(ctx, row.Key, latestRuns{Tokens: tokens}, row.Revision)
		if swapped || err != nil {
			return err
		}
		if row, err = r.table.GetRow(ctx, row.Key); err != nil {
			return err
		}
	}
}
