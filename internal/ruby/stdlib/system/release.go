package system

import (
	"maps"
	"os"
	"runtime"
	"weak"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// filesPerCollection is how many more files a script may leave open before the garbage collector is asked to close the files
// that the script no longer refers to.
const filesPerCollection = 256

// openResources holds the open files and the temporary files that must be released when a machine is done.
type openResources struct {
	// open is weak, so that a file that a script has dropped is closed by the garbage collector, as in Ruby.
	open map[weak.Pointer[os.File]]bool
	// survivors is how many files were open after the last collection.
	survivors int
	// temporary holds the paths of the instances of Tempfile that have not been unlinked.
	temporary map[string]bool
}

func openResourcesOf(m *vm.Machine) *openResources {
	left := vm.State[openResources](m)
	if left.open == nil {
		left.open = map[weak.Pointer[os.File]]bool{}
		left.temporary = map[string]bool{}
	}
	return left
}

func track(m *vm.Machine, handle *os.File) {
	left := openResourcesOf(m)
	left.open[weak.Make(handle)] = true
	if len(left.open) < left.survivors+filesPerCollection {
		return
	}
	runtime.GC()
	maps.DeleteFunc(left.open, func(pointer weak.Pointer[os.File], _ bool) bool { return pointer.Value() == nil })
	left.survivors = len(left.open)
}

func untrack(m *vm.Machine, handle *os.File) { delete(openResourcesOf(m).open, weak.Make(handle)) }

// Release closes the files that a machine has left open and removes its temporary files, as Ruby does when it exits.
func Release(m *vm.Machine) {
	left := vm.State[openResources](m)
	// Errors are ignored: nothing is buffered, and the script that could be told has ended.
	for pointer := range left.open {
		if handle := pointer.Value(); handle != nil {
			_ = handle.Close()
		}
	}
	for path := range left.temporary {
		_ = os.Remove(path)
	}
	*left = openResources{}
}
