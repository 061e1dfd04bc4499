package state

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// Owed is the set of resources that are due a refresh. It is a journal, written ahead of
// the change that causes a refresh, so that no crash can lose one.
//
// Each record has a reference and the day on which its refresh was last found to be due, or 0 once it has been delivered.
type Owed struct {
	path  string
	today int
	// days has the refreshes that are due now, and carried has the refreshes that were due when the file was loaded.
	days    map[string]int
	carried map[string]int
	journal *os.File
	// failed is set when the last write failed, so the file may lack records or end in a part of one.
	failed bool
}

// LoadOwed reads the journal at path. If path is empty, nothing is read or written.
func LoadOwed(path string, now time.Time) (*Owed, error) {
	records, err := readRecords(path, "owed")
	o := &Owed{path: path, today: dayOf(now), days: map[string]int{}}
	for line := range strings.Lines(records) {
		quoted, number, _ := strings.Cut(line, "\t")
		resource, quoteErr := strconv.Unquote(quoted)
		number, whole := strings.CutSuffix(number, "\n")
		day, dayErr := strconv.Atoi(number)
		switch {
		case quoteErr != nil || dayErr != nil || !whole:
			// A crash cut the record short, before the change was made.
		case o.today-day > keptDays:
			delete(o.days, resource)
		default:
			o.days[resource] = day
		}
	}
	o.carried = maps.Clone(o.days)
	return o, err
}

// Carried reports whether an earlier run left a refresh of the resource undelivered.
func (o *Owed) Carried(resource string) bool { return o.carried[resource] != 0 }

// Promise records that the resources are due a refresh, and returns once the record is on the disk.
func (o *Owed) Promise(resources ...string) error {
	var records []byte
	for _, resource := range resources {
		if o.days[resource] != o.today {
			o.days[resource] = o.today
			records = appendRefresh(records, resource, o.today)
		}
	}
	if err := o.write(records); err != nil || records == nil || o.journal == nil {
		return err
	}
	err := o.journal.Sync()
	o.failed = err != nil
	return err
}

// Settle records that a resource is no longer due a refresh. It does not wait for
// the disk, since losing the record only repeats a refresh.
func (o *Owed) Settle(resource string) error {
	if o.days[resource] == 0 {
		return nil
	}
	delete(o.days, resource)
	return o.write(appendRefresh(nil, resource, 0))
}

func appendRefresh(out []byte, resource string, day int) []byte {
	return fmt.Appendf(out, "%q\t%d\n", resource, day)
}

// write appends records to the journal. The first time, and after a failure, it writes the whole file anew.
func (o *Owed) write(records []byte) (err error) {
	if o.path == "" || records == nil && !o.failed {
		return nil
	}
	if o.journal != nil && !o.failed {
		_, err = o.journal.Write(records)
	} else {
		err = o.startJournal()
	}
	o.failed = err != nil
	return err
}

// startJournal rewrites the file and opens it for appending. Rewriting keeps a new
// record from being appended to one that a crash cut short.
func (o *Owed) startJournal() (err error) {
	if o.journal != nil {
		// An error does not matter, since the file is about to be replaced.
		_ = o.journal.Close()
		o.journal = nil
	}
	if err := o.rewrite(); err != nil {
		return err
	}
	o.journal, err = os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

func (o *Owed) rewrite() error {
	out := header("owed")
	for _, resource := range slices.Sorted(maps.Keys(o.days)) {
		out = appendRefresh(out, resource, o.days[resource])
	}
	return atomicfile.Write(o.path, out, 0o600)
}

// Close rewrites the file with only the refreshes that are still due, or removes it if there are none.
func (o *Owed) Close() error {
	if o.journal != nil {
		// An error does not matter, since the file is about to be replaced.
		_ = o.journal.Close()
	} else if o.path == "" || !o.failed && maps.Equal(o.days, o.carried) {
		return nil
	}
	if len(o.days) > 0 {
		return o.rewrite()
	}
	if err := os.Remove(o.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
