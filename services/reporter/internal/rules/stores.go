package rules

import (
	"fmt"

	"github.com/bunraku-project/bunraku/events"
)

// judgeStores keeps one alert open for the fleet while any store is damaged.
func (d *draft) judgeStores(r rule, damage events.StoreDamage) {
	if len(damage.Stores) == 0 {
		d.clear(r.key(), "no store is damaged any more")
		return
	}
	message := damage.Stores[0].Problem
	if others := len(damage.Stores) - 1; others > 0 {
		message += fmt.Sprintf("; `bunraku stores` lists %d more", others)
	}
	d.raise(r, message)
}
