package concatfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/concatfragment"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/file"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// content joins the fragments. It is sensitive if any of them is.
func (c *instance) content(ctx context.Context) (value.Value, error) {
	fragments, err := c.sortedFragments()
	if err != nil {
		return nil, err
	}
	secret := slices.ContainsFunc(fragments, func(f *concatfragment.Fragment) bool { return f.Secret })
	c.hidden = c.hidden || secret
	var text strings.Builder
	var documents value.Array
	for _, f := range fragments {
		f.Use()
		part, isSecretFile, err := c.textOf(ctx, f)
		if isSecretFile {
			secret = true
			c.hidden = true
		}
		if err == nil && c.format != "plain" {
			var document value.Value
			document, err = c.parse(part)
			documents = append(documents, document)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Ref, err)
		}
		text.WriteString(part)
	}
	whole := text.String()
	if c.format != "plain" {
		whole, err = c.serialize(documents)
	}
	if secret {
		return value.NewSensitive(value.String(whole)), err
	}
	return value.String(whole), err
}

func (c *instance) sortedFragments() ([]*concatfragment.Fragment, error) {
	fragments := make([]*concatfragment.Fragment, len(c.claimed))
	for i, ref := range c.claimed {
		fragments[i] = c.fragments.Fragment(ref)
		if fragments[i] == nil {
			return nil, fmt.Errorf("the content of %s is not known", ref)
		}
	}
	compare := strings.Compare
	if c.numeric {
		compare = compareNumerically
	}
	slices.SortFunc(fragments, func(a, b *concatfragment.Fragment) int {
		return cmp.Or(compare(a.Order, b.Order), compare(a.Name, b.Name), strings.Compare(a.Name, b.Name))
	})
	return fragments, nil
}

// compareNumerically puts numbers before words.
func compareNumerically(a, b string) int {
	x, aErr := strconv.ParseUint(a, 10, 64)
	y, bErr := strconv.ParseUint(b, 10, 64)
	switch {
	case aErr == nil && bErr == nil:
		return cmp.Compare(x, y)
	case aErr == nil:
		return -1
	case bErr == nil:
		return 1
	}
	return strings.Compare(a, b)
}

func (c *instance) textOf(ctx context.Context, f *concatfragment.Fragment) (text string, isSecretFile bool, err error) {
	if f.Content != nil {
		text = *f.Content
	} else {
		text, isSecretFile, err = file.ReadSource(ctx, c.files, f.Sources)
	}
	if c.ensureNewline {
		text = c.withNewline(text)
	}
	return text, isSecretFile, err
}

func (c *instance) withNewline(text string) string {
	newline := "\n"
	if runtime.GOOS == "windows" && !c.quirks.Has(originals.LineFeedOnWindows) {
		newline = "\r\n"
	}
	if strings.HasSuffix(text, newline) {
		return text
	}
	if c.quirks.Has(originals.BlankLineCountsAsEnded) && strings.Contains(text, newline+"\n") {
		return text
	}
	return text + newline
}

func (c *instance) parse(text string) (document value.Value, err error) {
	if c.format == "yaml" {
		document, err = rubyyaml.Load(&diag.Source{Name: "its content", Text: text}, rubyyaml.Options{})
	} else {
		document, err = value.ParseJSON([]byte(text))
	}
	if err != nil && c.hidden {
		return nil, fmt.Errorf("its content, which is not to be shown, is not valid %s", c.format)
	}
	return document, err
}

// serialize returns the parsed fragments as one document: an array of them for the array formats, and otherwise their merge.
func (c *instance) serialize(documents value.Array) (string, error) {
	whole := value.Value(append(value.Array{}, documents...))
	if !strings.Contains(c.format, "array") {
		whole = value.NewHash(0)
		for _, document := range documents {
			var err error
			if whole, err = c.merge(whole, document, "the top"); err != nil {
				return "", err
			}
		}
	}
	switch {
	case c.format == "yaml":
		return rubyyaml.Dump(whole)
	case strings.HasSuffix(c.format, "pretty"):
		return rubytext.PrettyJSON().Generate(whole)
	}
	if !valuetree.IsUTF8(whole) {
		return "", errors.New("a fragment has text that is not UTF-8, which JSON cannot hold")
	}
	return string(value.AppendJSON(nil, whole)), nil
}

// merge unites arrays and hashes. If other values differ, force keeps the earlier one. where names the place for an error message, and is
// "the top" for whole documents.
func (c *instance) merge(earlier, later value.Value, where string) (value.Value, error) {
	isEmpty := func(v value.Value) bool { return value.IsUndef(v) || value.Identical(v, value.NewHash(0)) }
	first, firstIsHash := earlier.(*value.Hash)
	second, secondIsHash := later.(*value.Hash)
	top := where == "the top"
	areArrays := earlier.TypeName() == "Array" && later.TypeName() == "Array"
	switch {
	case top && isEmpty(later):
		return earlier, nil
	case top && isEmpty(earlier):
		return later, nil
	case areArrays && (top || !c.quirks.Has(originals.NestedListsConflict)):
		return unite(earlier.(value.Array), later.(value.Array)), nil
	case firstIsHash && secondIsHash:
		merged := first.Clone()
		for key, v := range second.All() {
			if old, found := first.Get(key); found {
				var err error
				if v, err = c.merge(old, v, c.describe(key)); err != nil {
					return nil, err
				}
			}
			merged.Set(key, v)
		}
		return merged, nil
	case c.force && !top || value.Identical(earlier, later):
		return earlier, nil
	}
	return nil, fmt.Errorf("two fragments have different values at %s; force => true keeps the first", where)
}

func (c *instance) describe(key value.Value) string {
	if c.hidden {
		return "some key"
	}
	return "the key '" + key.String() + "'"
}

// unite joins two arrays without duplicates. If one is empty, the other is returned as it is.
func unite(first, second value.Array) value.Array {
	if len(first) == 0 || len(second) == 0 {
		return append(slices.Clip(first), second...)
	}
	seen := value.NewHash(len(first) + len(second))
	for _, element := range slices.Concat(first, second) {
		seen.Set(element, element)
	}
	return seen.Keys()
}
