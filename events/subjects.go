package events

import (
	"fmt"
	"strings"
)

const (
	// SubjectRequestRun takes a [RunRequest] from any operator or program,
	// either bare or as the data of a [TypeRunRequested] event. The reply, if
	// one is asked for, is a [TypeJobAccepted] or [TypeJobRefused] event. A
	// request repeated with the same event source and id is the same job.
	SubjectRequestRun = "bunraku.request.run"

	// SubjectAllProgress matches [ProgressSubject] for every node.
	SubjectAllProgress = progressPrefix + ">"

	// SubjectAllRecords matches [RecordSubject] for every type and node.
	SubjectAllRecords = recordPrefix + ">"

	// Fleet takes the place of the node in the subject of an event that is
	// about no one node. No node has this name, since names are lower case.
	Fleet = "FLEET"

	progressPrefix = "bunraku.progress."
	recordPrefix   = "bunraku.event."
)

// The names of the JetStream streams.
const (
	// StreamProgress holds the last minutes of progress, in memory.
	StreamProgress = "BUNRAKU_PROGRESS"
	// StreamRecord holds the record, on disk, for the retention period.
	StreamRecord = "BUNRAKU_EVENTS"
)

// ProgressSubject is where a node's agent sends every event of a run, in order
// and numbered. Delivery is best effort: a gap in the numbers is a lost event.
func ProgressSubject(node string) string { return progressPrefix + node }

// RecordSubject is where services record events of one type about one node.
// Delivery is at least once. The node may be [Fleet], or ">" to match all.
func RecordSubject(t Type, node string) string {
	return recordPrefix + t.Name() + "." + node
}

// RequestRunSubject is like [SubjectRequestRun], and has the job recorded under an
// operator's name. The bus lets only that operator's credentials publish on it.
func RequestRunSubject(operator string) string { return "bunraku.admin.job.request." + operator }

// ShowJobSubject takes a [JobRef]. The reply is a [TypeJobShown] or [TypeJobRefused] event.
func ShowJobSubject(operator string) string { return "bunraku.admin.job.show." + operator }

// CancelJobSubject is like [ShowJobSubject], and first keeps any more of the job's nodes from starting.
func CancelJobSubject(operator string) string { return "bunraku.admin.job.cancel." + operator }

// JetStreamPrefix is the API prefix under which an operator reads the streams of a
// fleet's bus with pull consumers. The rest of JetStream's API is closed to operators.
func JetStreamPrefix(operator string) string { return "bunraku.jetstream." + operator }

// maxOperatorName leaves room for a consumer's name, which starts with it.
const maxOperatorName = 64

// CheckOperator returns an error unless name is a valid name for a person's or a program's credentials: up to 64 lower-case letters,
// digits, "_" and "-".
func CheckOperator(name string) error {
	if len(name) > maxOperatorName || strings.Contains(name, ".") || CheckNode(name) != nil {
		return fmt.Errorf("%.100q is not a name for credentials: use up to %d lower-case letters, digits, '_' and '-'", name, maxOperatorName)
	}
	return nil
}

// maxNodeName is the length of the longest DNS name.
const maxNodeName = 253

// CheckNode returns an error unless name is a valid node name: parts made of lower-case letters, digits, "_" and "-", joined by dots.
// Anything else could act as a wildcard in a subject.
func CheckNode(name string) error {
	valid := len(name) <= maxNodeName
	for part := range strings.SplitSeq(name, ".") {
		valid = valid && part != "" && strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
	}
	if !valid {
		return fmt.Errorf("%.300q is not a node name: use lower-case letters, digits, '_' and '-', in parts joined by dots", name)
	}
	return nil
}

// DecodeMessage decodes a message of a progress or record subject. It takes the
// event's node from the subject, which a sender cannot choose freely, and
// refuses an event that does not belong on that subject. A type that this version
// does not know passes, since a newer agent may send it.
func DecodeMessage(subject string, body []byte) (Event, error) {
	e, err := Decode(body)
	if err != nil {
		return Event{}, err
	}
	node, isProgress := strings.CutPrefix(subject, progressPrefix)
	if isProgress && (e.Type.FromAgent() || !e.Type.known()) {
		e.Node = node
		e.Source = NodeSource(node)
		return e, CheckNode(node)
	}
	// A subject of the record is bunraku.event.NOUN.VERB.NODE. The node is all that follows the fourth dot, since its name may have dots.
	tokens := strings.SplitN(subject, ".", 5)
	if len(tokens) < 5 || subject != RecordSubject(e.Type, tokens[4]) {
		return Event{}, fmt.Errorf("an event of type %.100q does not belong on this subject", e.Type)
	}
	if tokens[4] == Fleet {
		e.Node = ""
		return e, nil
	}
	e.Node = tokens[4]
	return e, CheckNode(e.Node)
}
