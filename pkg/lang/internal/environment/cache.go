package environment

import (
	"errors"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// ByteOrderMark is the character that some editors put at the start of a UTF-8 file.
const ByteOrderMark = "\uFEFF"

type cacheKey struct {
	result reflect.Type
	name   string
}

type cache struct {
	mutex   sync.RWMutex
	entries map[cacheKey]any
}

// Cached returns the result of the first call of load for this name and result type. An error is cached too, unless
// it came from the operating system or a command and so may be transient. The result is shared and must not be
// changed, and load must not ask for its own entry.
func Cached[T any](e *Environment, name string, load func() (T, error)) (T, error) {
	key := cacheKey{reflect.TypeFor[T](), name}
	c := &e.cache
	c.mutex.RLock()
	entry, found := c.entries[key]
	c.mutex.RUnlock()
	if !found {
		c.mutex.Lock()
		// Another goroutine may have added the entry while no lock was held.
		if entry, found = c.entries[key]; !found {
			if c.entries == nil {
				c.entries = map[cacheKey]any{}
			}
			entry = sync.OnceValues(load)
			c.entries[key] = entry
		}
		c.mutex.Unlock()
	}
	loadOnce := entry.(func() (T, error))
	result, err := loadOnce()
	if err != nil && isTransient(err) {
		c.mutex.Lock()
		delete(c.entries, key)
		c.mutex.Unlock()
	}
	return result, err
}

func isTransient(err error) bool {
	_, fromSystem := errors.AsType[syscall.Errno](err)
	_, fromCommand := errors.AsType[*exec.ExitError](err)
	return fromSystem || fromCommand
}

// ReadSource reads a file, exactly as it is.
func ReadSource(path string) (*diag.Source, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return &diag.Source{Name: path, Text: string(text)}, nil
}

// WillRead tells [Settings.OnRead] that a file is about to be read and cached. Call it for a path that code or
// configuration chooses, since such a path may lie outside the environment.
func (e *Environment) WillRead(path string) {
	if e.OnRead != nil {
		e.OnRead(path, false)
	}
}

// WillGlob is WillRead for the matches of a pattern.
func (e *Environment) WillGlob(pattern string) {
	if e.OnRead != nil {
		e.OnRead(pattern, true)
	}
}
