package impact

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const redacted = secrets.Mark

// redactor knows the secrets that a result must not show, beyond those that [catalog.Diff] hides. It finds a secret by its
// text wherever that appears, since classes and defined types can be given it unwrapped.
type redactor struct {
	secrets *secrets.Set
	// contents holds the content of resources that turn show_diff off. It is not masked in names and messages, as secrets are.
	contents *secrets.Set
	// hidden holds the resources whose content is not to be shown.
	hidden map[catalog.Ref]bool
}

// findSecrets collects the secrets of both sides: values that are decrypted, Sensitive or secret by their type, and
// the content of resources that turn show_diff off.
func findSecrets(from, to *side) *redactor {
	s := &redactor{secrets: secrets.NewSet(), contents: secrets.NewSet(), hidden: map[catalog.Ref]bool{}}
	for _, side := range []*side{from, to} {
		for _, plaintext := range side.Decrypted {
			s.secrets.Add(plaintext)
		}
		for _, r := range side.byRef {
			if parameterIs(r, "show_diff", "false", "no", "md5") {
				s.hidden[r.Ref] = true
				for _, piece := range side.pieces(r) {
					s.hidden[piece] = true
				}
			}
			for key, v := range r.Parameters.All() {
				name := key.String()
				if !value.HasSensitive(v) && !side.isSecret(r.Type, name) {
					continue
				}
				s.addMarked(v, side.isSecret(r.Type, name))
				s.hidden[r.Ref] = s.hidden[r.Ref] || name == "content" || name == "source"
				// If a parameter is secret on one side, its plain value on the other side is treated as a secret too.
				for _, other := range []*catalog.Resource{from.byRef[r.Ref], to.byRef[r.Ref]} {
					if other == nil {
						continue
					}
					if plain, _ := other.Parameters.Lookup(name); plain != nil && plain.TypeName() == "String" {
						addTexts(s.secrets, plain)
					}
				}
			}
		}
	}
	for ref, isHidden := range s.hidden {
		for _, name := range []string{"content", "value", "changes"} {
			if isHidden {
				addTexts(s.contents, parameter(from.byRef[ref], name))
				addTexts(s.contents, parameter(to.byRef[ref], name))
			}
		}
	}
	return s
}

// addMarked adds the Sensitive parts of a value, or all of it.
func (s *redactor) addMarked(v value.Value, all bool) {
	switch v := v.(type) {
	case value.Sensitive:
		s.addMarked(v.Unwrap(), true)
	case value.Deferred:
		s.addMarked(v.Arguments, all)
	case *value.Hash:
		s.addMarked(v.Values(), all)
	case value.Array:
		for _, element := range v {
			s.addMarked(element, all)
		}
	default:
		if all {
			addTexts(s.secrets, v)
		}
	}
}

func addTexts(set *secrets.Set, v value.Value) {
	eachLeaf(v, func(leaf value.Value) { set.Add(textOf(leaf)) })
}

// textOf returns a scalar's text. It is empty for a boolean or undef, which have too few values to be a secret.
func textOf(leaf value.Value) string {
	switch leaf := leaf.(type) {
	case value.Binary:
		return string(leaf)
	case value.Boolean, value.Undef:
		return ""
	}
	return leaf.String()
}

func (s *redactor) quotedIn(text string) bool {
	return s.secrets.QuotedIn(text) || s.contents.QuotedIn(text)
}

// mask replaces the secrets within a name or a message, which cannot be hidden as a whole.
func (s *redactor) mask(text string) string { return s.secrets.MaskName(text) }

func (s *redactor) maskAll(lists ...[]string) {
	for _, list := range lists {
		for i, text := range list {
			list[i] = s.mask(text)
		}
	}
}

// conceal removes from the result every value that is secret, binary or too large to read.
func (c *comparison) conceal() {
	s := c.secrets
	for _, d := range []*catalog.Difference{&c.Catalog, &c.Exports} {
		s.maskAll(d.Moved)
		for i := range d.Resources {
			r := &d.Resources[i]
			if r.Change == catalog.Removed {
				r.Parameters = nil
			}
			for j := range r.Parameters {
				c.concealParameter(&r.Parameters[j])
			}
			r.Title = s.mask(r.Title)
			s.maskAll(r.AddedTags, r.RemovedTags, r.AddedContainers, r.RemovedContainers)
		}
	}
	for i := range c.Files {
		f := &c.Files[i]
		f.Resource = s.mask(f.Resource)
		f.Path = s.mask(f.Path)
	}
	for i := range c.Refreshes {
		c.Refreshes[i].Resource = s.mask(c.Refreshes[i].Resource)
		s.maskAll(c.Refreshes[i].Causes)
	}
	s.maskAll(c.NewCycles...)
	s.maskAll(c.FixedCycles...)
	s.maskAll(c.NewFailures)
}

// concealParameter replaces both values of a changed parameter if either contains a secret, is binary or is too large.
func (c *comparison) concealParameter(p *catalog.ParameterChange) {
	if p.Redacted {
		return
	}
	var texts []string
	isBinary := false
	for _, v := range []value.Value{p.From, p.To} {
		eachLeaf(v, func(leaf value.Value) {
			texts = append(texts, textOf(leaf))
			isBinary = isBinary || leaf.TypeName() == "Binary"
		})
	}
	from := redacted
	to := redacted
	p.Redacted = slices.ContainsFunc(texts, c.secrets.quotedIn)
	if !p.Redacted {
		withheld := "binary"
		if !isBinary {
			withheld = c.reserveRoom(texts...)
		}
		if withheld == "" {
			return
		}
		from = "(old value: " + withheld + ")"
		to = "(new value: " + withheld + ")"
	}
	if p.From != nil {
		p.From = value.String(from)
	}
	if p.To != nil {
		p.To = value.String(to)
	}
}
