package tidy

import (
	"context"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/filetree"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// unset is an age or a size that is not given.
const unset = -1

// rule is one tidy resource.
type rule struct {
	inert.Instance
	host     *resource.Host
	ref      catalog.Ref
	path     string
	depth    int
	maxFiles int
	// patterns is nil if any name will do.
	patterns  filetree.Patterns
	age, size int64
	// timeType is the attribute "type": atime, mtime or ctime.
	timeType    string
	directories bool
}

// NewProvider returns the provider of rules for tidying.
func NewProvider(host *resource.Host) resource.Provider {
	return inert.Provider(func(declared *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(declared.Parameters)
		const (
			hour = 60 * 60
			kibi = 1024
		)
		r := &rule{
			host:        host,
			ref:         declared.Ref,
			path:        filepath.Clean(a.Text("path", declared.Title)),
			maxFiles:    a.Int("max_files", 0, 0),
			directories: a.Bool("rmdirs", false),
			timeType:    a.Choice("type", "atime", "mtime", "ctime"),
			age:         readQuantity(a, "age", 'd', "smhdw", 1, 60, hour, 24*hour, 7*24*hour),
			size:        readQuantity(a, "size", 'k', "bkmgt", 1, kibi, kibi*kibi, kibi*kibi*kibi, kibi*kibi*kibi*kibi),
		}
		if !filepath.IsAbs(r.path) {
			a.Refuse("path", "an absolute path")
		}
		switch a.Text("recurse", "false") {
		case "false":
		case "true", "inf":
			r.depth = math.MaxInt
		default:
			r.depth = a.Int("recurse", 0, 0)
		}
		if a.Has("matches") {
			r.patterns = append(filetree.Patterns{}, a.Texts("matches")...)
			if r.depth == 0 {
				a.Fail("matches needs recurse")
			}
		}
		return r, a.Err()
	})
}

// readQuantity reads a number and a unit, of which only the first letter counts. unit is the
// default, units has the letters, and factors has the size of each.
func readQuantity(a *attributes.Reader, name string, unit byte, units string, factors ...int64) int64 {
	if !a.Has(name) {
		return unset
	}
	text := strings.ToLower(a.Text(name, ""))
	word := strings.TrimLeft(text, "0123456789")
	if word != "" {
		unit = word[0]
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(text, word), 10, 64)
	i := strings.IndexByte(units, unit)
	isWord := strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == ""
	if err != nil || i < 0 || n > math.MaxInt64/factors[i] || !isWord {
		a.Refuse(name, "a whole number, and a unit that starts with one of the letters "+units)
		return unset
	}
	return n * factors[i]
}

// Generate declares absent the files that the rule selects, each before its directory.
func (r *rule) Generate(ctx context.Context) ([]resource.Generated, error) {
	s := &sweep{
		rule:       r,
		now:        time.Now(),
		managed:    filetree.FindManaged(ctx, r.host.Catalog),
		counter:    filetree.Counter{Limit: r.maxFiles, Log: r.host.Log},
		parameters: value.NewHash(2).Put("ensure", resource.Absent).Put("before", value.String(r.ref.String())),
	}
	_, err := s.visit(ctx, r.path, r.depth)
	return s.removals, err
}

// sweep is one walk of a rule's directory, which collects the files to remove.
type sweep struct {
	*rule
	now        time.Time
	managed    *filetree.Managed
	counter    filetree.Counter
	parameters *value.Hash
	removals   []resource.Generated
}

// visit collects the files to remove at and below path, and reports whether nothing will be left there.
func (s *sweep) visit(ctx context.Context, path string, depth int) (gone bool, err error) {
	names, err := safefs.List(path, safefs.NoFollow)
	if err != nil {
		return false, err
	}
	empty := len(names) == 0
	if depth > 0 {
		if err := s.counter.Add(len(names)); err != nil {
			return false, err
		}
		empty = true
		for _, name := range names {
			if gone, err = s.visit(ctx, filepath.Join(path, name), depth-1); err != nil {
				return false, err
			}
			empty = empty && gone
		}
	}
	info, err := safefs.Stat(path, safefs.NoFollow)
	if safefs.IsMissing(err) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	if !empty || s.managed.Spares(path) || !s.selects(filepath.Base(path), info) {
		return false, ctx.Err()
	}
	ref := catalog.Ref{Type: "File", Title: filepath.ToSlash(path)}
	file := &catalog.Resource{Ref: ref, Kind: catalog.KindNative, Parameters: s.parameters}
	s.removals = append(s.removals, resource.Generated{Resource: file, Instance: removal(path)})
	return true, nil
}

// selects reports whether the rule's rmdirs, matches, age and size choose a file for removal.
func (s *sweep) selects(name string, info safefs.Info) bool {
	if info.Kind == safefs.Directory && !s.directories {
		return false
	}
	const includeHidden = true
	if s.patterns != nil && !s.patterns.Match(name, includeHidden) {
		return false
	}
	last := info.Accessed
	switch s.timeType {
	case "mtime":
		last = info.Modified
	case "ctime":
		last = info.Changed
	}
	hasNoLimits := s.age == unset && s.size == unset
	isOldEnough := s.age != unset && s.now.Unix()-last.Unix() >= s.age
	isLargeEnough := s.size != unset && info.Size >= s.size
	return hasNoLimits || isOldEnough || isLargeEnough
}

// removal is the path of a file to remove. Unlike a file resource with force, it never takes a directory's contents along.
type removal string

func (path removal) Read(context.Context) ([]resource.Property, error) {
	info, err := safefs.Stat(string(path), safefs.NoFollow)
	if safefs.IsMissing(err) {
		return nil, nil
	}
	ensure := resource.Property{Name: "ensure", Current: value.String(info.Kind), Desired: resource.Absent, Message: "removed", Action: true}
	return []resource.Property{ensure}, err
}

func (path removal) Change(context.Context, resource.Property) error {
	entry, err := safefs.Locate(string(path), safefs.NoFollow)
	if err != nil {
		return err
	}
	defer entry.Close()
	return entry.Remove()
}
