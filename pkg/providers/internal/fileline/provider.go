package fileline

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// NewProvider returns the provider of lines.
func NewProvider(host *resource.Host) resource.Provider {
	files := textfile.New(host)
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		a.Choice("provider", "ruby")
		l := &instance{
			files:       files,
			path:        a.Text("path", ""),
			line:        a.Text("line", ""),
			hasLine:     a.Has("line"),
			absent:      a.Choice("ensure", "present", "absent") == "absent",
			match:       pattern(a, "match"),
			after:       pattern(a, "after"),
			multiple:    a.Bool("multiple", false),
			replace:     a.Bool("replace", true),
			appends:     a.Bool("append_on_no_match", true),
			replacesAll: a.Bool("replace_all_matches_not_matching_line", false),
		}
		l.removesMatches = a.Bool("match_for_absence", false) && l.match != nil
		switch {
		case !filepath.IsAbs(l.path):
			a.Refuse("path", "an absolute path")
		case !l.hasLine && (!l.absent || !l.removesMatches):
			a.Fail("line is needed, unless the lines that match are to be absent")
		case l.replacesAll && (!l.replace || !a.Bool("multiple", true)):
			a.Fail("replace_all_matches_not_matching_line needs replace and multiple to be true")
		}
		name := a.Text("encoding", "UTF-8")
		if !strings.EqualFold(name, "UTF-8") {
			if !utf8.ValidString(l.line) {
				a.Fail("line must be UTF-8, so that it can be turned into %s", name)
			}
			var err error
			l.encoding, err = ianaindex.IANA.Encoding(name)
			if err != nil || l.encoding == nil {
				a.Refuse("encoding", "the name of an encoding, such as ISO-8859-1")
			}
		}
		return l, a.Err()
	})
}

// pattern compiles an attribute that is a string or a regular expression. It returns nil if the attribute is not given.
func pattern(a *attributes.Reader, name string) *rubyregexp.Regexp {
	if !a.Has(name) {
		return nil
	}
	source := a.Value(name).String()
	if literal, ok := a.Value(name).(value.Regexp); ok {
		source = literal.Source()
	}
	compiled, err := rubyregexp.Compile(source, 0)
	if err != nil {
		a.Refuse(name, "a valid regular expression")
	}
	return compiled
}

type instance struct {
	files *textfile.Files

	path, line   string
	match, after *rubyregexp.Regexp
	// encoding is nil for UTF-8.
	encoding                                encoding.Encoding
	hasLine, absent, removesMatches         bool
	multiple, replace, appends, replacesAll bool
}

// Relationships implements [resource.Related].
func (l *instance) Relationships() []resource.Relationship {
	return []resource.Relationship{{Kind: resource.Require, Target: catalog.Ref{Type: "File", Title: l.path}}}
}

// lineScan is the lines of the file, with the positions of those that equal the wanted line and of those that match the pattern.
type lineScan struct {
	lines           []string
	equal, matching []int
}

func (l *instance) scan() (s lineScan, err error) {
	text, err := l.files.Read(l.path)
	if safefs.IsMissing(err) {
		err = fmt.Errorf("%s %w", l.path, resource.ErrNotThere)
	}
	if err == nil && l.encoding != nil {
		text, err = l.decode(text)
	}
	if err != nil {
		return s, err
	}
	s.lines = slices.Collect(strings.Lines(text))
	for i, line := range s.lines {
		if l.hasLine && rubytext.Chomp(line) == l.line {
			s.equal = append(s.equal, i)
		}
	}
	s.matching, err = positions(s.lines, l.match)
	if l.replacesAll {
		s.matching = slices.DeleteFunc(s.matching, func(i int) bool { return slices.Contains(s.equal, i) })
	}
	return s, err
}

// decode converts the file's text to UTF-8. It fails for bytes that are not valid in the encoding, because
// the decoder would replace them with U+FFFD, and a change would then write that.
func (l *instance) decode(stored string) (string, error) {
	text, err := l.encoding.NewDecoder().String(stored)
	if err != nil || !strings.Contains(text, "\uFFFD") {
		return text, err
	}
	if again, err := l.encoding.NewEncoder().String(text); err != nil || again != stored {
		return "", fmt.Errorf("%s has bytes that are not in the given encoding", l.path)
	}
	return text, nil
}

// positions returns the indices of the lines that match a pattern. A nil pattern matches none.
func positions(lines []string, pattern *rubyregexp.Regexp) (found []int, err error) {
	if pattern == nil {
		return nil, nil
	}
	for i := 0; i < len(lines) && err == nil; i++ {
		var matches bool
		matches, err = pattern.MatchString(lines[i])
		if matches {
			found = append(found, i)
		}
	}
	return found, err
}

func (l *instance) Read(ctx context.Context) ([]resource.Property, error) {
	const isSecret = false
	l.files.Claim(ctx, l.path, isSecret)
	s, err := l.scan()
	exists := len(s.equal) > 0
	switch {
	case l.absent:
		exists = exists || l.removesMatches && len(s.matching) > 0
	case len(s.matching) > 0:
		// With replace => false, a matching line is good enough.
		exists = !l.replacesAll && (exists || !l.replace)
	case l.match != nil:
		// With append_on_no_match => false, there is nothing to do when no line matches.
		exists = exists || !l.appends
	}
	return []resource.Property{records.Ensure(exists, !l.absent)}, err
}

func (l *instance) Change(ctx context.Context, _ resource.Property) error {
	s, err := l.scan()
	if err != nil {
		return err
	}
	if (!l.absent || l.removesMatches) && len(s.matching) > 1 && !l.multiple {
		return fmt.Errorf("%d lines of %s match, which needs multiple => true", len(s.matching), l.path)
	}
	switch {
	case l.absent && l.removesMatches && len(s.matching) > 0:
		s.set(s.matching, "")
	case l.absent:
		s.set(s.equal, "")
	case len(s.matching) > 0:
		s.set(s.matching, textfile.Terminated(l.line))
	default:
		err = l.insert(&s)
	}
	text := strings.Join(s.lines, "")
	if !l.absent {
		// As in Puppet, the file gets a final line break even if its last line is not ours.
		text = textfile.Terminated(text)
	}
	if err == nil && l.encoding != nil {
		text, err = l.encoding.NewEncoder().String(text)
	}
	if err != nil {
		return err
	}
	return l.files.Write(ctx, l.path, text)
}

func (s *lineScan) set(positions []int, line string) {
	for _, i := range positions {
		s.lines[i] = line
	}
}

// insert adds the line after the lines that the attribute "after" matches, or else at the end.
func (l *instance) insert(s *lineScan) error {
	anchors, err := positions(s.lines, l.after)
	switch {
	case err != nil:
		return err
	case len(s.lines) == 0:
		s.lines = []string{textfile.Terminated(l.line)}
	case len(anchors) == 0:
		anchors = []int{len(s.lines) - 1}
	case l.match != nil:
		anchors = anchors[:1]
	case len(anchors) > 1 && !l.multiple:
		return fmt.Errorf("%d lines of %s match after, which needs multiple => true", len(anchors), l.path)
	}
	for _, i := range anchors {
		s.lines[i] = textfile.Terminated(s.lines[i]) + textfile.Terminated(l.line)
	}
	return nil
}
