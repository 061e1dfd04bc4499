package system

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// pruneTag is what Find.prune throws. Code may throw it by itself too.
const pruneTag = vm.Symbol("prune")

func findDefinition() vm.Definition {
	return vm.Definition{Name: "Find", IsModule: true, Functions: vm.Methods{
		"find":  vm.Func(0, vm.Many, find),
		"prune": vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Send(c.Main(), "throw", pruneTag) }),
	}}
}

// find is Find.find. It yields each path and all that is below it, depth first and in the order of the names.
func find(c vm.Call) vm.Value {
	if c.Block == nil {
		return enumerator(c)
	}
	c.Options()
	var roots []string
	for _, argument := range c.Args {
		root := textOfPath(c, argument)
		if _, err := os.Stat(pathArgument(c, vm.NewString(root))); err != nil {
			c.RaiseException(c.Send(c.Class("Errno::ENOENT"), "new", vm.NewString(root)).(*vm.Object))
		}
		roots = append(roots, root)
	}
	// waiting is a stack, whose last path is the next to visit.
	waiting := roots
	slices.Reverse(waiting)
	for len(waiting) > 0 {
		path := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if !yieldUnlessPruned(c, path) {
			continue
		}
		for _, name := range slices.Backward(sortedNamesBelow(c, path)) {
			waiting = append(waiting, join(c, []vm.Value{vm.NewString(path), vm.NewString(name)}, 0))
		}
	}
	return nil
}

// yieldUnlessPruned runs the block for a path, and reports whether it ended without Find.prune.
func yieldUnlessPruned(c vm.Call, path string) (finished bool) {
	visit := vm.NewBlock(func(vm.Arguments) vm.Value {
		c.Yield(c.Block, vm.NewString(path))
		finished = true
		return nil
	})
	c.SendWith(c.Main(), "catch", vm.Arguments{Args: []vm.Value{pruneTag}, Block: visit})
	return finished
}

// sortedNamesBelow lists a folder. A link is not followed, and a folder that has gone or may not be read counts as empty.
func sortedNamesBelow(c vm.Call, path string) []string {
	location := pathArgument(c, vm.NewString(path))
	var names []string
	info, err := os.Lstat(location)
	if err == nil && info.IsDir() {
		names, err = namesIn(c, location)
	}
	isIgnored := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.ENOTDIR)
	if err != nil && !isIgnored {
		c.Refuse("Find.find where a folder gives the error '%v'", err)
	}
	slices.Sort(names)
	return names
}
