// Package bus connects to NATS, which Bunraku calls the bus, and joins what every service needs into a [Service]: its
// calls (package rpc), its stores (package store), its metrics and its health check.
//
// Events go to one of two JetStream streams. "The record" is the durable one, with runs, changes and alerts: see
// [Service.Record] and [Service.FollowRecord]. "Progress" is kept in memory for those who watch a run live, and may
// have gaps: see [ProgressAllowance].
package bus
