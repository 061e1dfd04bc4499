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

// Owed is the set of resources that are due a refresh. It is a journal, written
// ahead of the change that causes a refresh, so that no crash can lose one.
//
// A record is a reference and the day on which the debt was last confirmed, or 0 once it is settled.
type Owed struct {
	path    string
	today   int
	days    map[string]int
	carried map[string]int
	journal *os.File
	// failed is set when the last write failed, so the file may lack records or end in a part of one.
	failed bool
}

// LoadOwed reads the journal at path. With no path, debts last only as long as the result.
func LoadOwed(path string, now time.Time) (*Owed, error) {
	records, err := readRecords(path, "owed")
	o := &Owed{path: path, today: dayOf(now), days: map[string]int{}}
	for line := range strings.Lines(records) {
		quoted, number, _ := strings.Cut(line, "\t")
		resource, quoteErr := strconv.Unquote(quoted)
		number, whole := strings.CutSuffix(number, "\n")
		day, dayErr := strconv.Atoi(number)
		switch {
		case quoteErr != nil || dayErr != nil || !whole: // A crash cut it short, before the change was made.
		case o.today-day > keptDays:
			delete(o.days, resource)
		default:
			o.days[resource] = day
		}
	}
	o.carried = maps.Clone(o.days)
	return o, err
}

// Carried reports whether an earlier run left a resource owed.
func (o *Owed) Carried(resource string) bool { return o.carried[resource] != 0 }

// Promise returns once the debts to the resources are on the disk.
func (o *Owed) Promise(resources ...string) error {
	var records []byte
	for _, resource := range resources {
		if o.days[resource] != o.today {
			o.days[resource] = o.today
			records = appendDebt(records, resource, o.today)
		}
	}
	if err := o.write(records); err != nil || records == nil || o.journal == nil {
		return err
	}
	err := o.journal.Sync()
	o.failed = err != nil
	return err
}

// Settle ends the debt to a resource, if there is one. Losing this to a crash only repeats a refresh.
func (o *Owed) Settle(resource string) error {
	if o.days[resource] == 0 {
		return nil
	}
	delete(o.days, resource)
	return o.write(appendDebt(nil, resource, 0))
}

func appendDebt(out []byte, resource string, day int) []byte {
	return fmt.Appendf(out, "%q\t%d\n", resource, day)
}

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

// startJournal starts from a fresh copy, which keeps new records from joining one that was cut short.
func (o *Owed) startJournal() (err error) {
	if o.journal != nil {
		_ = o.journal.Close() // What it holds is about to be replaced.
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
		out = appendDebt(out, resource, o.days[resource])
	}
	return atomicfile.Write(o.path, out, 0o600)
}

// Close leaves a file with only the debts that remain, or no file.
func (o *Owed) Close() error {
	if o.journal != nil {
		_ = o.journal.Close() // What it holds is about to be replaced.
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
