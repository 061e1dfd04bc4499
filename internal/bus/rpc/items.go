package rpc

import "context"

// An item of a JSON list can be two bytes on the wire and hundreds once it is decoded,
// so the size of a request does not bound the memory that it takes.
const (
	// maxItems bounds the total number of list items in one request. It also bounds the total in all the requests that an
	// instance has in memory.
	maxItems = 2_000_000
	// A request with at most fewItems reserves nothing, so that an ordinary call never waits for a large one.
	fewItems = 10_000
)

// reserveItems waits until the instance has memory to decode a request. The reservation lasts until ctx ends, with the
// call.
func (s *Server) reserveItems(ctx context.Context, body []byte) error {
	items := countItems(body)
	if items <= fewItems {
		return nil
	}
	if items > maxItems {
		return Refuse("the request's lists hold %d items, which is over the limit of %d", items, maxItems)
	}
	if err := s.items.Acquire(ctx, items); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { s.items.Release(items) })
	return nil
}

// countItems counts the items of all the lists in some JSON, and an empty list as one. Its result for invalid JSON
// does not matter, since that is never decoded.
func countItems(body []byte) (items int64) {
	// This is the limit of encoding/json, which refuses anything deeper.
	const maxDepth = 10_000
	// open holds the brackets that have not been closed yet.
	var open []byte
	for i := 0; i < len(body) && len(open) <= maxDepth; i++ {
		switch c := body[i]; c {
		case '"':
			// Skip the string, with any escaped quotes in it.
			for i++; i < len(body) && body[i] != '"'; i++ {
				if body[i] == '\\' {
					i++
				}
			}
		case '[':
			open = append(open, c)
			items++
		case '{':
			open = append(open, c)
		case ']', '}':
			open = open[:max(len(open)-1, 0)]
		case ',':
			if len(open) > 0 && open[len(open)-1] == '[' {
				items++
			}
		}
	}
	return items
}
