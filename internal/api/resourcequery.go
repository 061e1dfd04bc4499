package api

import "strings"

// SelectResource sets a query's Type and Title from a type, or from a reference such as File[/etc/motd].
// It reports whether the text is one of those, or is empty.
func (q *HistoryQuery) SelectResource(text string) bool {
	var titled, closed bool
	q.Type, q.Title, titled = strings.Cut(text, "[")
	q.Title, closed = strings.CutSuffix(q.Title, "]")
	// Quotes are removed only if they enclose the whole title, since a command that is a title often ends in a quote.
	if title := q.Title; len(title) > 1 && strings.ContainsAny(title[:1], `'"`) && strings.IndexByte(title[1:], title[0]) == len(title)-2 {
		q.Title = title[1 : len(title)-1]
	}
	return titled == closed
}
