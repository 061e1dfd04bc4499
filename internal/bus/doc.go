// Package bus connects to NATS, and joins what every service needs into a [Service]:
// its calls (package rpc), its stores (package store), the record of events, and its health.
package bus
