package syntax

import (
	"sort"
	"strings"
)

const byteOrderMark = "\xef\xbb\xbf"

// script is the code that the parser reads. It has no byte order mark, its lines end in a bare line feed,
// and for a template it is the Ruby that the template stands for.
type script struct {
	code string
	// origins map the code back to the source, in order. There are none if the two are the same.
	origins []origin
	// lastOrigin is the origin that sourceOffset used last. The parser mostly asks about the same stretch of code again.
	lastOrigin int

	isTemplate bool
	// texts are the runs of a template's text.
	texts []string
	// tagEnds are where each tag of a template ends in the code.
	tagEnds []int
}

// origin says where a stretch of code comes from, and whether it is a copy of the source.
type origin struct {
	code, source int
	copied       bool
}

// sourceOffset returns the place in the source that an offset in the code comes from.
func (s *script) sourceOffset(offset int) int {
	if s.origins == nil {
		return offset
	}
	startsLater := func(i int) bool { return i == len(s.origins) || s.origins[i].code > offset }
	if startsLater(0) {
		return 0
	}
	if startsLater(s.lastOrigin) || !startsLater(s.lastOrigin+1) {
		s.lastOrigin = sort.Search(len(s.origins), startsLater) - 1
	}
	found := s.origins[s.lastOrigin]
	if found.copied {
		return found.source + offset - found.code
	}
	return found.source
}

type scriptWriter struct {
	script
	out strings.Builder
}

// insert adds code that stands for something at an offset of the source.
func (w *scriptWriter) insert(code string, from int) {
	w.origins = append(w.origins, origin{code: w.out.Len(), source: from, copied: false})
	w.out.WriteString(code)
}

// copy adds code from the source. Ruby reads CRLF as a line feed everywhere, even in strings.
func (w *scriptWriter) copy(code string, from int) {
	for {
		w.origins = append(w.origins, origin{code: w.out.Len(), source: from, copied: true})
		line, rest, found := strings.Cut(code, "\r\n")
		w.out.WriteString(line)
		if !found {
			return
		}
		w.out.WriteByte('\n')
		from += len(line) + len("\r\n")
		code = rest
	}
}

func (w *scriptWriter) finish() *script {
	w.code = w.out.String()
	return &w.script
}

// plainScript prepares a Ruby file, and copies it only if it must.
func plainScript(source string) *script {
	code := strings.TrimPrefix(source, byteOrderMark)
	if len(code) == len(source) && !strings.Contains(code, "\r\n") {
		return &script{code: code}
	}
	var w scriptWriter
	w.copy(code, len(source)-len(code))
	return w.finish()
}
