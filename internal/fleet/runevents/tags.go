package runevents

import (
	"fmt"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/pkg/apply"
)

// tagSets builds [events.Report.TagSets], in which each distinct list of tags appears once. Its zero value is ready for use.
type tagSets struct {
	lists [][]string
	// numbers holds the number of each list, by the list's quoted text.
	numbers map[string]int
}

// add returns the [events.Resource.TagSet] for a list of tags.
func (s *tagSets) add(tags []string) int {
	if len(tags) == 0 {
		return 0
	}
	if s.numbers == nil {
		s.numbers = map[string]int{}
	}
	key := fmt.Sprintf("%q", tags)
	if s.numbers[key] == 0 {
		s.lists = append(s.lists, tags)
		s.numbers[key] = len(s.lists)
	}
	return s.numbers[key]
}

// withTagsAndTime adds a resource's tags and time, which a report has and an event lacks. Nothing happens to most resources,
// so those get the short form: in full, tags and times would double a report's size.
func (r *Run) withTagsAndTime(result events.Resource, status *apply.Status) events.Resource {
	if result.Outcome != events.OutcomeUnchanged && result.Outcome != events.OutcomeSkipped {
		result.Tags = status.Tags
		result.Started = status.Started.UTC()
		return result
	}
	result.TagSet = r.tagSets.add(status.Tags)
	if !status.Started.IsZero() {
		result.StartOffset = status.Started.Sub(r.report.Started).Microseconds()
	}
	return result
}

// withResources returns a report that lists only some of its resources, and only the tag sets that those resources use.
func withResources(report events.Report, resources []events.Resource) events.Report {
	var used tagSets
	// A set is looked up once, since it may be long and thousands of resources may share it.
	newNumbers := map[int]int{0: 0}
	kept := make([]events.Resource, len(resources))
	for i, r := range resources {
		if _, known := newNumbers[r.TagSet]; !known {
			newNumbers[r.TagSet] = used.add(report.TagsOf(r))
		}
		r.TagSet = newNumbers[r.TagSet]
		kept[i] = r
	}
	report.Resources = kept
	report.TagSets = used.lists
	return report
}
