package events

import (
	"fmt"
	"slices"
	"strings"
)

// Filter selects events. An event must fit every field that is set, and so the zero value selects all.
type Filter struct {
	// Nodes keeps only the events about these nodes.
	Nodes []string
	// RunID and JobID keep only the events of one run, or of one job.
	RunID, JobID string
	// Types keeps only the events of these types.
	Types []Type
	// ResourceTypes keeps only the events about resources of these types, such as "File", in any case.
	ResourceTypes []string
	// Outcomes keeps only the results of resources with these outcomes, and the ends
	// and reports of runs whose [Status] has the same name.
	Outcomes []Outcome
}

// Match reports whether the filter selects an event.
func (f Filter) Match(e Event) bool {
	resourceType, _, _ := strings.Cut(e.Subject, "[")
	isOfType := func(name string) bool { return strings.EqualFold(name, resourceType) }
	switch {
	case !anyOrNone(f.Nodes, e.Node), !anyOrNone(f.Types, e.Type):
		return false
	case f.RunID != "" && f.RunID != e.RunID, f.JobID != "" && f.JobID != e.JobID:
		return false
	case len(f.ResourceTypes) > 0 && !slices.ContainsFunc(f.ResourceTypes, isOfType):
		return false
	}
	return len(f.Outcomes) == 0 || slices.Contains(f.Outcomes, outcomeOf(e))
}

// anyOrNone reports whether a value is among those that are wanted. An empty list wants every value.
func anyOrNone[T comparable](wanted []T, got T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, got)
}

func outcomeOf(e Event) Outcome {
	var result struct {
		Status Outcome `json:"status"`
	}
	if e.Type == TypeRunFinished || e.Type == TypeReportStored {
		_ = e.DataAs(&result) // A malformed event has no outcome.
		return result.Status
	}
	return Outcome(strings.TrimPrefix(e.Type.Name(), "resource."))
}

// check refuses a filter that could never match, or whose text would act as a wildcard in a subject.
func (f Filter) check() error {
	for _, node := range f.Nodes {
		if err := CheckNode(node); err != nil {
			return err
		}
	}
	for _, t := range f.Types {
		// A type goes into a subject, as a node's name does, so the same characters are allowed in it.
		isSafe := CheckNode(string(t)) == nil
		hasNounAndVerb := strings.HasPrefix(string(t), "bunraku.") && strings.Count(t.Name(), ".") == 1
		if !isSafe || !hasNounAndVerb {
			return fmt.Errorf("%.100q is not an event type, such as %s", t, TypeRunFinished)
		}
	}
	for _, outcome := range f.Outcomes {
		if !slices.Contains([]Outcome{OutcomeUnchanged, OutcomeChanged, OutcomeRefreshed, OutcomeFailed, OutcomeSkipped}, outcome) {
			return fmt.Errorf("%.40q is not an outcome: they are unchanged, changed, refreshed, failed and skipped", outcome)
		}
	}
	return nil
}

// maxSubjects is the most subjects that a filter asks the server for. Beyond that it asks for all nodes, and the client
// filters.
const maxSubjects = 128

// recordSubjects and progressSubjects cover at least the events that the filter selects. No two overlap.
func (f Filter) recordSubjects() (subjects []string) {
	names := []string{"*.*"}
	if len(f.Types) > 0 {
		names = nil
		for _, t := range f.Types {
			names = append(names, t.Name())
		}
	}
	if len(f.Types)+len(f.Nodes) == 0 {
		return []string{SubjectAllRecords}
	}
	for _, name := range distinct(names) {
		for _, node := range f.nodeTokens(maxSubjects / len(names)) {
			subjects = append(subjects, recordPrefix+name+"."+node)
		}
	}
	return subjects
}

func (f Filter) progressSubjects() (subjects []string) {
	for _, node := range f.nodeTokens(maxSubjects) {
		subjects = append(subjects, ProgressSubject(node))
	}
	return subjects
}

// mayMatchProgress reports whether an agent may send any of the filter's types. A type that is unknown here may come from a
// newer agent.
func (f Filter) mayMatchProgress() bool {
	mayComeFromAgent := func(t Type) bool { return t.FromAgent() || !t.known() }
	return len(f.Types) == 0 || slices.ContainsFunc(f.Types, mayComeFromAgent)
}

// nodeTokens returns the subject tokens that select the nodes: their names, or a wildcard if there are none or too many.
func (f Filter) nodeTokens(most int) []string {
	if len(f.Nodes) == 0 || len(f.Nodes) > most {
		return []string{">"}
	}
	return distinct(f.Nodes)
}

func distinct(texts []string) []string {
	sorted := slices.Sorted(slices.Values(texts))
	return slices.Compact(sorted)
}
