package tool

import "github.com/bunraku-project/bunraku/pkg/resource"

// Memo keeps answers about the machine until the run next changes anything. Any
// change may outdate them: an exec can install a package, and a package start a service.
type Memo[T any] struct {
	host    *resource.Host
	changes int
	answers map[string]T
}

// NewMemo returns an empty memo.
func NewMemo[T any](host *resource.Host) *Memo[T] { return &Memo[T]{host: host} }

// Get returns the answer to a question, and calls ask if it has none that is fresh.
func (m *Memo[T]) Get(question string, ask func() (T, error)) (T, error) {
	if m.answers == nil || m.changes != m.host.Changes {
		m.answers, m.changes = map[string]T{}, m.host.Changes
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
