// Package state keeps the data that one run passes to the next, in a directory of its own.
//
// Its files are text: a line that names the format and its version, then a
// record on each line, with tabs between fields and Go's quotes around text.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	version = 1
	// keptDays is how long a record is kept after a run last used it. It is not dropped at once,
	// because a run of another manifest does not mention its resource.
	keptDays = 32
)

func header(format string) []byte { return fmt.Appendf(nil, "bunraku %s %d\n", format, version) }

// dayOf returns the number of days from 1970 to an instant.
func dayOf(instant time.Time) int { return int(instant.Unix() / (24 * 60 * 60)) }

// readRecords returns the lines after the header. A file that is missing, or
// that a crash left without its header, has none.
func readRecords(path, format string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	first, records, _ := strings.Cut(string(data), "\n")
	number, _ := strings.CutPrefix(first, "bunraku "+format+" ")
	found, _ := strconv.Atoi(number)
	if err := formatversion.Check(path, found, version); err != nil {
		return "", err
	}
	if found == version {
		return records, nil
	}
	return "", nil
}

// Known is a store of values about resources, such as the last value of each property, which lasts from run to run.
type Known struct {
	path    string
	today   int
	records map[Key]record
	changed bool
}

// Key names one value.
type Key struct {
	// Resource is a reference. Name holds no tab or newline.
	Resource, Name string
}

type record struct {
	value string
	day   int
}

// LoadKnown reads the values at path. If path is empty, the values are kept only in memory.
func LoadKnown(path string, now time.Time) (*Known, error) {
	records, err := readRecords(path, "known")
	k := &Known{path: path, today: dayOf(now), records: make(map[Key]record, strings.Count(records, "\n"))}
	for line := range strings.Lines(records) {
		resource, line, _ := strings.Cut(line, "\t")
		name, line, _ := strings.Cut(line, "\t")
		value, line, _ := strings.Cut(line, "\t")
		resource, resourceErr := strconv.Unquote(resource)
		value, valueErr := strconv.Unquote(value)
		day, _ := strconv.Atoi(strings.TrimSuffix(line, "\n"))
		if resourceErr == nil && valueErr == nil && k.today-day <= keptDays {
			k.records[Key{Resource: resource, Name: name}] = record{value: value, day: day}
		}
	}
	return k, err
}

// Get returns a value, and marks it as used today so that it is kept.
func (k *Known) Get(key Key) (string, bool) {
	old, found := k.records[key]
	if found {
		k.Set(key, old.value)
	}
	return old.value, found
}

// Set remembers a value.
func (k *Known) Set(key Key, value string) {
	if latest := (record{value: value, day: k.today}); k.records[key] != latest {
		k.records[key] = latest
		k.changed = true
	}
}

// Save writes the values, unless the file already has them.
func (k *Known) Save() error {
	if k.path == "" || !k.changed {
		return nil
	}
	out := header("known")
	keys := slices.SortedFunc(maps.Keys(k.records), func(a, b Key) int {
		return cmp.Or(strings.Compare(a.Resource, b.Resource), strings.Compare(a.Name, b.Name))
	})
	for _, key := range keys {
		out = fmt.Appendf(out, "%q\t%s\t%q\t%d\n", key.Resource, key.Name, k.records[key].value, k.records[key].day)
	}
	return atomicfile.Write(k.path, out, 0o600)
}

// Forget drops a value.
func (k *Known) Forget(key Key) {
	if _, found := k.records[key]; found {
		delete(k.records, key)
		k.changed = true
	}
}
