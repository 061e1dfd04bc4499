package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// ResourceList points to the list of all of a run's resources. That list is the same from one run to the next, and often for
// many nodes, so the server keeps it once. It is a [Report] with only Resources and TagSets, in which every resource is
// unchanged and has no times.
type ResourceList struct {
	// Content identifies the list's JSON. The key list.<sha256> of the bucket BUNRAKU_REPORTS holds the JSON, compressed with gzip.
	Content
	// Positions says, for each resource that the event itself holds, which resource of the list it replaces. They count from 0.
	Positions []int `json:"positions,omitempty"`
	// Times has three numbers for each other resource that took a millisecond or more: its position, when it began after the
	// report's start, and how long it took. The last two are in milliseconds.
	Times [][3]int64 `json:"times,omitempty"`
}

// withListedResources returns a report that holds every resource, given one that points to their list.
func (c *Client) withListedResources(ctx context.Context, report Report) (Report, error) {
	text, err := c.resourceList(ctx, report.ResourceList.Content)
	if err != nil {
		return Report{}, fmt.Errorf("its list of resources, %.64s: %w", report.ResourceList.SHA256, err)
	}
	var list Report
	if err := json.Unmarshal(text, &list); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return mergeList(report, list)
}

// resourceList returns the JSON of a list, verified.
func (c *Client) resourceList(ctx context.Context, ref Content) ([]byte, error) {
	if !blob.ValidDigest(ref.SHA256) {
		return nil, blob.ErrNotFound
	}
	compressed, isCached := c.lists.Get(ref.SHA256)
	if !isCached {
		kv, err := c.reportsBucket(ctx)
		if err != nil {
			return nil, err
		}
		entry, err := kv.Get(ctx, blob.ListPrefix+ref.SHA256)
		if errors.Is(err, jetstream.ErrKeyNotFound) {
			return nil, blob.ErrNotFound
		}
		if err != nil {
			return nil, err
		}
		compressed = entry.Value()
	}
	text, err := blob.Gunzip(compressed, ref.Size)
	if err != nil {
		return nil, err
	}
	if blob.Digest(text) != ref.SHA256 {
		return nil, blob.ErrCorrupt
	}
	c.lists.Add(ref.SHA256, compressed)
	return text, nil
}

// mergeList puts a report's own resources and times into its list, which it changes.
func mergeList(report, list Report) (Report, error) {
	errMisfit := fmt.Errorf("%w: it does not fit its list of resources", ErrPermanent)
	ref := report.ResourceList
	if len(ref.Positions) != len(report.Resources) {
		return Report{}, errMisfit
	}
	for _, times := range ref.Times {
		position, start, took := times[0], times[1], times[2]
		if position < 0 || position >= int64(len(list.Resources)) {
			return Report{}, errMisfit
		}
		list.Resources[position].StartOffset = start * time.Millisecond.Microseconds()
		list.Resources[position].Seconds = float64(took) / float64(time.Second.Milliseconds())
	}
	for i, position := range ref.Positions {
		if position < 0 || position >= len(list.Resources) {
			return Report{}, errMisfit
		}
		own := report.Resources[i]
		// The list has the same tags, under a number of its own.
		if own.TagSet > 0 {
			own.TagSet = list.Resources[position].TagSet
		}
		list.Resources[position] = own
	}
	report.Resources = list.Resources
	report.TagSets = list.TagSets
	report.ResourceList = nil
	return report, nil
}
