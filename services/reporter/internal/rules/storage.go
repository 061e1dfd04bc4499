package rules

import "github.com/bunraku-project/bunraku/events"

// judgeStorage keeps an alert open for the fleet while the server's storage is in trouble.
func (d *draft) judgeStorage(r rule, storage events.Storage) {
	if d.cause.Type == events.TypeStorageDegraded {
		d.raise(r, storage.Message)
		return
	}
	d.clear(r.key(), storage.Message)
}
