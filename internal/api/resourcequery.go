package api

import "strings"

// SelectResource sets a query's Type and Title from a type, or from a reference such as File[/etc/motd].
// It reports whether the text is one of those, or is empty.
func (q *HistoryQuery) SelectResource(text string) bool {
	var titled, closed bool
	q.Type, q.Title, titled = strings.Cut(text, "[")
	q.Title, closed = strings.CutSuffix(q.Title, "]")
	q.Title = withoutEnclosingQuotes(q.Title)
	return titled == closed
}

// withoutEnclosingQuotes removes quotes only if they enclose the whole title, since a command that is a title often ends in a quote.
func withoutEnclosingQuotes(title string) string {
	if len(title) < 2 || !strings.ContainsAny(title[:1], `'"`) {
		return title
	}
	inside, rest, isClosed := strings.Cut(title[1:], title[:1])
	if !isClosed || rest != "" {
		return title
	}
	return inside
}
