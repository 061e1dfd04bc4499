// Package rules raises and clears alerts, by the rules of a YAML file.
//
// Every reporter reads the record (the stream of stored events) in order, and checks it against the same stored rules. The rules' memory of
// a node is one row, called its state. The row changes by compare-and-swap, together with the place (the record's sequence number) that it
// covers and the alert events that are still to be sent. So a change is made once, whichever reporter makes it and however often the record
// is read. A report that changes nothing writes nothing.
//
// file.go and file_rule.go parse the rules. engine.go follows the record, judge.go applies the rules to one event,
// fleet.go has the rules about silence and about many nodes, and rounds.go does the periodic work.
package rules

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

// kind is the value of a rule's "when".
type kind string

const (
	runFailed           kind = "run-failed"
	runCached           kind = "run-cached"
	runHalted           kind = "run-halted"
	tooManyChanges      kind = "too-many-changes"
	resourceFailed      kind = "resource-failed"
	resourceChanged     kind = "resource-changed"
	nodesFailing        kind = "nodes-failing"
	nodesChanging       kind = "nodes-changing"
	drift               kind = "drift"
	correctedRepeatedly kind = "corrected-repeatedly"
	silent              kind = "silent"
	// Other services detect these conditions, so each kind has only its built-in rule.
	certificateExpired kind = "certificate-expired"
	storeUnwritable    kind = events.RuleStoreUnwritable
	diskLow            kind = events.RuleDiskLow
	recordFull         kind = events.RuleRecordFull
	nodesHeld          kind = "nodes-held"
	duplicateNode      kind = "duplicate-node"
	storeDamaged       kind = "store-damaged"
	// exportsLoop is raised by the compiler, and only kept and cleared here.
	exportsLoop kind = "exports-loop"
)

// rule is one rule, as it is stored.
type rule struct {
	Name         string    `json:"name"`
	When         kind      `json:"when"`
	Nodes        []string  `json:"nodes,omitempty"`
	Environments []string  `json:"environments,omitempty"`
	Noop         bool      `json:"noop,omitempty"`
	Resources    selection `json:"resources,omitzero"`
	// Count holds the file's key "more_than", "at_least" or "runs", and Period its key "within" or "for". Percent is set in
	// place of Count if "at_least" is a percentage.
	Count   int           `json:"count,omitempty"`
	Percent float64       `json:"percent,omitempty"`
	Period  time.Duration `json:"period,omitempty"`
	Actions []string      `json:"actions,omitempty"`
	// After and Since are the place on the record, and the time, at which it came into force.
	After uint64    `json:"after"`
	Since time.Time `json:"since"`

	isOff bool
}

// builtIn returns the rules that hold unless a file says otherwise. A negative maxChanges means no limit.
func builtIn(maxChanges int) []rule {
	return []rule{
		{Name: events.RuleRunFailed, When: runFailed},
		{Name: events.RuleDriftHalted, When: runHalted},
		{Name: events.RuleTooManyChanges, When: tooManyChanges, Count: maxChanges},
		{Name: events.RuleExportsLoop, When: exportsLoop},
		{Name: events.RuleNodesHeld, When: nodesHeld},
		{Name: events.RuleDuplicateNode, When: duplicateNode},
		{Name: events.RuleRunCached, When: runCached},
		{Name: events.RuleSilent, When: silent, Period: 2 * time.Hour},
		{Name: events.RuleCertificateExpired, When: certificateExpired},
		{Name: events.RuleStoreUnwritable, When: storeUnwritable},
		{Name: events.RuleDiskLow, When: diskLow},
		{Name: events.RuleRecordFull, When: recordFull},
		{Name: events.RuleStoreDamaged, When: storeDamaged},
	}
}

// key is the key of a rule's memory in a state. It includes the kind, so a rule whose kind is changed starts afresh.
func (r rule) key() string { return r.Name + " " + string(r.When) }

func (r rule) isAboutMany() bool { return r.When == nodesFailing || r.When == nodesChanging }

func (r rule) covers(node, environment string) bool {
	return fitsNode(r.Nodes, node) && (len(r.Environments) == 0 || slices.Contains(r.Environments, environment))
}

// fitsNode reports whether a node fits one of some patterns, or there are none.
func fitsNode(patterns []string, node string) bool {
	return anyOrNone(patterns, func(pattern string) bool {
		// A malformed pattern has been refused when it was given.
		fits, _ := path.Match(pattern, node)
		return fits
	})
}

func anyOrNone(wanted []string, fits func(string) bool) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, fits)
}

// selection picks the resources that match at least one entry in each list. An empty list matches everything.
type selection struct {
	Types      []string `json:"types,omitempty"`
	Titles     []string `json:"titles,omitempty"`
	Classes    []string `json:"classes,omitempty"`
	Containers []string `json:"containers,omitempty"`
}

func (s selection) isEmpty() bool {
	return len(s.Types)+len(s.Titles)+len(s.Classes)+len(s.Containers) == 0
}

func (s selection) picks(r events.Resource) bool {
	isWithin := func(container string) bool {
		wantedType, wantedTitle := splitRef(container)
		return slices.ContainsFunc(r.Containers, func(ref string) bool {
			typ, title := splitRef(ref)
			return fitsText(wantedType, typ) && fitsText(wantedTitle, title)
		})
	}
	return anyOrNone(s.Types, func(typ string) bool { return strings.EqualFold(typ, r.Type) }) &&
		anyOrNone(s.Titles, func(title string) bool { return fitsText(title, r.Title) }) &&
		anyOrNone(s.Classes, func(class string) bool { return isWithin("Class[" + class + "]") }) &&
		anyOrNone(s.Containers, isWithin)
}

// splitRef puts in lower case the parts of a reference whose case means nothing, and drops the quotes that a manifest would have.
func splitRef(ref string) (typ, title string) {
	typ, title, _ = strings.Cut(ref, "[")
	typ = strings.TrimPrefix(strings.ToLower(typ), "::")
	title = strings.TrimSuffix(title, "]")
	last := len(title) - 1
	startsWithQuote := last > 0 && (title[0] == '\'' || title[0] == '"')
	if startsWithQuote && title[last] == title[0] {
		title = title[1:last]
	}
	if typ == "class" {
		title = strings.TrimPrefix(strings.ToLower(title), "::")
	}
	return typ, title
}

// fitsText reports whether a text fits a pattern, in which * stands for any text, slashes included, and no other character is
// special.
func fitsText(pattern, text string) bool {
	first, pattern, hasStar := strings.Cut(pattern, "*")
	text, fits := strings.CutPrefix(text, first)
	if !hasStar {
		return fits && text == ""
	}
	// Each part between two stars must be found, in order. The part after the last star must end the text.
	for fits {
		var part string
		if part, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(text, part)
		}
		_, text, fits = strings.Cut(text, part)
	}
	return false
}
