package rpc

import "time"

const (
	// nodeRoot holds the calls that every node may make, under its own name.
	nodeRoot = "bunraku.rpc"
	// adminRoot holds the calls of operators and services, which no node may make.
	adminRoot = "bunraku.admin"

	// QuickTimeout is the time that most handlers get.
	QuickTimeout = 30 * time.Second
	// SlowTimeout is for handlers that compile, or read or write much.
	SlowTimeout = 5 * time.Minute
)

// NodeCall declares a call that every node may make. Each call may be repeated
// without harm, and each noun belongs to one service.
func NodeCall[Request, Reply any](noun, verb string, timeout time.Duration) Method[Request, Reply] {
	return Method[Request, Reply]{route: route{root: nodeRoot, noun: noun}, verb: verb, timeout: timeout}
}

// AdminCall declares a call that services may make, and operators whose role is given it in package api.
func AdminCall[Request, Reply any](noun, verb string, timeout time.Duration) Method[Request, Reply] {
	return Method[Request, Reply]{route: route{root: adminRoot, noun: noun}, verb: verb, timeout: timeout}
}

// Empty is the reply of a call that only succeeds or fails.
type Empty struct{}

// Chunk is a reply that travels as bare bytes.
type Chunk []byte
