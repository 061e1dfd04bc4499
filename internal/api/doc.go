// Package api declares the private calls of each service, with their requests and replies, and says who may make them.
// Unlike package events, it is free to change.
//
// Every node may make a call that is declared with [rpc.NodeCall]. One that is declared with [rpc.AdminCall]
// is for services alone, until access.go gives it to a role.
package api
