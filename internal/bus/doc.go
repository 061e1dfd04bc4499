// Package bus is the plumbing that the services share: connections, the
// settings of every stream and bucket, and calls from agents to services.
//
// A call goes to <root>.<noun>.<verb>.<caller>. The caller is whatever follows
// the verb, and no payload is believed about it. A body too large for one
// message crosses in chunks through a staging bucket that only services touch,
// so agents need no access to JetStream and any instance of a service can
// answer any message. The calls are listed in methods.go; unlike package
// events, they are private and free to change.
package bus
