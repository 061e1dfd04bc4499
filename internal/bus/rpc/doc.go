// Package rpc carries calls from agents, operators and services to services. Package api declares the calls.
//
// A call goes to <root>.<noun>.<verb>.<caller>. The caller is whatever follows
// the verb, and no payload is believed about it. A body too large for one
// message crosses in chunks through a staging bucket that only services touch,
// so agents need no access to JetStream and any instance of a service can
// answer any message.
package rpc
