package runevents

import (
	"encoding/json"
	"math"
	"reflect"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// fewestListed is how many resources a list must take out of a report to be worth a key of its own.
const fewestListed = 10

// Shorten takes out of a report the resources to which nothing happened. It returns the short report, and the JSON of the
// list that its [events.Report.ResourceList] points to. If too few would be taken out, it returns the report as it is, and nil.
//
// The list has every resource, whatever its outcome, so that a run with a change or a failure has the same list as any other.
func Shorten(report events.Report) (short events.Report, list []byte) {
	var ref events.ResourceList
	var kept []events.Resource
	var tags tagSets
	// A set is looked up once, since it may be long and thousands of resources may share it.
	numbers := map[int]int{}
	listed := make([]events.Resource, len(report.Resources))
	for position, r := range report.Resources {
		number, isKnown := numbers[r.TagSet]
		if !isKnown || len(r.Tags) > 0 {
			number = tags.add(report.TagsOf(r))
		}
		if len(r.Tags) == 0 {
			numbers[r.TagSet] = number
		}
		listed[position] = declarationOf(r)
		listed[position].TagSet = number
		switch {
		case !isUneventful(r):
			kept = append(kept, r)
			ref.Positions = append(ref.Positions, position)
		case r.Seconds >= time.Millisecond.Seconds():
			ref.Times = append(ref.Times, timesOf(position, r))
		}
	}
	if len(listed)-len(kept) < fewestListed {
		return report, nil
	}
	// The list holds only text and numbers, which always encode.
	list, _ = rawtext.Marshal(resourceList{Resources: listed, TagSets: tags.lists}, json.Marshal)
	ref.Content = events.Content{SHA256: blob.Digest(list), Size: int64(len(list))}
	short = withResources(report, kept)
	short.ResourceList = &ref
	return short, list
}

// resourceList has the fields of [events.Report] that a list uses.
type resourceList struct {
	Resources []events.Resource `json:"resources"`
	TagSets   [][]string        `json:"tag_sets,omitempty"`
}

// declarationOf returns a resource as it was declared, without the results of any run.
func declarationOf(r events.Resource) events.Resource {
	return events.Resource{
		Type:       r.Type,
		Title:      r.Title,
		File:       r.File,
		Line:       r.Line,
		Containers: r.Containers,
		Outcome:    events.OutcomeUnchanged,
	}
}

// isUneventful reports whether the list and the times describe a resource completely. It compares every field, so that one
// that is added later cannot get lost.
func isUneventful(r events.Resource) bool {
	r.Seconds = 0
	r.StartOffset = 0
	r.TagSet = 0
	return reflect.DeepEqual(r, declarationOf(r))
}

// timesOf returns an entry of [events.ResourceList.Times].
func timesOf(position int, r events.Resource) [3]int64 {
	start := time.Duration(r.StartOffset) * time.Microsecond
	took := math.Round(r.Seconds * float64(time.Second.Milliseconds()))
	return [3]int64{int64(position), start.Milliseconds(), int64(took)}
}
