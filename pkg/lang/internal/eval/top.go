package eval

import (
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// start creates the things that exist before any code runs: the main stage, the classes settings and main, and the
// variables of the top scope.
func (c *compiler) start() {
	stage := c.implicit("Stage", "main")
	stage.kind = &resourceType{name: "Stage", schema: c.schema("stage")}
	settings := c.implicit("Class", "Settings", "settings")
	main := c.implicit("Class", "main")
	c.edges = append(c.edges, edge{source: stage, target: settings}, edge{source: stage, target: main})
	c.classes = append(c.classes, "settings")
	c.catalogTags.addName("settings")

	c.top = &scope{compiler: c, container: main}
	c.watchForUnknowns()
	settingsScope := &scope{compiler: c, container: settings, parent: c.top}
	c.classScopes[""] = c.top
	c.classScopes["settings"] = settingsScope
	settingsScope.bindAll(c.node.Settings)
	settingsScope.bindMissingSettings()
	settingsScope.variables.Set("name", value.String("settings"))
	settingsScope.variables.Set("all_local", c.node.Settings.Clone())

	for _, variables := range []*value.Hash{c.node.Facts, c.node.ServerFacts, c.node.Parameters} {
		c.top.bindAll(variables)
	}
	// These come last, so that no fact can pose as one of them.
	c.top.bindAll(value.NewHash(7).
		Put("environment", value.String(c.env.Name)).
		Put("facts", c.node.Facts.Clone()).
		Put("trusted", c.node.Trusted.Clone()).
		Put("server_facts", c.node.ServerFacts.Clone()).
		Put("title", value.String("main")).
		Put("name", value.String("main")).
		Put("module_name", value.String("")))
}

// implicit adds a resource that every catalog has without its being declared.
func (c *compiler) implicit(typeName, title string, tags ...string) *declaredResource {
	r := &declaredResource{ref: catalog.Ref{Type: typeName, Title: title}, kind: &resourceType{name: typeName}, evaluated: true}
	for _, tag := range append([]string{typeName}, tags...) {
		r.tags.addName(tag)
	}
	if title == "main" {
		r.parameters.Set("name", attribute{key: value.String("name"), value: value.String(title)})
	}
	c.resources = append(c.resources, r)
	c.byRef[r.ref] = r
	c.byType[typeName] = append(c.byType[typeName], r)
	return r
}

// bindMissingSettings makes it an error to read a setting that Puppet always has and this process lacks. Reading it as undef would turn
// "${settings::ssldir}/certs" into another path.
func (s *scope) bindMissingSettings() {
	for _, name := range [...]string{
		"autosign", "ca_port", "ca_server", "cacert", "cadir", "certdir", "certname", "client_datadir", "codedir", "confdir", "config",
		"environmentpath", "group", "hostcert", "hostcrl", "hostprivkey", "libdir", "localcacert", "logdir", "masterport", "privatekeydir",
		"reportdir", "reports", "rundir", "runinterval", "server", "server_list", "serverport", "ssldir", "statedir", "user", "vardir",
	} {
		if s.variables.Find(name) == nil {
			s.variables.Set(name, value.MissingSetting(name))
		}
	}
}

func (s *scope) bindAll(variables *value.Hash) {
	for name, v := range variables.All() {
		s.variables.Set(name.String(), v)
	}
}
