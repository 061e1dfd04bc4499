package impact

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
)

// mostKept bounds the details that a report holds, as JSON. Later groups keep their nodes, verdict and a brief error.
const mostKept = 32 << 20

// Report is the results of many nodes. Its zero value is ready for use by one goroutine.
type Report struct {
	Groups []*Group `json:"groups"`
	// Limits are sorted by text.
	Limits []*Limit `json:"limits,omitempty"`

	byLikeness map[[sha256.Size]byte]*Group
	kept       int
}

// Group is the nodes that change alike. Its result is that of the first.
type Group struct {
	Nodes []string `json:"nodes"`
	Result
	// Omitted says that the report had no room for the details.
	Omitted bool `json:"omitted,omitempty"`
}

// Limit is something that the comparison of some nodes could not see.
type Limit struct {
	Text  string `json:"text"`
	Nodes int    `json:"nodes"`
}

// Add takes a node's result.
func (r *Report) Add(node string, result Result) {
	for _, text := range slices.Compact(slices.Sorted(slices.Values(result.Limits))) {
		at, found := slices.BinarySearchFunc(r.Limits, text, func(l *Limit, text string) int { return strings.Compare(l.Text, text) })
		if !found {
			r.Limits = slices.Insert(r.Limits, at, &Limit{Text: text})
		}
		r.Limits[at].Nodes++
	}
	result.Limits = nil
	// A change may name one node on all of them, so the text as it stands is tried first.
	exact := likeness(result)
	hostname, _, _ := strings.Cut(node, ".")
	nameless := replaceWord(replaceWord(exact, node, "\x00node", ""), hostname, "\x00host", "")
	keys := [][sha256.Size]byte{sha256.Sum256([]byte(exact)), sha256.Sum256([]byte(nameless))}
	if group := cmp.Or(r.byLikeness[keys[0]], r.byLikeness[keys[1]]); group != nil {
		group.Nodes = append(group.Nodes, node)
		return
	}
	group := &Group{Nodes: []string{node}, Result: result}
	encoded, _ := json.Marshal(result) // it has only plain data
	if r.kept += len(encoded); r.kept > mostKept && len(exact) > len(result.Verdict) {
		firstLine, _, _ := strings.Cut(result.Error, "\n")
		group.Result, group.Omitted = Result{Verdict: result.Verdict, Error: strings.Clone(firstLine)}, true
	}
	if r.byLikeness == nil {
		r.byLikeness = map[[sha256.Size]byte]*Group{}
	}
	r.byLikeness[keys[0]], r.byLikeness[keys[1]], r.Groups = group, group, append(r.Groups, group)
}

// likeness is what changes, without the lines around it in a file, which may be each node's own.
func likeness(r Result) string {
	lines := slices.DeleteFunc(r.Lines(), func(line string) bool { return strings.HasPrefix(line, "        ") })
	// The lines cut long lists short.
	lines = slices.Concat(lines, r.Catalog.AddedClasses, r.Catalog.RemovedClasses)
	return string(r.Verdict) + strings.Join(lines, "\n")
}

// Sort puts the gravest groups first, and among those the largest.
func (r *Report) Sort() {
	slices.SortStableFunc(r.Groups, func(a, b *Group) int {
		return cmp.Or(slices.Index(Verdicts(), a.Verdict)-slices.Index(Verdicts(), b.Verdict), len(b.Nodes)-len(a.Nodes))
	})
}

// Counts gives the number of nodes with each verdict that any has.
func (r *Report) Counts() map[Verdict]int {
	counts := map[Verdict]int{}
	for _, group := range r.Groups {
		counts[group.Verdict] += len(group.Nodes)
	}
	return counts
}

// ExitStatus is 2 for changes, 4 for nodes that break, 6 for both, and 0 for neither. It is 1 if
// the answer cannot be trusted: some node could not be tried, or none compiled either way.
func (r *Report) ExitStatus() (status int) {
	counts := r.Counts()
	if counts[Changed]+counts[Fixed] > 0 {
		status |= 2
	}
	if counts[Broken] > 0 {
		status |= 4
	}
	if counts[Unknown] > 0 || status == 0 && counts[Unchanged] == 0 {
		return 1
	}
	return status
}
