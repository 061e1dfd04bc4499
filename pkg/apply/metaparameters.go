package apply

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/apply/internal/schedule"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

var relationshipKinds = [...]resource.RelationshipKind{resource.Require, resource.Subscribe, resource.Before, resource.Notify}

// metaparameters are the attributes that the run handles itself, such as noop and require. Providers do not need them.
type metaparameters struct {
	// noop is "true", "false", or empty to follow the run.
	noop          string
	logLevel      resource.Level
	scheduleName  string
	schedule      *schedule.Schedule
	aliases       []string
	audit         []string
	relationships []resource.Relationship
}

// readMetaparameters reads the metaparameters of n into n.meta, on top of any that it has inherited from its generator.
func (n *node) readMetaparameters() error {
	a := attributes.Read(n.Parameters)
	m := &n.meta
	for _, kind := range relationshipKinds {
		for _, text := range a.Texts(string(kind)) {
			target, ok := catalog.ParseRef(text)
			if !ok {
				a.Refuse(string(kind), "references to resources")
			}
			m.relationships = append(m.relationships, resource.Relationship{Kind: kind, Target: target})
		}
	}
	m.aliases = a.Texts("alias")
	if n.isContainer() {
		// The compiler has passed the other metaparameters down to the container's contents.
		return a.Err()
	}
	if a.Has("noop") {
		m.noop = a.Choice("noop", "", "true", "false")
	}
	if a.Has("loglevel") {
		level := a.Choice("loglevel", "", "debug", "info", "verbose", "notice", "warning", "err", "alert", "emerg", "crit")
		m.logLevel = resource.Level(strings.Replace(level, "verbose", "info", 1))
	}
	m.scheduleName = a.Text("schedule", m.scheduleName)
	m.audit = a.Texts("audit")
	for _, name := range m.audit {
		if _, found := n.resourceType.Schema.Attribute(name); !found && name != "all" {
			a.Refuse("audit", "all, or properties of "+n.resourceType.Schema.Name)
		}
	}
	return a.Err()
}

func (m *metaparameters) audits(property string) bool {
	return slices.Contains(m.audit, property) || slices.Contains(m.audit, "all")
}

// isNoop reports whether n must be left as it is.
func (r *run) isNoop(n *node) bool {
	return r.ForceNoop || n.meta.noop == "true" || r.Noop && n.meta.noop != "false"
}

// excludedByTags says why the run's tags leave n out, if they do.
func (r *run) excludedByTags(n *node) string {
	tagged := func(wanted string) bool { return slices.Contains(n.Tags, strings.ToLower(wanted)) }
	if i := slices.IndexFunc(r.SkipTags, tagged); i >= 0 {
		return "it is tagged " + r.SkipTags[i]
	}
	if len(r.Tags) > 0 && !slices.ContainsFunc(r.Tags, tagged) {
		return "it is not tagged " + strings.Join(r.Tags, " or ")
	}
	return ""
}
