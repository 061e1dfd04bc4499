package loader

import (
	"sync"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// frozenLiterals knows the strings that Puppet's parser freezes: bare words, and text in single quotes. Few compiles ever ask, so a file is
// searched only when a compile asks.
type frozenLiterals struct {
	mutex sync.Mutex
	files []func() map[valuetree.Identity]bool
}

func (f *frozenLiterals) add(code syntax.Block) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	literals := sync.OnceValue(func() map[valuetree.Identity]bool { return frozenLiteralsIn(code) })
	f.files = append(f.files, literals)
}

func frozenLiteralsIn(code syntax.Block) map[valuetree.Identity]bool {
	found := map[valuetree.Identity]bool{}
	note := func(v value.Value) {
		if id, identified := valuetree.Identify(v); identified {
			found[id] = true
		}
	}
	syntax.Walk(code, func(node syntax.Node) {
		switch node := node.(type) {
		case *syntax.Word:
			note(node.Value)
		case *syntax.Literal:
			pos := node.Position()
			if pos.Offset < len(pos.Source.Text) && pos.Source.Text[pos.Offset] == '\'' {
				note(node.Value)
			}
		}
	})
	return found
}

// IsFrozenLiteral reports whether v is the very string of a bare word, or of text in single quotes, in a file that has been loaded.
func (l *Loader) IsFrozenLiteral(v value.Value) bool {
	l.literals.mutex.Lock()
	files := l.literals.files
	l.literals.mutex.Unlock()
	id, _ := valuetree.Identify(v)
	for _, literalsOfFile := range files {
		if literalsOfFile()[id] {
			return true
		}
	}
	return false
}
