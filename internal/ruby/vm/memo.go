package vm

import (
	"reflect"
	"sync"
)

// maxMemoBytes bounds the text whose results a memo keeps. The results may be twenty times as large.
const maxMemoBytes = 4 << 20

// Memo caches results that were computed from texts, for any number of machines. The zero value is empty. It is safe
// for concurrent use.
type Memo struct {
	mutex   sync.Mutex
	results map[memoKey]any
	bytes   int
}

type memoKey struct {
	result reflect.Type
	text   string
}

// Remembered returns the result of work for a text. If any machine with the same [Memo] has computed it before, work
// is not called again. The result is shared, so it must never be changed.
func Remembered[T any](m *Machine, text string, work func() T) T {
	memo := m.options.Memo
	if memo == nil || len(text) > maxMemoBytes {
		return work()
	}
	key := memoKey{result: reflect.TypeFor[T](), text: text}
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
	if memo.bytes > maxMemoBytes {
		memo.results = nil
		memo.bytes = len(text)
	}
	put(&memo.results, key, any(result))
	return result
}
