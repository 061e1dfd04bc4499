// Package rpc carries calls from agents, operators and services to services. Package api declares each call as a
// [Method]. A [Caller] makes calls, and a [Server] answers them.
//
// A call goes to the subject <root>.<noun>.<verb>.<caller>. The bus lets a client publish only under its own name, so
// a service takes the caller from the subject and never from a payload.
//
// A body that is too large for one message is "staged": it is sent in chunks, which the service keeps in a JetStream
// bucket for a short time. Agents therefore need no access to JetStream, and any instance of a service can answer any
// message.
//
// A call has no time-out. While it waits, the caller sends "probes", which ask whether any instance still has the
// call.
package rpc
