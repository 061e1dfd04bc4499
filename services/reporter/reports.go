package reporter

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
)

const (
	// maxInlineReport is the size of the largest report that its event holds.
	maxInlineReport = 256 << 10
	// maxTagBytes bounds the tags of a report once each resource has its own copy, as it does in Puppet's format.
	// Without it, a small report whose resources all share one huge tag set could use up the server's memory.
	maxTagBytes = 128 << 20
)

// ingestReport stores a whole report. It replies only afterwards, so if the reporter crashes, the agent sends the report again.
func (s *Service) ingestReport(ctx context.Context, node string, report events.Report) (rpc.Empty, error) {
	// The node comes from the subject, and only the reporter may point a report at stored content.
	report.Node = node
	report.Overflow = nil
	report.ResourceList = nil
	if err := checkReport(report); err != nil {
		return rpc.Empty{}, err
	}
	latest, isStored, err := s.reported.find(ctx, node, report.RunID)
	if isStored || err != nil {
		return rpc.Empty{}, err
	}
	message, err := s.storeParts(ctx, report)
	if err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.recordReport(ctx, message, latest)
}

// ingestShortReport stores a report that points to its list of resources, if that list is stored already.
func (s *Service) ingestShortReport(ctx context.Context, node string, report events.Report) (api.ShortReportReply, error) {
	report.Node = node
	report.Overflow = nil
	list := report.ResourceList
	if list == nil || !blob.ValidDigest(list.SHA256) || len(list.Positions) != len(report.Resources) {
		return api.ShortReportReply{}, rpc.Refuse("the report does not say where in a list its resources belong")
	}
	if err := checkReport(report); err != nil {
		return api.ShortReportReply{}, err
	}
	latest, isStored, err := s.reported.find(ctx, node, report.RunID)
	if isStored || err != nil {
		return api.ShortReportReply{}, err
	}
	encoded, err := json.Marshal(report)
	if err != nil || len(encoded) > maxInlineReport {
		return api.ShortReportReply{NeedsWhole: true}, err
	}
	if hasList, err := s.lists.renew(ctx, list.Content); !hasList {
		return api.ShortReportReply{NeedsWhole: true}, err
	}
	// The list counts too, since each reader of the whole report must go through it.
	if err := s.charge(node, len(encoded)+int(list.Size)); err != nil {
		return api.ShortReportReply{}, err
	}
	return api.ShortReportReply{}, s.recordReport(ctx, report, latest)
}

func checkReport(report events.Report) error {
	if err := (api.Run{RunID: report.RunID, JobID: report.JobID}).Check(); err != nil {
		return err
	}
	switch report.Status {
	case events.StatusUnchanged, events.StatusChanged, events.StatusFailed:
	default:
		return rpc.Refuse("%.40q is not the status of a run", report.Status)
	}
	if expandedTagBytes(report) > maxTagBytes {
		return rpc.Refuse("the tags of the report's resources are over the limit of %d MiB", maxTagBytes>>20)
	}
	return nil
}

// expandedTagBytes returns about how much room a report's tag sets take when they are written out for each resource.
func expandedTagBytes(report events.Report) int64 {
	// This is for the indentation, dash and quotes around a tag in YAML.
	const bytesAroundTag = 8
	// Tag sets are numbered from 1.
	sizes := map[int]int64{}
	for i, tags := range report.TagSets {
		for _, tag := range tags {
			sizes[i+1] += int64(len(tag)) + bytesAroundTag
		}
	}
	var total int64
	for _, r := range report.Resources {
		total += sizes[r.TagSet]
	}
	return total
}

// storeParts stores the content that a whole report's event will point to, and returns the report as that event should hold it.
func (s *Service) storeParts(ctx context.Context, report events.Report) (events.Report, error) {
	whole, err := json.Marshal(report)
	if err != nil {
		return report, err
	}
	if err := s.charge(report.Node, max(len(whole), leastCharge)); err != nil {
		return report, err
	}
	if short, isShort, err := s.storeList(ctx, report); isShort || err != nil {
		return short, err
	}
	if len(whole) <= maxInlineReport {
		return report, nil
	}
	// The report is too large for an event, so it is stored apart, and the event holds only a summary and its digest.
	ref, err := s.large.Put(ctx, bytes.NewReader(whole))
	report.Resources = nil
	report.TagSets = nil
	report.Logs = nil
	report.Overflow = (*events.Content)(&ref)
	report.Environment = bus.Clip(report.Environment)
	report.Error = bus.ClipProblem(report.Error)
	return report, err
}

// storeList stores a report's list of resources, and returns the short report. It does neither if the list is of no use,
// or if the list or the rest is too large.
func (s *Service) storeList(ctx context.Context, report events.Report) (short events.Report, isShort bool, err error) {
	short, list := runevents.Shorten(report)
	if list == nil {
		return report, false, nil
	}
	encoded, err := json.Marshal(short)
	if err != nil || len(encoded) > maxInlineReport {
		return report, false, err
	}
	isShort, err = s.lists.put(ctx, short.ResourceList.Content, list)
	return short, isShort, err
}

// recordReport puts a report's event on the record, and adds the run to the node's latest.
func (s *Service) recordReport(ctx context.Context, report events.Report, latest store.Row[latestRuns]) error {
	run := api.Run{RunID: report.RunID, JobID: report.JobID}
	if err := s.bus.Announce(ctx, events.TypeReportStored, report.Node, run, "", report); err != nil {
		return err
	}
	s.reports.WithLabelValues(string(report.Status), strconv.FormatBool(report.Noop)).Inc()
	s.bus.Log.Info().Str("node", report.Node).Str("run", run.RunID).Str("status", string(report.Status)).Msg("stored a report")
	return s.reported.add(ctx, latest, run.RunID)
}
