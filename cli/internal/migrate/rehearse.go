package migrate

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// rehearse finds the obstacles to applying a node's catalog in full, and the software that the node needs. The comparison's own catalog is
// not enough for that: a real catalog is compiled with a store of exports, and from the facts that Bunraku's agent can gather.
func (c *Comparison) rehearse(ctx context.Context, node lang.Node, compared impact.Outcome, result *Node) {
	system := factText(node.Facts, "kernel")
	if system != "" && system != "Linux" && system != "windows" {
		result.Obstacles = []string{"there is no agent for " + system + "; keep Puppet's, with the gateway"}
		result.Needs = []string{"Puppet's agent"}
		return
	}
	if system == "windows" {
		result.addLimit("The values of its resources were not checked, and its custom facts were not run, since that takes Windows.")
	}
	outcome := compared
	node.Decrypted = func(plaintext string) { outcome.Decrypted = append(outcome.Decrypted, plaintext) }
	r := rehearsal{Comparison: c, facts: node.Facts}
	served, err := r.compile(ctx, node, result)
	if err == nil {
		outcome.Catalog = served
		outcome.Sources, err = c.Sources.Find(ctx, served)
	}
	if err != nil {
		r.obstacles = append(r.obstacles, "the server would have no catalog for it: "+bus.Problem(err, withoutCode).Message)
	} else {
		r.check(ctx, outcome)
		result.Needs = r.needs()
	}
	var messages []*string
	for i := range r.obstacles {
		messages = append(messages, &r.obstacles[i])
	}
	impact.Conceal(compared, outcome, messages...)
	result.Obstacles = r.obstacles
}

// rehearsal collects the findings about one node.
type rehearsal struct {
	*Comparison
	facts     *value.Hash
	obstacles []string
	// forLibrary lists the parts of the code that need Puppet's library, and forRuby the parts that need only plain Ruby.
	forLibrary, forRuby []string
	otherServers        []string
	// labelParts are the SELinux users, roles and types that files are given.
	labelParts []string
	// sslDirs are the folders of Puppet's certificates that resources name.
	sslDirs    []string
	usesAugeas bool
}

// compile compiles the node as the server would, where the custom facts that the agent cannot gather are unknown.
func (r *rehearsal) compile(ctx context.Context, node lang.Node, result *Node) (*catalog.Catalog, error) {
	tried := r.CustomFacts.tryAs(ctx, node.Facts)
	if tried.err != nil {
		return nil, tried.err
	}
	for _, file := range tried.inRuby {
		r.forRuby = append(r.forRuby, "the custom facts of "+filepath.Base(file))
	}
	node.Facts = node.Facts.Clone()
	for _, name := range slices.Sorted(maps.Keys(tried.unknown)) {
		node.Facts.Put(name, tried.unknown[name])
	}
	return r.compileAsServer(ctx, node, result)
}

func (r *rehearsal) check(ctx context.Context, outcome impact.Outcome) {
	for _, resource := range outcome.Catalog.Resources {
		// Classes and defined resources are not applied.
		if r.Code.Schema(resource.Type) != nil {
			r.checkProvider(resource)
			r.checkParameters(resource, outcome.Sources)
			r.checkLabel(resource)
			r.noteSSLDirs(resource)
		}
	}
	obstacles, rubyTypes := impact.Obstacles(ctx, r.facts, outcome)
	r.obstacles = append(r.obstacles, obstacles...)
	r.forLibrary = append(r.forLibrary, rubyTypes...)
	isAugeas := func(resource *catalog.Resource) bool { return resource.Type == "Augeas" }
	r.usesAugeas = !slices.Contains(rubyTypes, "augeas") && slices.ContainsFunc(outcome.Catalog.Resources, isAugeas)
}

func (r *rehearsal) fail(resource *catalog.Resource, format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	r.obstacles = append(r.obstacles, fmt.Sprintf("%s:%d: %s: %s", resource.File, resource.Line, resource.Ref, problem))
}

// checkProvider notes a provider that needs Puppet's library, or that the agent would not have at all.
func (r *rehearsal) checkProvider(resource *catalog.Resource) {
	schema := r.Code.Schema(resource.Type)
	named, isNamed := resource.Parameters.Lookup("provider")
	switch {
	case schema.Providers == nil:
	case !isNamed:
		if provider := r.unusualDefault(schema.Name); provider != "" && !slices.Contains(schema.Providers, provider) {
			r.fail(resource, "it names no provider, and the default one, %s, is not built in", provider)
		}
	case slices.Contains(schema.Providers, named.String()):
	case r.Code.HasRubyProvider(schema.Name, named.String()):
		r.forLibrary = append(r.forLibrary, fmt.Sprintf("the %s provider %s", schema.Name, named))
	default:
		r.fail(resource, "the provider %s is not implemented, and neither a module nor Puppet's library has it", named)
	}
}

// unusualDefault returns the node's default provider of a type, if the node's facts point to a provider that may not be built in.
func (r *rehearsal) unusualDefault(typeName string) string {
	switch typeName {
	case "package":
		byFamily := map[string]string{"Archlinux": "pacman", "Gentoo": "portage", "Alpine": "apk"}
		return byFamily[factText(r.facts, "os", "family")]
	case "service":
		// This is a fact of stdlib.
		return factText(r.facts, "service_provider")
	}
	return ""
}

// checkParameters notes the other file servers that a resource names, and the functions that it calls on the node.
func (r *rehearsal) checkParameters(resource *catalog.Resource, sources api.Sources) {
	for name, v := range resource.Parameters.All() {
		eachValue(v, func(v value.Value) {
			if call, isCall := v.(value.Deferred); isCall {
				r.checkDeferred(resource, call)
			}
			if text, isText := v.(value.String); isText && name.String() == "source" {
				if address := localcontent.ParseAddress(string(text)); address.IsPuppet() && !sources.Serves(address.Server) {
					r.otherServers = append(r.otherServers, address.Server)
				}
			}
		})
	}
}

// checkDeferred finds a call that would fail on the node, which has the modules' plugins and nothing else of the code.
func (r *rehearsal) checkDeferred(resource *catalog.Resource, call value.Deferred) {
	switch {
	case strings.HasPrefix(call.Function, "$"):
		// This reads a variable.
	case !r.Code.AgentHasFunction(call.Function):
		r.fail(resource, "the deferred function %s is neither built in nor in a module's lib, so the agent does not have it", call.Function)
	case readsModuleFile(call):
		r.fail(resource, "the deferred function %s is given a module's file, which the agent does not have", call.Function)
	case r.Code.FunctionNeedsRuby(call.Function):
		r.forRuby = append(r.forRuby, "the deferred function "+call.Function)
	}
}

// readsModuleFile reports whether a call reads a file or a template, and names it only as MODULE/PATH.
func readsModuleFile(call value.Deferred) bool {
	if !slices.Contains([]string{"epp", "template", "file", "binary_file"}, call.Function) || len(call.Arguments) == 0 {
		return false
	}
	names := call.Arguments
	if call.Function == "epp" {
		// The second argument holds the template's parameters.
		names = names[:1]
	}
	for _, name := range names {
		text, isText := name.(value.String)
		// The node may run Windows, whose absolute paths have a colon or a backslash.
		if !isText || strings.HasPrefix(string(text), "/") || strings.ContainsAny(string(text), `:\`) {
			return false
		}
	}
	return true
}

// eachValue visits every value in v that is neither an array nor a hash, also within secrets and the arguments of Deferred calls.
func eachValue(v value.Value, visit func(value.Value)) {
	valuetree.Map(v, func(leaf value.Value) value.Value {
		visit(leaf)
		switch leaf := leaf.(type) {
		case value.Sensitive:
			eachValue(leaf.Unwrap(), visit)
		case value.Deferred:
			eachValue(leaf.Arguments, visit)
		}
		return leaf
	})
}

func (r *rehearsal) needs() []string {
	needs := []string{}
	if len(r.forLibrary) > 0 {
		needs = append(needs, "Ruby with Puppet's or OpenVox's library, for "+strings.Join(distinct(r.forLibrary), ", "))
	}
	if len(r.forRuby) > 0 {
		needs = append(needs, "Ruby, for "+strings.Join(distinct(r.forRuby), ", "))
	}
	if r.usesAugeas {
		needs = append(needs, "augtool, for augeas")
	}
	for _, server := range distinct(r.otherServers) {
		needs = append(needs, "Puppet's CA, and a certificate that the file server "+server+" accepts")
	}
	if len(r.labelParts) > 0 {
		needs = append(needs, "an SELinux policy that has "+strings.Join(distinct(r.labelParts), ", "))
	}
	for _, dir := range distinct(r.sslDirs) {
		needs = append(needs, "Puppet's files in "+dir+", which its resources name; a node that never ran Puppet lacks them")
	}
	return needs
}

// distinct returns the texts sorted, and each only once.
func distinct(texts []string) []string {
	sorted := slices.Sorted(slices.Values(texts))
	return slices.Compact(sorted)
}

// factText returns a fact, or a part of a structured one, as text. It is empty if the node lacks it.
func factText(facts *value.Hash, path ...string) string {
	var found value.Value = facts
	for _, name := range path {
		hash, _ := found.(*value.Hash)
		found, _ = hash.Lookup(name)
	}
	return found.String()
}
