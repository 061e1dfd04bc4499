package rpc

// Endpoint is a method without its types.
type Endpoint struct {
	route
	verb string
}

// Endpoint returns the method without its types.
func (m Method[Request, Reply]) Endpoint() Endpoint { return Endpoint{route: m.route, verb: m.verb} }

// IsAdmin reports whether the endpoint is closed to nodes.
func (e Endpoint) IsAdmin() bool { return e.root == adminRoot }

// Subjects returns the subjects that an operator needs permission to publish to in order to make the call: the call itself,
// the fetching and dropping of a large reply, and probes. It leaves out uploads, so no operator can fill the staging bucket.
func (e Endpoint) Subjects(caller string) []string {
	var subjects []string
	for _, verb := range []string{e.verb, verbGet, verbDrop, verbProbe} {
		subjects = append(subjects, e.subject(verb, caller))
	}
	return subjects
}

// Includes reports whether an operator who may call e may therefore call other.
func (e Endpoint) Includes(other Endpoint) bool {
	isTransfer := other.verb == verbGet || other.verb == verbDrop
	return e == other || (e.route == other.route && isTransfer)
}

// NodeSubjects returns the pattern of every call that a node may make.
func NodeSubjects(node string) string { return nodeRoot + ".*.*." + node }
