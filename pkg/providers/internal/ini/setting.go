package ini

import (
	"context"
	"crypto/md5"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Setting is the file, section and key that a resource manages.
type Setting struct {
	Dialect
	Path, Section, Key string

	files    *textfile.Files
	showDiff string
}

// Declare reads the attributes that ini_setting and ini_subsetting share.
func Declare(files *textfile.Files, a *attributes.Reader, quirks resource.Quirks) Setting {
	a.Choice("provider", "ruby")
	s := Setting{
		Dialect: Dialect{
			Separator:     a.Text("key_val_separator", " = "),
			SectionPrefix: a.Text("section_prefix", "["),
			SectionSuffix: a.Text("section_suffix", "]"),
			IndentChar:    a.Text("indent_char", " "),
			IndentWidth:   a.Int("indent_width", -1, -1),
			Quirks:        quirks,
		},
		Path:     a.Text("path", ""),
		Section:  a.Text("section", ""),
		Key:      strings.TrimSpace(a.Text("setting", "")),
		files:    files,
		showDiff: a.Choice("show_diff", "true", "false", "md5", "yes", "no"),
	}
	if !filepath.IsAbs(s.Path) {
		a.Refuse("path", "an absolute path")
	}
	if strings.ContainsAny(s.Section+s.Key, "\r\n") {
		a.Fail("section and setting cannot hold a line break")
	}
	return s
}

// Load claims and reads the file. A missing file counts as empty.
func (s Setting) Load(ctx context.Context) (*Document, error) {
	isSecret := s.showDiff != "true" && s.showDiff != "yes"
	s.files.Claim(ctx, s.Path, isSecret)
	text, err := s.files.ReadOrEmpty(s.Path)
	return Parse(text, s.Dialect), err
}

// Edit loads the file, and writes it if edit changes it.
func (s Setting) Edit(ctx context.Context, edit func(*Document)) error {
	document, err := s.Load(ctx)
	if err != nil {
		return err
	}
	before := document.String()
	edit(document)
	if document.String() == before {
		return nil
	}
	return s.files.Write(ctx, s.Path, document.String())
}

// Value returns the property of a value. Such values are often passwords, so
// as in Puppet they show only in a diff, and only if the run asks for diffs.
func (s Setting) Value(current, desired []string) resource.Property {
	p := resource.Property{
		Name:    "value",
		Current: value.String("[old value]"),
		Desired: value.String("[new value]"),
		Action:  true,
		InSync:  func(_, _ value.Value) bool { return slices.Equal(current, desired) },
		Message: "changed",
	}
	if s.showDiff != "false" && s.showDiff != "no" {
		p.Diff = func(context.Context) (string, error) {
			return s.diffLines("-", current) + s.diffLines("+", desired), nil
		}
	}
	return p
}

func (s Setting) diffLines(sign string, values []string) string {
	var lines strings.Builder
	for _, text := range values {
		if s.showDiff == "md5" {
			text = fmt.Sprintf("{md5}%x", md5.Sum([]byte(text)))
		}
		lines.WriteString(sign + text + "\n")
	}
	return lines.String()
}
