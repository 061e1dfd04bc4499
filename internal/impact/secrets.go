package impact

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	redacted = "[redacted]"
	// A secret shorter than this is found only where it is a whole value.
	shortestQuoted = 4
)

// secrets is what a result must not show, beyond what [catalog.Diff] knows of. A secret
// is followed by its text, since classes and defined types are handed it in the clear.
type secrets struct {
	// texts holds true for a secret, and false for content that is only not to be shown.
	texts map[string]bool
	// hidden holds the resources whose content is not to be shown.
	hidden map[catalog.Ref]bool
}

func findSecrets(from, to *side) *secrets {
	s := &secrets{texts: map[string]bool{}, hidden: map[catalog.Ref]bool{}}
	for _, side := range []*side{from, to} {
		for _, plaintext := range side.Decrypted {
			s.add(value.String(plaintext), true)
			s.add(value.String(base64.StdEncoding.EncodeToString([]byte(plaintext))), true)
		}
		for _, r := range side.byRef {
			if says(r, "show_diff", "false", "no", "md5") {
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
				// What is secret on one side was, or will be, a secret in the clear on the other.
				for _, other := range []*catalog.Resource{from.byRef[r.Ref], to.byRef[r.Ref]} {
					if other == nil {
						continue
					}
					if plain, _ := other.Parameters.Lookup(name); plain != nil && plain.TypeName() == "String" {
						s.add(plain, true)
					}
				}
			}
		}
	}
	for ref, isHidden := range s.hidden {
		for _, name := range []string{"content", "value", "changes"} {
			if isHidden {
				s.add(parameter(from.byRef[ref], name), false)
				s.add(parameter(to.byRef[ref], name), false)
			}
		}
	}
	return s
}

// addMarked adds the Sensitive parts of a value, or all of it.
func (s *secrets) addMarked(v value.Value, all bool) {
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
			s.add(v, true)
		}
	}
}

func (s *secrets) add(v value.Value, isSecret bool) {
	eachLeaf(v, func(leaf value.Value) {
		if text := strings.TrimSpace(textOf(leaf)); text != "" {
			s.texts[text] = s.texts[text] || isSecret
		}
	})
}

// textOf is empty for what has too few values to be a secret.
func textOf(leaf value.Value) string {
	switch leaf := leaf.(type) {
	case value.Binary:
		return string(leaf)
	case value.Boolean, value.Undef:
		return ""
	}
	return leaf.String()
}

func (s *secrets) quotedIn(text string) bool {
	if _, isWhole := s.texts[strings.TrimSpace(text)]; isWhole {
		return true
	}
	for secret := range s.texts {
		if len(secret) >= shortestQuoted && strings.Contains(text, secret) || holdsLines(text, secret) {
			return true
		}
	}
	return false
}

// holdsLines finds a secret of several lines, such as a key, that has been indented or escaped.
func holdsLines(text, secret string) bool {
	if !strings.Contains(secret, "\n") {
		return false
	}
	for line := range strings.Lines(secret) {
		if !strings.Contains(text, strings.TrimSpace(line)) {
			return false
		}
	}
	return true
}

// blank takes the secrets out of a name or a message, which cannot be hidden whole.
func (s *secrets) blank(text string) string {
	if !s.quotedIn(text) {
		return text
	}
	var parts []string
	for _, secret := range slices.Sorted(maps.Keys(s.texts)) {
		if s.texts[secret] && (strings.Contains(text, secret) || holdsLines(text, secret)) {
			for line := range strings.Lines(secret) {
				parts = append(parts, strings.TrimSpace(line))
			}
		}
	}
	slices.SortStableFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= shortestQuoted {
			text = strings.ReplaceAll(text, part, redacted)
		}
	}
	return text
}

func (s *secrets) blankAll(lists ...[]string) {
	for _, list := range lists {
		for i, text := range list {
			list[i] = s.blank(text)
		}
	}
}

// conceal takes out of the result what is secret, and what is of no use to read.
func (c *comparison) conceal() {
	s := c.secrets
	for _, d := range []*catalog.Difference{&c.Catalog, &c.Exports} {
		s.blankAll(d.Moved)
		for i := range d.Resources {
			r := &d.Resources[i]
			if r.Change == catalog.Removed {
				r.Parameters = nil
			}
			for j := range r.Parameters {
				c.concealParameter(&r.Parameters[j])
			}
			r.Title = s.blank(r.Title)
			s.blankAll(r.AddedTags, r.RemovedTags, r.AddedContainers, r.RemovedContainers)
		}
	}
	for i := range c.Files {
		f := &c.Files[i]
		f.Resource, f.Path = s.blank(f.Resource), s.blank(f.Path)
	}
	for i := range c.Refreshes {
		c.Refreshes[i].Resource = s.blank(c.Refreshes[i].Resource)
		s.blankAll(c.Refreshes[i].Causes)
	}
	s.blankAll(slices.Concat(c.NewCycles, c.FixedCycles, [][]string{c.NewFailures})...)
}

func (c *comparison) concealParameter(p *catalog.ParameterChange) {
	if p.Redacted {
		return
	}
	var texts []string
	isBinary := false
	for _, v := range []value.Value{p.From, p.To} {
		eachLeaf(v, func(leaf value.Value) {
			texts, isBinary = append(texts, textOf(leaf)), isBinary || leaf.TypeName() == "Binary"
		})
	}
	from, to := redacted, redacted
	if p.Redacted = slices.ContainsFunc(texts, c.secrets.quotedIn); !p.Redacted {
		withheld := "binary"
		if !isBinary {
			withheld = c.spend(texts...)
		}
		if withheld == "" {
			return
		}
		from, to = "(old value: "+withheld+")", "(new value: "+withheld+")"
	}
	if p.From != nil {
		p.From = value.String(from)
	}
	if p.To != nil {
		p.To = value.String(to)
	}
}
