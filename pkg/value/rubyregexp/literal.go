package rubyregexp

// Literal returns the pattern that matches just the given bytes, which need not be UTF-8.
func Literal(text string) *Regexp {
	return &Regexp{source: Escape(text), tree: &tree{isLiteral: true, literal: text}, isASCII: isASCII(text)}
}

// IsFromText reports whether the pattern comes from [Literal].
func (re *Regexp) IsFromText() bool { return re.tree.root == nil }

// FindInASCII is Find for a subject that is known to be ASCII. It saves a loop of searches from reading the whole subject each time.
func (re *Regexp) FindInASCII(s string, from int) (*Match, error) {
	sc := scanner{re: re, subject: s, ascii: true, programs: &re.ascii}
	return sc.find(from)
}

// FindLast returns the match that starts last, at or before the byte offset from, or nil.
// It calls searched with the length of the text that each of its searches covers.
func (re *Regexp) FindLast(s string, from int, searched func(bytes int)) (*Match, error) {
	sc := re.scanner(s)
	var last *Match
	for next := 0; next <= from; next = sc.after(last.spans[0]) {
		m, err := sc.find(next)
		if m == nil || m.spans[0] > from {
			return last, err
		}
		searched(m.spans[1] - next)
		last = m
	}
	return last, nil
}

// GroupNames returns the name of each group from the first on. It is empty if the groups have no names.
func (re *Regexp) GroupNames() []string { return re.tree.names }
