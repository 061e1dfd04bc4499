// Package impactreport is the work of `bunraku impact`: it has each node compared, by the server
// or in this process, and prints the report.
package impactreport

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/fleet/impact"
)

// Comparer gives one node's result. It is called concurrently.
type Comparer func(ctx context.Context, node string) (impact.Result, error)

// Run compares up to atOnce nodes at a time. It adds their results in order, so that the report is the same each time and few
// results wait in memory. It stops at the first error.
func Run(ctx context.Context, nodes []string, compare Comparer, atOnce int, progress func(done int)) (*impact.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	type answer struct {
		result impact.Result
		err    error
	}
	var pending []chan answer
	defer func() {
		cancel()
		for _, answered := range pending {
			<-answered
		}
	}()
	report := &impact.Report{}
	started := 0
	for done, node := range nodes {
		for ; started < len(nodes) && len(pending) < atOnce; started++ {
			answered := make(chan answer, 1)
			pending = append(pending, answered)
			go func(node string) {
				result, err := compare(ctx, node)
				answered <- answer{result: result, err: err}
			}(nodes[started])
		}
		first := <-pending[0]
		pending = pending[1:]
		if first.err != nil {
			return nil, fmt.Errorf("comparing %s: %w", node, first.err)
		}
		report.Add(node, first.result)
		progress(done + 1)
	}
	report.Sort()
	return report, nil
}
