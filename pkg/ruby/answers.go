package ruby

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// answer handles a call from a module's type to the run.
func (t *Types) answer(ctx context.Context, operation string, args value.Array) (value.Value, error) {
	if operation == "environment" {
		t.noteEnvironment(args[0].(*value.Hash))
		return value.Undef{}, nil
	}
	if t.host == nil {
		// A type is still being loaded, so there is nothing to see yet.
		return value.Undef{}, nil
	}
	switch operation {
	case "log":
		t.host.Log.Log(resource.Level(args[0].String()), args[1].String())
		return value.Undef{}, nil
	case "native_type":
		return t.nativeAttributes(args[0].String()), nil
	case "instances":
		return t.nativeInstances(ctx, args[0].String())
	case "copy":
		return t.files.copy(ctx, t.host, args[0].String())
	}
	if t.host.Run == nil {
		return value.Undef{}, nil
	}
	if operation == "at_exit" {
		t.exitHandlers = append(t.exitHandlers, t.host.Run.Postpone())
		return value.Undef{}, nil
	}
	return answerForRun(ctx, t.host, operation, args)
}

// answerForRun handles the calls that read or change the run. Calls about one resource start with its type and its title.
func answerForRun(ctx context.Context, host *resource.Host, operation string, args value.Array) (value.Value, error) {
	switch operation {
	case "stop":
		host.Run.Stop()
		return value.Undef{}, nil
	case "container_types":
		return containerTypes(host.Run), nil
	case "members":
		all := value.Array{}
		alreadySent := int(args[0].(value.Integer))
		for _, member := range host.Run.Members(alreadySent) {
			all = append(all, describe(member))
		}
		return all, nil
	}
	member, found := host.Run.Member(catalog.Ref{Type: args[0].String(), Title: args[1].String()})
	switch {
	case operation == "change" && found:
		changes := args[2].(*value.Hash)
		secrets := args[3].(value.Array)
		return value.Undef{}, host.Run.Change(ctx, member.Ref, changesTo(host, member, changes, secrets))
	case operation == "change":
		return nil, fmt.Errorf("cannot change %s[%s], which has been applied", args[0], args[1])
	case !found:
		return value.Undef{}, nil
	case operation == "preview":
		return preview(ctx, host.Run, member), nil
	}
	return describe(member), nil
}

// containerTypes lists, in lower case, the types of the run's classes, nodes and defined resources.
func containerTypes(run resource.Run) value.Array {
	types := value.Array{}
	// A stage holds classes too, but Puppet has it as a built-in type.
	listed := map[string]bool{"Stage": true}
	for _, member := range run.Members(0) {
		if member.IsContainer && !listed[member.Type] {
			listed[member.Type] = true
			types = append(types, value.String(strings.ToLower(member.Type)))
		}
	}
	return types
}

// describe returns a resource in the form that the worker takes.
func describe(member resource.Member) *value.Hash {
	containers := value.Array{}
	for _, ref := range member.Containers {
		containers = append(containers, value.Strings(ref.Type, ref.Title))
	}
	return value.NewHash(8).
		Put("type", value.String(member.Type)).
		Put("title", value.String(member.Title)).
		Put("parameters", member.Parameters.Clone()).
		Put("tags", value.Strings(member.Tags...)).
		Put("file", value.String(member.File)).
		Put("line", value.Integer(member.Line)).
		Put("container", value.Boolean(member.IsContainer)).
		Put("containers", containers)
}

// preview returns two values: whether a resource has unresolved Deferred values, and the resource
// with them resolved. The second is undef if they cannot be resolved yet.
func preview(ctx context.Context, run resource.Run, member resource.Member) value.Array {
	parameters, err := run.Preview(ctx, member.Ref)
	if err != nil {
		return value.Array{value.Boolean(true), value.Undef{}}
	}
	// A member's own parameters leave out those that are still deferred.
	waits := parameters.Len() != member.Parameters.Len()
	return value.Array{value.Boolean(waits), describe(member).Put("parameters", parameters)}
}

// changesTo returns the changes that Ruby made to a resource. A parameter that
// Ruby has only marked as sensitive counts as changed.
func changesTo(host *resource.Host, member resource.Member, changes *value.Hash, secrets value.Array) *value.Hash {
	for _, name := range secrets {
		given, isGiven := member.Parameters.Get(name)
		_, isChanged := changes.Get(name)
		if isGiven && !isChanged && !value.HasSensitive(given) {
			changes.Set(name, value.NewSensitive(given))
		}
	}
	return withoutNeedlessProvider(host, member.Type, changes)
}

// withoutNeedlessProvider removes the parameter "provider", which Puppet's
// library fills in, if our type has no choice of providers.
func withoutNeedlessProvider(host *resource.Host, typeName string, parameters *value.Hash) *value.Hash {
	if _, named := parameters.Lookup("provider"); !named {
		return parameters
	}
	schema, _, _ := host.Catalog.Provider(typeName)
	if schema != nil && schema.Providers == nil {
		parameters.Delete(value.String("provider"))
	}
	return parameters
}

// nativeAttributes gives the name of each attribute of a built-in type, and whether it is a namevar. For any other type it gives undef.
func (t *Types) nativeAttributes(name string) value.Value {
	if strings.Contains(name, "::") || t.definition(name) != "" {
		return value.Undef{}
	}
	schema, _, _ := t.host.Catalog.Provider(name)
	if schema == nil {
		return value.Undef{}
	}
	attributes := value.Array{}
	for _, attribute := range schema.Attributes {
		attributes = append(attributes, value.Array{value.String(attribute.Name), value.Boolean(attribute.Namevar)})
	}
	return attributes
}

// nativeInstances gives the title and the parameters of each resource of a built-in type that the machine has.
func (t *Types) nativeInstances(ctx context.Context, name string) (value.Value, error) {
	_, provider, err := t.host.Catalog.Provider(name)
	if err != nil {
		return nil, err
	}
	lister, lists := provider.(resource.Lister)
	if !lists {
		return nil, errors.New("listing the resources of the type " + name + " is not implemented")
	}
	found, err := lister.List(ctx)
	all := value.Array{}
	for _, r := range found {
		all = append(all, value.Array{value.String(r.Title), r.Parameters.Clone()})
	}
	return all, err
}
