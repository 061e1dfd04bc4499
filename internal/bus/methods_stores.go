package bus

import "github.com/bunraku-project/bunraku/events"

// The calls about damaged stores, which the reporter answers.
var (
	// ListDamage says what is wrong with the fleet's stores.
	ListDamage = adminCall[Empty, []events.DamagedStore]("store", "list", quickCall)
	// AcceptDamage has the fleet go on without what the store of this name has lost.
	AcceptDamage = adminCall[string, Empty]("store", "accept", slowCall)
)
