package resources

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

// NewProvider returns the provider of rules about other types.
func NewProvider(host *resource.Host) resource.Provider {
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		rule := &rule{catalog: host.Catalog, typeName: a.Text("name", r.Title), purge: a.Bool("purge", false)}
		// A type without a provider has a schema, and fails only the rule that would purge it.
		schema, _, err := host.Catalog.Provider(rule.typeName)
		if schema == nil {
			return nil, err
		}
		if _, ensurable := schema.Attribute("ensure"); rule.purge && !ensurable {
			a.Fail("%s cannot be purged, since it has no ensure", schema.Name)
		}
		rule.readSparedUsers(a)
		return rule, a.Err()
	})
}

// rule is one resource of the type "resources".
type rule struct {
	inert.Instance
	catalog  resource.Catalog
	typeName string
	purge    bool
	// Users with a UID up to lastSystemUID are never purged. It is -1 if system users are purged too.
	lastSystemUID int
	sparedUIDs    []int
}

func (r *rule) readSparedUsers(a *attributes.Reader) {
	switch a.Text("unless_system_user", "true") {
	case "true":
		r.lastSystemUID = lastSystemUID()
	case "false":
		r.lastSystemUID = -1
	default:
		r.lastSystemUID = a.Int("unless_system_user", 0, 0)
	}
	for _, text := range a.Texts("unless_uid") {
		uid, err := strconv.Atoi(text)
		if err != nil {
			a.Refuse("unless_uid", "numbers")
		}
		r.sparedUIDs = append(r.sparedUIDs, uid)
	}
}

// lastSystemUID returns the UID below UID_MIN of /etc/login.defs, or 499 if that is not set.
func lastSystemUID() int {
	settings, _ := os.ReadFile("/etc/login.defs")
	for line := range strings.Lines(string(settings)) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == "UID_MIN" {
			if first, err := strconv.Atoi(fields[1]); err == nil {
				return first - 1
			}
		}
	}
	return 499
}

// nameResolver is a provider whose resources have other names, which only the machine knows.
type nameResolver interface {
	// ListedNames returns the titles under which List reports the resource that a name refers to.
	ListedNames(name string) ([]string, error)
}

// declaredOtherwise returns the listed titles of the resources that the catalog may name in another way, such as by a
// product code or a SID.
func (r *rule) declaredOtherwise(provider resource.Provider) (titles []string, _ error) {
	resolver, ok := provider.(nameResolver)
	if !ok {
		return nil, nil
	}
	for _, declared := range r.catalog.OfType(r.typeName) {
		name := attributes.Read(declared.Parameters).Text("name", declared.Title)
		listed, err := resolver.ListedNames(name)
		if err != nil {
			return nil, err
		}
		titles = append(titles, listed...)
	}
	return titles, nil
}

// listerForPurge returns the provider as a lister, or the reason for which its type cannot be purged.
func listerForPurge(schema *resource.Schema, provider resource.Provider) (resource.Lister, error) {
	lister, canList := provider.(resource.Lister)
	switch {
	case !canList:
		return nil, fmt.Errorf("%s cannot be purged, since its resources cannot be listed", schema.Name)
	case schema.Name == "service":
		return nil, errors.New("service cannot be purged, since its ensure cannot be absent")
	}
	return lister, nil
}

// CheckGenerate lets a rehearsal find a purge that cannot work on any node.
func (r *rule) CheckGenerate() error {
	// A rehearsal has no provider for a type in Ruby, so such a type can be checked only on the node.
	schema, provider, _ := r.catalog.Provider(r.typeName)
	if !r.purge || provider == nil {
		return nil
	}
	_, err := listerForPurge(schema, provider)
	return err
}

// Generate returns an absent resource for each one that the machine has. The run drops the resources that the catalog declares.
func (r *rule) Generate(ctx context.Context) ([]resource.Generated, error) {
	if !r.purge {
		return nil, nil
	}
	schema, provider, err := r.catalog.Provider(r.typeName)
	if err != nil {
		return nil, err
	}
	lister, err := listerForPurge(schema, provider)
	if err != nil {
		return nil, err
	}
	found, err := lister.List(ctx)
	if err != nil {
		return nil, err
	}
	declared, err := r.declaredOtherwise(provider)
	if err != nil {
		return nil, err
	}
	var removals []resource.Generated
	for _, existing := range found {
		isDeclared := slices.ContainsFunc(declared, func(title string) bool { return strings.EqualFold(title, existing.Title) })
		if !isDeclared && (schema.Name != "user" || !r.sparesUser(existing)) {
			absent := *existing
			absent.Parameters = existing.Parameters.Clone().Put("ensure", resource.Absent)
			removals = append(removals, resource.Generated{Resource: &absent})
		}
	}
	return removals, nil
}

// fileLister is a provider whose resources are entries in files.
type fileLister interface {
	// ClaimListed claims the files in which List looks.
	ClaimListed(ctx context.Context) error
}

// ClaimPurged implements [resource.Purger].
func (r *rule) ClaimPurged(ctx context.Context) error {
	if !r.purge {
		return nil
	}
	_, provider, err := r.catalog.Provider(r.typeName)
	if lister, ok := provider.(fileLister); ok {
		return lister.ClaimListed(ctx)
	}
	return err
}

// sparesUser reports whether unless_uid or unless_system_user keeps a user from being purged.
func (r *rule) sparesUser(user *catalog.Resource) bool {
	uid := attributes.Read(user.Parameters).Int("uid", 0, 0)
	wellKnown := slices.Contains([]string{"root", "nobody", "bin", "noaccess", "daemon", "sys"}, user.Title)
	return slices.Contains(r.sparedUIDs, uid) || r.lastSystemUID >= 0 && (wellKnown || uid <= r.lastSystemUID)
}
