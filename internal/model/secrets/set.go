// Package secrets finds and masks secrets by searching for their text. Code copies secrets into longer strings, where
// no Sensitive wrapper marks them.
//
// A secret that code has hashed, cut up or encoded in an unusual way is not found.
package secrets

import (
	"encoding/base64"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mark stands in the place of a secret.
const Mark = "[redacted]"

const (
	// A secret shorter than shortestQuoted is found only as a whole value. Masking it inside other words would garble the
	// text, and the gaps would reveal the secret.
	shortestQuoted = 4
	// A line of a secret that is shorter than shortestLoneLine is masked only together with the other lines. By itself it
	// may be a common line, such as "done".
	shortestLoneLine = 12
	// A long secret is also masked in pieces of this length, in case a message has cut or wrapped it.
	pieceLength = 16
)

// Set holds secrets. The nil set is empty. It is safe for concurrent use.
type Set struct {
	mutex sync.Mutex
	// whole holds each secret, without the white space around it.
	whole map[string]bool
	// spellings holds the plain, escaped and Base64 forms to search for. blocks holds the lines of each multi-line secret.
	spellings []string
	blocks    [][]string
	// fragments are masked, but finding one does not show that a text holds a secret.
	fragments []string
	// remover deletes the spellings from a text, and masker replaces spellings and fragments with Mark. Both are made when
	// first needed, and dropped when a secret is added.
	remover, masker *strings.Replacer
}

// NewSet returns a set of some secrets.
func NewSet(secrets ...string) *Set {
	s := &Set{whole: map[string]bool{}}
	for _, secret := range secrets {
		s.Add(secret)
	}
	return s
}

// Add adds a secret.
func (s *Set) Add(secret string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	trimmed := strings.TrimSpace(secret)
	if trimmed == "" || s.whole[trimmed] {
		return
	}
	s.whole[trimmed] = true
	s.remover, s.masker = nil, nil
	if len(trimmed) < shortestQuoted {
		// A secret this short is masked inside a message only where it stands in quotes.
		s.fragments = append(s.fragments, "'"+trimmed+"'", `"`+trimmed+`"`)
		return
	}
	s.spellings = append(s.spellings, inBase64(secret), inBase64(trimmed))
	lines := linesOf(trimmed)
	if len(lines) > 1 && len(trimmed) >= shortestLoneLine {
		s.addBlock(lines)
		return
	}
	s.spellings = append(s.spellings, escapedForms(trimmed)...)
	if len(trimmed) >= 2*pieceLength {
		for start := 0; start+pieceLength <= len(trimmed); start += pieceLength {
			s.fragments = append(s.fragments, trimmed[start:start+pieceLength])
		}
	}
}

// addBlock adds the lines of a multi-line secret.
func (s *Set) addBlock(lines []string) {
	s.blocks = append(s.blocks, lines)
	for _, line := range lines {
		if len(line) >= shortestLoneLine {
			s.fragments = append(s.fragments, line)
		}
	}
}

// linesOf returns the lines of a text that are not blank, without the white space around them.
func linesOf(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// inBase64 returns the Base64 form of a secret. For a one-line secret it returns only the first line of that form,
// since an encoder may insert a line break after it.
func inBase64(secret string) string {
	const rubyLineLength = 60
	encoded := base64.RawStdEncoding.EncodeToString([]byte(secret))
	if strings.Contains(strings.TrimSpace(secret), "\n") {
		// Keys and certificates all begin alike, so only the whole tells one from another.
		return encoded
	}
	return encoded[:min(len(encoded), rubyLineLength)]
}

// escapedForms returns a secret as it is, and as it would be escaped in a quoted string, a URL, XML and a shell
// command.
func escapedForms(secret string) []string {
	doubleQuoted := strconv.Quote(secret)
	forms := []string{
		secret,
		doubleQuoted[1 : len(doubleQuoted)-1],
		strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(secret),
		strings.ReplaceAll(secret, `'`, `''`),
		strings.ReplaceAll(secret, `'`, `'\''`),
		url.QueryEscape(secret),
		url.PathEscape(secret),
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace(secret),
		shellEscaped(secret),
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func shellEscaped(secret string) string {
	var word strings.Builder
	for _, character := range []byte(secret) {
		if strings.IndexByte(" \t!\"#$%&'()*;<=>?[\\]^`{|}~", character) >= 0 {
			word.WriteByte('\\')
		}
		word.WriteByte(character)
	}
	return word.String()
}

// IsEmpty reports whether there is no secret to look for.
func (s *Set) IsEmpty() bool {
	if s == nil {
		return true
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.whole) == 0
}

// QuotedIn reports whether a text holds the whole of some secret.
func (s *Set) QuotedIn(text string) bool {
	if s.IsEmpty() {
		return false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.whole[strings.TrimSpace(text)] {
		return true
	}
	if s.remover == nil {
		s.remover = replacing(s.spellings, "")
	}
	// Writing to io.Discard cannot fail. The count is the length of the text with the secrets removed.
	remaining, _ := s.remover.WriteString(io.Discard, text)
	if remaining < len(text) {
		return true
	}
	return slices.ContainsFunc(s.blocks, func(lines []string) bool { return holdsLines(text, lines) })
}

// holdsLines reports whether a text contains all the lines, in order. That finds a multi-line secret, such as a key,
// even after it has been indented or its line breaks have been escaped.
func holdsLines(text string, lines []string) bool {
	for _, line := range lines {
		at := strings.Index(text, line)
		if at < 0 {
			return false
		}
		text = text[at+len(line):]
	}
	return true
}

// Mask replaces the secrets in a message, and any recognisable part of one, with [Mark].
func (s *Set) Mask(text string) string {
	if text == "" || s.IsEmpty() {
		return text
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.whole[strings.TrimSpace(text)] {
		return Mark
	}
	for _, lines := range s.blocks {
		if holdsLines(text, lines) {
			text = MaskLines(text, lines...)
		}
	}
	if s.masker == nil {
		s.masker = replacing(slices.Concat(s.spellings, s.fragments), Mark)
	}
	return s.masker.Replace(text)
}

// MaskName is [Set.Mask] for a name, which stays as it is unless it holds the whole of a secret.
func (s *Set) MaskName(name string) string {
	if !s.QuotedIn(name) {
		return name
	}
	return s.Mask(name)
}

// MaskLines masks each line of the given secrets in a text, even a common line. Use it for a text that is known to be
// about those secrets.
func MaskLines(text string, secrets ...string) string {
	var found []string
	for _, secret := range secrets {
		for _, line := range linesOf(secret) {
			if len(line) >= shortestQuoted && strings.Contains(text, line) {
				found = append(found, line)
			}
		}
	}
	return replacing(found, Mark).Replace(text)
}

// replacing returns a replacer that tries the longest text first. Otherwise a secret that begins with another secret
// would be masked only in part.
func replacing(texts []string, with string) *strings.Replacer {
	sorted := slices.Clone(texts)
	slices.SortStableFunc(sorted, func(a, b string) int { return len(b) - len(a) })
	pairs := make([]string, 0, 2*len(sorted))
	for _, text := range sorted {
		pairs = append(pairs, text, with)
	}
	return strings.NewReplacer(pairs...)
}
