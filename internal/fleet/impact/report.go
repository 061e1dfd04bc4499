package impact

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
)

// maxDetailBytes limits the size of a report's results, measured as JSON. A group that is added
// past the limit keeps only its nodes, its verdict and the first line of its error.
const maxDetailBytes = 32 << 20

// Report collects what a code change would do to many nodes, and groups the nodes that it affects
// in the same way. The zero value is an empty report. It is not safe for concurrent use.
type Report struct {
	Groups []*Group `json:"groups"`
	// Limits lists what the comparisons could not check, sorted by text.
	Limits []*Limit `json:"limits,omitempty"`

	// groupByDigest finds a group by the SHA-256 of its groupingText, with or without the node's name.
	groupByDigest map[[sha256.Size]byte]*Group
	// detailBytes is the JSON size of every group's result, counted before any details are omitted.
	detailBytes int
}

// Group is a set of nodes that would change in the same way. Its Result is that of its first node.
type Group struct {
	Nodes []string `json:"nodes"`
	Result
	// Omitted is true if the result's details were dropped to limit the size of the report.
	Omitted bool `json:"omitted,omitempty"`
}

// Limit is something that the comparison could not check, with the number of nodes that it applies to.
type Limit struct {
	Text  string `json:"text"`
	Nodes int    `json:"nodes"`
}

// Add puts a node into the group that has the same result, or into a new group.
func (r *Report) Add(node string, result Result) {
	r.countLimits(result.Limits)
	result.Limits = nil

	// Results that differ only in each node's own name belong together, so the name is replaced by a
	// placeholder. The exact text is tried first, because a change may name the same node everywhere,
	// such as a database server, and that node belongs with the others.
	exact := groupingText(result)
	hostname, _, _ := strings.Cut(node, ".")
	nameless := replaceWord(exact, node, "\x00node", "")
	nameless = replaceWord(nameless, hostname, "\x00host", "")
	exactDigest := sha256.Sum256([]byte(exact))
	namelessDigest := sha256.Sum256([]byte(nameless))
	if group := cmp.Or(r.groupByDigest[exactDigest], r.groupByDigest[namelessDigest]); group != nil {
		group.Nodes = append(group.Nodes, node)
		return
	}

	group := &Group{Nodes: []string{node}, Result: result}
	encoded, _ := json.Marshal(result) // A Result holds only plain data, so this cannot fail.
	r.detailBytes += len(encoded)
	// The text is the verdict, followed by any details.
	hasDetails := len(exact) > len(result.Verdict)
	if r.detailBytes > maxDetailBytes && hasDetails {
		firstLine, _, _ := strings.Cut(result.Error, "\n")
		// The line is cloned so that it does not keep the whole error in memory.
		group.Result = Result{Verdict: result.Verdict, Error: strings.Clone(firstLine)}
		group.Omitted = true
	}
	if r.groupByDigest == nil {
		r.groupByDigest = map[[sha256.Size]byte]*Group{}
	}
	r.groupByDigest[exactDigest] = group
	r.groupByDigest[namelessDigest] = group
	r.Groups = append(r.Groups, group)
}

// countLimits counts one more node for each distinct text, and keeps r.Limits sorted.
func (r *Report) countLimits(texts []string) {
	compareText := func(l *Limit, text string) int { return strings.Compare(l.Text, text) }
	sorted := slices.Sorted(slices.Values(texts))
	for _, text := range slices.Compact(sorted) {
		i, found := slices.BinarySearchFunc(r.Limits, text, compareText)
		if !found {
			r.Limits = slices.Insert(r.Limits, i, &Limit{Text: text})
		}
		r.Limits[i].Nodes++
	}
}

// groupingText returns the text by which results are compared. It leaves out the context lines
// and hunk headers of diffs, because those can differ between nodes that get the same change.
func groupingText(r Result) string {
	// This is how catalogdiff.Text indents a line that is neither added nor removed.
	const contextIndent = "        "
	lines := slices.DeleteFunc(r.Lines(), func(line string) bool { return strings.HasPrefix(line, contextIndent) })
	// Lines abbreviates long lists of classes, so add them in full to tell such results apart.
	lines = slices.Concat(lines, r.Catalog.AddedClasses, r.Catalog.RemovedClasses)
	return string(r.Verdict) + strings.Join(lines, "\n")
}

// Sort orders the groups by verdict, the most serious first, and then by size, the largest first.
func (r *Report) Sort() {
	slices.SortStableFunc(r.Groups, func(a, b *Group) int {
		bySeverity := slices.Index(Verdicts(), a.Verdict) - slices.Index(Verdicts(), b.Verdict)
		bySize := len(b.Nodes) - len(a.Nodes)
		return cmp.Or(bySeverity, bySize)
	})
}

// Counts returns the number of nodes with each verdict. A verdict that no node has is left out.
func (r *Report) Counts() map[Verdict]int {
	counts := map[Verdict]int{}
	for _, group := range r.Groups {
		counts[group.Verdict] += len(group.Nodes)
	}
	return counts
}

// ExitStatus is 2 for changes, 4 for nodes that break, 6 for both, and 0 for neither. It is 1 if
// the answer cannot be trusted: some node could not be compiled at all, as when the classifier
// fails, or no node compiled with either the old or the new code.
func (r *Report) ExitStatus() (status int) {
	counts := r.Counts()
	if counts[Changed]+counts[Fixed] > 0 {
		status |= 2
	}
	if counts[Broken] > 0 {
		status |= 4
	}
	noneCompiled := status == 0 && counts[Unchanged] == 0
	if counts[Unknown] > 0 || noneCompiled {
		return 1
	}
	return status
}
