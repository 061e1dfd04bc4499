package vm

import (
	"reflect"
	"sync"
)

// mostMemoBytes bounds the text whose results a memo keeps. The results may be twenty times as large.
const mostMemoBytes = 4 << 20

// Memo keeps what has been worked out from texts, for any number of machines. The zero value is empty. It is safe for concurrent use.
type Memo struct {
	mutex   sync.Mutex
	results map[memoKey]any
	bytes   int
}

type memoKey struct {
	result reflect.Type
	text   string
}

// Remembered returns what work gave for the same text before, in this machine or another. The result must never be changed.
func Remembered[T any](m *Machine, text string, work func() T) T {
	memo := m.options.Memo
	if memo == nil || len(text) > mostMemoBytes {
		return work()
	}
	key := memoKey{reflect.TypeFor[T](), text}
	memo.mutex.Lock()
	known, found := memo.results[key]
	memo.mutex.Unlock()
	if found {
		return known.(T)
	}
	result := work()
	memo.mutex.Lock()
	defer memo.mutex.Unlock()
	memo.bytes += len(text)
	if memo.bytes > mostMemoBytes {
		memo.results, memo.bytes = nil, len(text)
	}
	put(&memo.results, key, any(result))
	return result
}
