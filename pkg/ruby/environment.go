package ruby

import (
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// noteEnvironment records all the changes that modules have made to ENV so far. A removed variable is undef.
func (t *Types) noteEnvironment(changed *value.Hash) {
	t.changedEnv = changed
	t.commandEnv = make(command.Changes, changed.Len())
	for name, text := range changed.All() {
		if value.IsUndef(text) {
			t.commandEnv[name.String()] = nil
		} else {
			t.commandEnv[name.String()] = new(text.String())
		}
	}
	if t.host != nil {
		// Another PATH may lead to other programs, so the caches of built-in providers are out of date.
		t.host.Changes++
	}
}
