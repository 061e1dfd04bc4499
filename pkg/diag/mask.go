package diag

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Mask returns a copy of err in which each text has been passed through mask.
func Mask(err error, mask func(string) string) error {
	if err == nil {
		return nil
	}
	if rendered := Render(err); mask(rendered) == rendered && !hasMaskedMessage(err, mask) {
		return err
	}
	var parts []error
	for _, part := range Split(err) {
		parts = append(parts, maskPart(part, mask))
	}
	return errors.Join(parts...)
}

// hasMaskedMessage reports whether masking changes the message by itself. A very short secret is masked only when it
// is the whole text, so masking the rendered error would miss it.
func hasMaskedMessage(err error, mask func(string) string) bool {
	located, ok := errors.AsType[*Error](err)
	return ok && mask(located.Message) != located.Message
}

func maskPart(err error, mask func(string) string) error {
	located, isLocated := errors.AsType[*Error](err)
	if !isLocated {
		return &maskedError{text: mask(err.Error()), original: err}
	}
	// The error is copied, since a cache may share it.
	copied := *located
	copied.Message = mask(located.Message)
	copied.Text = mask(located.Text)
	copied.Chain = slices.Clone(located.Chain)
	for i := range copied.Chain {
		copied.Chain[i].Name = mask(copied.Chain[i].Name)
	}
	if err.Error() == located.Error() {
		return &copied
	}
	return &maskedError{text: mask(err.Error()), original: err, located: &copied}
}

// maskedError matches the same targets as the original for errors.Is, but does not unwrap to the unmasked text.
type maskedError struct {
	text     string
	original error
	located  error
}

func (e *maskedError) Error() string        { return e.text }
func (e *maskedError) Is(target error) bool { return errors.Is(e.original, target) }
func (e *maskedError) Unwrap() error        { return e.located }

// longestSensitiveCall is how many bytes before a line are searched for a call of Sensitive that the line is part of.
const longestSensitiveCall = 16 << 10

var (
	sensitiveCall = regexp.MustCompile(`\bSensitive(\[[^()\n]*\])?(\.new)?\s*\(`)
	// sensitiveToken matches a string, closed or not, the start of a heredoc, a number or a parenthesis.
	sensitiveToken = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|@\(\s*"?([^":/)\n]+)[^)\n]*\)|\b\d+\b|[()]`)
	// secretString matches a string that is a secret without such a call: it is converted, or is given as a password.
	secretString = regexp.MustCompile(`(?:` + quoted + `)\s*\.convert_to\(\s*Sensitive` +
		`|convert_to\(\s*(?:` + quoted + `)\s*,\s*Sensitive` +
		`|(?:password|\bsalt)['"]?\s*=>\s*(?:` + quoted + `)`)
)

// quoted matches a string on one line, and captures the text between its quotes.
const quoted = `'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"`

// withoutSensitiveLiterals returns the line from start to end, with a star for
// each character that is handed to Sensitive or is a password.
func withoutSensitiveLiterals(source string, start, end int) string {
	from := max(0, start-longestSensitiveCall)
	if !strings.Contains(source[from:end], "Sensitive") {
		from = start
	}
	text := source[from:end]
	hidden := make([]bool, len(text))
	hideSecretStrings(source[start:end], hidden[start-from:])
	for _, call := range sensitiveCall.FindAllStringIndex(text, -1) {
		hideArguments(text[call[1]:], hidden[call[1]:])
	}
	var line strings.Builder
	for at, character := range source[start:end] {
		if hidden[start-from+at] {
			character = '*'
		}
		line.WriteRune(character)
	}
	return line.String()
}

// hideSecretStrings marks the text between the quotes of each [secretString] in a line.
func hideSecretStrings(line string, hidden []bool) {
	for _, match := range secretString.FindAllStringSubmatchIndex(line, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if group[0] >= 0 {
				hide(hidden[group[0]:group[1]])
			}
		}
	}
}

// hideArguments marks the literals that come before the parenthesis which ends a call.
func hideArguments(text string, hidden []bool) {
	at := 0
	depth := 1
	for depth > 0 {
		match := sensitiveToken.FindStringSubmatchIndex(text[at:])
		if match == nil {
			return
		}
		from := at + match[0]
		to := at + match[1]
		switch text[from] {
		case '(':
			depth++
		case ')':
			depth--
		case '@':
			tag := strings.TrimSpace(text[at+match[2] : at+match[3]])
			hideHeredoc(text[to:], tag, hidden[to:])
		case '\'', '"':
			hide(hidden[from+1 : to])
			if text[to-1] == text[from] {
				hidden[to-1] = false
			}
		default:
			hide(hidden[from:to])
		}
		at = to
	}
}

// hideHeredoc marks the lines after the first, up to the one that ends with tag.
func hideHeredoc(text, tag string, hidden []bool) {
	at := 0
	for line := range strings.Lines(text) {
		if at > 0 && strings.TrimLeft(strings.TrimSpace(line), "|- \t") == tag {
			return
		}
		if at > 0 {
			hide(hidden[at : at+len(line)])
		}
		at += len(line)
	}
}

func hide(characters []bool) {
	for i := range characters {
		characters[i] = true
	}
}
