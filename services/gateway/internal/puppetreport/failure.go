package puppetreport

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// agentSource is the source of the lines that the agent logs about the run as a whole.
const agentSource = "Puppet"

// fatalError matches the errors with which an agent gives up a run, or gives up getting a new catalog. A report has no field
// for the cause of a failure, and its log may also have errors that did no harm, such as that of a custom fact.
var fatalError = regexp.MustCompile(`^(Could not retrieve catalog from remote server|Could not select a functional|` +
	`Not using catalog because|Could not run command from|Found \d+ dependency cycle|Failed to apply catalog)`)

// problem returns the error that failed the run as a whole, or "". Falling back on the cached catalog counts as such a failure.
func (r *Report) problem(sent reportJSON) string {
	hasFailedResource := slices.ContainsFunc(r.Resources, func(s *apply.Status) bool { return s.Outcome() == apply.Failed })
	fellBackOnCache := sent.Cached == "on_failure"
	onlyResourcesFailed := hasFailedResource && sent.Completed
	runFailed := sent.Status == "failed" && !onlyResourcesFailed
	if !fellBackOnCache && !runFailed {
		return ""
	}
	return bus.Clip(findCause(sent.Logs))
}

// findCause returns the error in a log that best explains why the run failed.
func findCause(logs []logJSON) string {
	var notGenerated, lastOfAgent string
	for _, line := range logs {
		if line.level() != resource.Err {
			continue
		}
		switch {
		case line.Source == agentSource && fatalError.MatchString(line.Message):
			return line.Message
		case line.Source == agentSource:
			lastOfAgent = line.Message
		case strings.HasPrefix(line.Message, "Failed to generate additional resources"):
			// This fails a run without failing any resource. The last such line counts, since an agent may go on
			// after such an error in its sync of plugins.
			notGenerated = line.Source + ": " + line.Message
		}
	}
	switch {
	case notGenerated != "":
		return notGenerated
	case lastOfAgent != "":
		// The agent may log in another language than English.
		return lastOfAgent
	}
	return "the Puppet agent's run failed, and its log does not say why"
}
