package tool

import "github.com/bunraku-project/bunraku/pkg/resource"

// Memo caches the data that a provider has read from the machine, until the run next changes anything. Any change may outdate it: an exec
// can install a package, and a package can start a service.
type Memo[T any] struct {
	host    *resource.Host
	changes int
	answers map[string]T
}

// NewMemo returns an empty memo.
func NewMemo[T any](host *resource.Host) *Memo[T] { return &Memo[T]{host: host} }

// Get returns the cached answer for a key, and calls ask if there is none. A
// provider with only one thing to cache uses the key "".
func (m *Memo[T]) Get(question string, ask func() (T, error)) (T, error) {
	if m.answers == nil || m.changes != m.host.Changes {
		m.answers = map[string]T{}
		m.changes = m.host.Changes
	}
	if answer, known := m.answers[question]; known {
		return answer, nil
	}
	answer, err := ask()
	if err == nil {
		m.answers[question] = answer
	}
	return answer, err
}

// Forget drops every answer. It is for a provider that reads again in the course of a change.
func (m *Memo[T]) Forget() { m.answers = nil }
