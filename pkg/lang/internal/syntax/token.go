package syntax

// Operator is the text of an operator, such as "+" or "and".
type Operator string

type kind uint8

const (
	endOfFile kind = iota
	// symbol is punctuation, an operator or a keyword; its text says which.
	symbol
	// A name is in lower case. A word, such as foo-bar, can serve only as a string.
	name
	word
	typeName
	// operand is complete in itself: a variable, number, string or regular expression.
	operand
	templateText
)

type token struct {
	kind   kind
	text   string
	offset int
	// spaced and startsLine tell a[1] from a [1], and f(1) from a parenthesis on a new line.
	spaced, startsLine bool
	node               Node
}

func (t token) is(text string) bool { return t.kind == symbol && t.text == text }

func (t token) isKeyword() bool { return t.kind == symbol && isLower(t.text[0]) }

// endsOperand reports whether a "/" after t divides, and so starts no regular expression.
func (t token) endsOperand() bool {
	switch t.kind {
	case name, word, typeName, operand:
		return true
	}
	return t.is(")") || t.is("]") || t.is("|>") || t.is("|>>") || t.is("true") || t.is("false")
}

func (t token) describe() string {
	switch t.kind {
	case endOfFile:
		return "the end of the file"
	case templateText:
		return "template text"
	case operand:
		// A string may be long, or a secret.
		if c := t.text[0]; c == '"' || c == '\'' || c == '@' {
			return "a string"
		}
	}
	return "'" + t.text + "'"
}

func isKeyword(text string) bool {
	switch text {
	case "and", "attr", "case", "class", "default", "define", "else", "elsif", "false", "function", "if",
		"in", "inherits", "node", "or", "private", "true", "type", "undef", "unless":
		return true
	}
	return false
}

// symbolAt returns the longest punctuation that text starts with, or "".
func symbolAt(text string) string {
	if len(text) >= 3 && (text[:3] == "<<|" || text[:3] == "|>>") {
		return text[:3]
	}
	if len(text) >= 2 {
		switch text[:2] {
		case "=>", "==", "=~", "!=", "!~", "+>", "+=", "-=", "->", "~>", "<-", "<~", "<=", ">=", "<<", ">>", "<|", "|>", "@@":
			return text[:2]
		}
	}
	switch text[0] {
	case '{', '}', '[', ']', '(', ')', ',', ';', ':', '.', '|', '?', '@', '=', '!', '+', '-', '*', '/', '%', '<', '>':
		return text[:1]
	}
	return ""
}

func isLower(c byte) bool    { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool    { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isWordByte(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) || c == '_' }
