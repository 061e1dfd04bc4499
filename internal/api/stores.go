package api

import (
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The calls about damaged stores, which the reporter answers.
var (
	// ListDamage says what is wrong with the fleet's stores.
	ListDamage = rpc.AdminCall[rpc.Empty, []events.DamagedStore]("store", "list", rpc.QuickTimeout)
	// AcceptDamage has the fleet go on without the data that the named store has lost.
	AcceptDamage = rpc.AdminCall[string, rpc.Empty]("store", "accept", rpc.SlowTimeout)
)
