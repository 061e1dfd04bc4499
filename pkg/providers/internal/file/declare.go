package file

import (
	"context"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/filetree"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/selinux"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// These are the values of ensure beside the kinds of file. An empty value leaves ensure unmanaged.
const (
	absent  safefs.Kind = "absent"
	present safefs.Kind = "present"
)

type provider struct {
	*resource.Host
	users, groups *account.Table
	labeler       *selinux.Labeler
	isRoot        bool
	// buffer serves every copy and digest of the run.
	buffer []byte
	// nearest caches the results of nearestManaged.
	nearest map[string]string
	// These two are made when first needed.
	managed *filetree.Managed
	web     *http.Client
	// managedAt is the value of Host.Additions when managed was made. If that has changed, managed is out of date.
	managedAt int
}

// NewProvider returns the provider of files.
func NewProvider(host *resource.Host) resource.Provider {
	return &provider{
		Host:    host,
		users:   account.Users(),
		groups:  account.Groups(),
		labeler: selinux.NewLabeler(host),
		isRoot:  os.Geteuid() == 0,
		buffer:  make([]byte, 64<<10),
		nearest: map[string]string{},
	}
}

// Close ends the connections that sources left open.
func (p *provider) Close() error {
	if p.web != nil {
		p.web.CloseIdleConnections()
	}
	return nil
}

// policy is the part of a declaration that the files below a recursive one share.
type policy struct {
	*provider
	owners, groupNames []string
	modes              []mode
	checksum           string
	backup             backupPolicy
	follow, force      bool
	replace, showDiff  bool
	// secret is set if the content, or where it comes from, is sensitive.
	secret                         bool
	sourcePermissions              string
	validateCommand, validateToken string
	stagingDir                     string
	// label has the parts of the SELinux label that are given.
	label               selinux.Label
	ignoresDefaultLabel bool
}

// instance is one file resource.
type instance struct {
	*policy
	path   string
	ensure safefs.Kind
	// content is nil if none is given.
	content       *string
	sources       []source
	target        string
	checksumValue string
	audit         []string
	// recursion is set only for the declared top of a tree. For a file within the
	// tree, below holds the children that the top's scan found.
	recursion *recursion
	below     []resource.Generated
	// purged is set if the file is to be removed because of purge => true.
	purged bool

	// plan is the result of the last Read.
	plan plan
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	f := &instance{
		policy:        p.readPolicy(a),
		path:          filepath.Clean(a.Text("path", r.Title)),
		checksumValue: a.Text("checksum_value", ""),
		audit:         a.Texts("audit"),
	}
	if !filepath.IsAbs(f.path) || strings.ContainsRune(f.path, 0) {
		a.Refuse("path", "an absolute path")
	}
	f.readContent(a)
	f.readEnsure(a)
	f.readRecursion(a)
	for _, name := range []string{"type", "mtime", "ctime"} {
		if a.Has(name) {
			a.Fail("%s can only be audited, not set", name)
		}
	}
	return f, a.Err()
}

func (p *provider) readPolicy(a *attributes.Reader) *policy {
	if onWindows {
		a.Choice("provider", "windows")
	} else {
		a.Choice("provider", "posix")
	}
	policy := &policy{
		provider:   p,
		owners:     a.Texts("owner"),
		groupNames: a.Texts("group"),
		modes:      readModes(a),
		backup:     p.readBackup(a),
		checksum: a.Choice("checksum",
			"sha256", "sha256lite", "sha224", "sha384", "sha512", "sha1", "sha1lite", "md5", "md5lite", "mtime", "ctime", "none", "etag"),
		follow:            a.Choice("links", "manage", "follow") == "follow",
		force:             a.Bool("force", false),
		replace:           a.Bool("replace", true),
		showDiff:          a.Bool("show_diff", true),
		secret:            a.Sensitive("content", "source"),
		sourcePermissions: a.Choice("source_permissions", "ignore", "use", "use_when_creating"),
		validateCommand:   a.Text("validate_cmd", ""),
		validateToken:     a.Text("validate_replacement", "%"),
		stagingDir:        a.Text("staging_location", ""),
	}
	usesSourcePermissions := policy.sourcePermissions != "ignore" && a.Has("source")
	givesAllPermissions := policy.owners != nil && policy.groupNames != nil && policy.modes != nil
	if onWindows && usesSourcePermissions && !givesAllPermissions {
		a.Fail("Windows cannot take an owner, group or mode from a source; leave source_permissions out")
	}
	if policy.validateToken == "" {
		a.Refuse("validate_replacement", "some text")
	}
	if a.Has("staging_location") && !filepath.IsAbs(policy.stagingDir) {
		a.Refuse("staging_location", "an absolute path")
	}
	policy.label = readLabel(a)
	policy.ignoresDefaultLabel = a.Bool("selinux_ignore_defaults", false)
	return policy
}

func (f *instance) readContent(a *attributes.Reader) {
	switch content := a.Value("content").(type) {
	case value.Undef:
	case value.String:
		f.content = new(string(content))
		if strings.Contains(*f.content, value.Sensitive{}.String()) {
			// The old content may have the secret itself.
			f.showDiff = false
			f.Log.Log(resource.Warning, "a Sensitive value was interpolated into the content, "+
				"which so has a placeholder where the secret belongs; unwrap it, and wrap the whole content")
		}
	case value.Array:
		if texts := a.Texts("content"); len(texts) == 1 {
			f.content = &texts[0]
		} else {
			a.Fail("content must be a String or Binary, not an Array")
		}
	default:
		a.Fail("content must be a String or Binary, not %s", content.TypeName())
	}
	if a.Has("source") {
		// An empty list is accepted, since a module's type may fill it during the run. If it stays empty, the resource fails.
		f.sources = []source{}
	}
	for _, address := range a.Texts("source") {
		s, ok := f.parseSource(a, address)
		if !ok {
			a.Fail("source must be an absolute path, or a file:, puppet:, http: or https: address")
		}
		f.sources = append(f.sources, s)
	}
	_, isDigest := newDigester(f.checksum)
	switch {
	case f.content != nil && !isDigest, f.sources != nil && f.checksum == "none":
		a.Fail("checksum => %s cannot compare this content", f.checksum)
	case f.checksumValue != "" && !isDigest:
		a.Fail("checksum_value is not implemented for checksum => %s", f.checksum)
	case f.checksumValue != "" && !isValidDigest(f.checksum, f.checksumValue):
		a.Refuse("checksum_value", "a "+f.checksum+" digest in lower-case hexadecimal")
	case f.checksumValue != "" && f.content == nil && f.sources == nil:
		f.Log.Log(resource.Warning, "checksum_value means nothing without content or source")
	}
}

func (f *instance) readEnsure(a *attributes.Reader) {
	f.target = a.Text("target", "")
	// "notlink" is Puppet's value of target for a file that is not a link.
	if f.target == "notlink" {
		f.target = ""
	}
	f.ensure = safefs.Kind(a.Text("ensure", ""))
	switch f.ensure {
	case absent, present, safefs.File, safefs.Directory, safefs.Link:
	case "false":
		f.ensure = absent
	case "":
		switch {
		case a.Has("ensure"):
			a.Refuse("ensure", "file, directory, link, present, absent or a path")
		case f.target != "":
			f.ensure = safefs.Link
		case f.content != nil:
			f.ensure = safefs.File
		}
	default:
		// Any other value of ensure is the target of a link.
		f.target = string(f.ensure)
		f.ensure = safefs.Link
	}
	if f.content != nil && f.sources != nil || f.target != "" && f.hasContent() {
		a.Fail("only one of content, source and target can be given")
	}
}

func (f *instance) readRecursion(a *attributes.Reader) {
	r := recursion{
		depth:      a.Int("recurselimit", math.MaxInt, 0),
		maxFiles:   a.Int("max_files", 0, -1),
		purge:      a.Bool("purge", false),
		allSources: a.Choice("sourceselect", "first", "all") == "all",
	}
	if a.Value("ignore") != value.Boolean(false) {
		r.ignore = a.Texts("ignore")
	}
	switch how := a.Choice("recurse", "false", "true", "remote"); {
	case how == "remote" && f.sources == nil:
		a.Fail("recurse => remote needs a source")
	case how != "false":
		r.local = how == "true"
		f.recursion = new(r)
	case a.Has("recurselimit"):
		f.Log.Log(resource.Warning, "recurselimit means nothing without recurse")
	}
	if f.recursion == nil && f.target != "" && (f.ensure == safefs.File || f.ensure == safefs.Directory) {
		f.Log.Log(resource.Warning, "target means nothing with ensure => "+string(f.ensure))
		f.target = ""
	}
}

// Identity implements [resource.Identified].
func (f *instance) Identity() string { return safefs.Key(f.path) }

// Relationships requires the nearest managed directory above, the target, the owner and the group.
func (f *instance) Relationships() []resource.Relationship {
	var required []resource.Relationship
	require := func(typeName string, titles ...string) {
		if len(titles) > 0 && titles[0] != "" {
			required = append(required, resource.Relationship{Kind: resource.Require, Target: catalog.Ref{Type: typeName, Title: titles[0]}})
		}
	}
	require("File", f.nearestManaged(filepath.Dir(f.path)))
	require("File", f.target)
	require("User", f.owners...)
	require("Group", f.groupNames...)
	return required
}

// nearestManaged returns dir or the first directory above it that the catalog has, or "".
func (p *provider) nearestManaged(dir string) string {
	nearest, known := p.nearest[dir]
	if known {
		return nearest
	}
	if _, found := p.Catalog.Find(catalog.Ref{Type: "File", Title: dir}); found {
		nearest = dir
	} else if above := filepath.Dir(dir); above != dir {
		nearest = p.nearestManaged(above)
	}
	p.nearest[dir] = nearest
	return nearest
}
