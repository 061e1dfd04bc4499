package puppetreport

import (
	"encoding/json"
	"strconv"
)

// builtInSchedules is how many schedules an agent adds to a catalog: "puppet", and one for each period. It also adds one
// filebucket.
const builtInSchedules = 6

// metricsJSON is one group of a report's metrics.
type metricsJSON struct {
	// Values each hold a name, a label and a number.
	Values [][3]json.RawMessage `json:"values"`
}

// find returns the metric of a name, and whether the group has it.
func (m metricsJSON) find(name string) (number float64, found bool) {
	for _, metric := range m.Values {
		rawName, rawNumber := metric[0], metric[2]
		if string(rawName) != strconv.Quote(name) {
			continue
		}
		if json.Unmarshal(rawNumber, &number) == nil {
			return number, true
		}
	}
	return 0, false
}

// countUnlisted returns how many unchanged resources the agent left out of its report, given how many resources of the catalog
// it listed. From version 8, an agent leaves them out unless exclude_unchanged_resources is off.
func (sent reportJSON) countUnlisted(listed int) int {
	metric, _ := sent.Metrics.Resources.find("total")
	total := int(min(max(metric, 0), maxResources))
	if total <= len(sent.Statuses) {
		return 0
	}
	// The total includes the agent's built-in resources, which are not counted. The report has a time for each type that was
	// applied, even if it lists no resource of that type.
	builtIn := 0
	if _, applied := sent.Metrics.Time.find("schedule"); applied {
		builtIn += builtInSchedules
	}
	if _, applied := sent.Metrics.Time.find("filebucket"); applied {
		builtIn++
	}
	listedBuiltIn := len(sent.Statuses) - listed
	builtIn = max(builtIn, listedBuiltIn)
	return max(total-listed-builtIn, 0)
}
