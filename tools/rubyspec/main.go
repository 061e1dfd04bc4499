// Command rubyspec checks the built-in Ruby interpreter against the public suite ruby/spec.
//
//	unshare -n rubyspec -mspec path/to/mspec path/to/spec language core/array
//
// An example passes, is refused, or fails. The suite is written for newer versions of Ruby too, so each
// file is also run by real Ruby 3.1, which must be on the PATH. An example is wrong if it passes in only one of the two.
// The exit status is 1 if any example is wrong.
//
// The specs are other people's code, so run this without a network. It works in a temporary folder.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

func main() {
	mspec := flag.String("mspec", "", "the folder of a checkout of ruby/mspec")
	verbose := flag.Bool("v", false, "list each wrong example and each deviation")
	refusals := flag.Bool("refusals", false, "list each example that is refused, or that fails in Ruby too")
	flag.Parse()
	if *mspec == "" || flag.NArg() < 2 {
		fmt.Fprintln(os.Stderr, "usage: rubyspec [-v] [-refusals] -mspec folder spec-folder folder-or-file...")
		os.Exit(2)
	}
	listed := map[outcome]bool{wrong: *verbose, deviation: *verbose, failsInRuby: *refusals, refused: *refusals}
	total, err := run(*mspec, flag.Arg(0), flag.Args()[1:], listed)
	if err != nil {
		fmt.Fprintln(os.Stderr, "rubyspec:", err)
		os.Exit(2)
	}
	if total[wrong] > 0 {
		os.Exit(1)
	}
}

func run(mspec, root string, folders []string, listed map[outcome]bool) (total tally, err error) {
	s, err := newSuite(mspec, root)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.scratch)) }()
	if err := os.Chdir(s.scratch); err != nil {
		return nil, err
	}
	total = tally{}
	for _, folder := range folders {
		results, err := s.runFolder(folder)
		if err != nil {
			return nil, err
		}
		counts := tally{}
		for _, r := range results {
			counts[r.outcome]++
			total[r.outcome]++
			if listed[r.outcome] {
				fmt.Printf("%s: %s: %s\n\t%.300s\n", r.outcome, r.file, r.name, strings.ReplaceAll(r.detail, "\n", " "))
			}
		}
		counts.print(os.Stdout, folder)
	}
	total.print(os.Stdout, "total")
	return total, nil
}

// runFolder runs the spec files of a folder side by side, and returns their results in order.
func (s *suite) runFolder(folder string) ([]result, error) {
	var paths []string
	err := filepath.WalkDir(filepath.Join(s.root, folder), func(path string, _ fs.DirEntry, err error) error {
		// These specs would only test the stand-in for RbConfig that mspec is given.
		if strings.HasSuffix(filepath.ToSlash(path), "/rbconfig/sizeof") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, "_spec.rb") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	byFile := make([][]result, len(paths))
	failures := make([]error, len(paths))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i, path := range paths {
		slots <- struct{}{}
		running.Go(func() {
			byFile[i], failures[i] = s.runFile(path)
			<-slots
		})
	}
	running.Wait()
	return slices.Concat(byFile...), cmp.Or(failures...)
}

type tally map[outcome]int

func (t tally) print(out io.Writer, title string) {
	fmt.Fprintf(out, "%-20s %5d passed %5d refused %3d deviations %3d wrong %4d fail in Ruby too\n",
		title, t[passed], t[refused], t[deviation], t[wrong], t[failsInRuby])
}
