package migrate

import (
	"regexp"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// policyName matches a valid name for an SELinux user, role or type.
var policyName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)

// sslDir matches the default folder of certificates in Puppet's own packages, in Debian's, in those of Puppet 3, and on Windows.
var sslDir = regexp.MustCompile(`(/etc/puppetlabs/puppet/ssl|/var/lib/puppet/ssl|/etc/puppet/ssl|PuppetLabs/puppet/etc/ssl)(?:$|[^\w.-])`)

// checkLabel reports any part of a file's SELinux label that is invalid in every policy. It records the other parts, which only the node's
// policy can confirm. A node without SELinux ignores labels.
func (r *rehearsal) checkLabel(resource *catalog.Resource) {
	if resource.Type != "File" || !r.hasSELinux() {
		return
	}
	for _, name := range []string{"seluser", "selrole", "seltype"} {
		// If the value is a list, only its first element is applied.
		texts := attributes.Read(resource.Parameters).Texts(name)
		switch {
		case len(texts) == 0 || texts[0] == "":
		case policyName.MatchString(texts[0]):
			r.labelParts = append(r.labelParts, texts[0])
		default:
			r.fail(resource, "no SELinux policy can have the %s %q", name, texts[0])
		}
	}
}

func (r *rehearsal) hasSELinux() bool {
	return factText(r.facts, "os", "selinux", "enabled") == "true" || factText(r.facts, "selinux") == "true"
}

// noteSSLDirs notes where a resource reads Puppet's certificates or keys, or writes their paths into a file or a command.
func (r *rehearsal) noteSSLDirs(resource *catalog.Resource) {
	note := func(v value.Value) {
		text, _ := v.(value.String)
		withSlashes := strings.ReplaceAll(string(text), `\`, "/")
		for _, found := range sslDir.FindAllStringSubmatch(withSlashes, -1) {
			r.sslDirs = append(r.sslDirs, found[1])
		}
	}
	// The title is often the file's path, or the command.
	note(value.String(resource.Title))
	for _, v := range resource.Parameters.All() {
		eachValue(v, note)
	}
}
