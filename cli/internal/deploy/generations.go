// Package deploy puts new code in the place of an environment, in one step.
//
// An environment is a link to a "generation": a numbered folder that is complete before the link leads to it.
//
//	environments/production -> .generations/production/7
//	environments/.generations/production/7/       the code
//	environments/.generations/production/7.json   its [Record]
//
// source.go fills a staging folder, modules.go installs its Puppetfile, and validate.go checks it. [Generations] then gives it
// a number, swaps the link, and prunes the old ones.
package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/fleet/rolloutfile"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
)

// scratchPrefix starts the name of every file or folder that is being made or removed. The next deploy removes any
// that a killed deploy has left.
const scratchPrefix = "scratch-"

// Record describes a generation. A generation with no record was not made by a deploy, but found in the environment's place.
type Record struct {
	Number int       `json:"-"`
	Made   time.Time `json:"made"`
	Source string    `json:"source"`
	Branch string    `json:"branch,omitempty"`
	Commit string    `json:"commit,omitempty"`
	// Fallback is the generation to which a rollback from this one goes, or 0.
	Fallback int `json:"fallback,omitempty"`
	// JobID is the job that last rolled it out, if any did.
	JobID string `json:"job_id,omitempty"`
}

// IsAdopted reports whether the generation was found in the environment's place. It may be somebody's only copy, so it is
// never pruned.
func (r Record) IsAdopted() bool { return r.Made.IsZero() }

// Generations are the numbered copies of one environment's code. A caller that changes them must hold the lock.
type Generations struct {
	// Link is the environment's own path.
	Link string
	// relative is the path of dir from the folder of Link.
	dir, relative string
}

// Open returns the generations of an environment in a folder of environments. Neither need exist.
func Open(environmentsDir, name string) Generations {
	relative := filepath.Join(rolloutfile.GenerationsFolder, name)
	return Generations{Link: filepath.Join(environmentsDir, name), dir: filepath.Join(environmentsDir, relative), relative: relative}
}

// Lock keeps other deploys of the environment out, and clears away the files that a killed deploy has left.
func (g Generations) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(g.dir, 0o755); err != nil {
		return nil, err
	}
	unlock, err = filelock.Try(filepath.Join(g.dir, "lock"))
	if err != nil {
		return nil, err
	}
	if unlock == nil {
		return nil, fmt.Errorf("another deploy of %s is under way", g.Link)
	}
	// A leftover that cannot be removed now does no harm, and the next deploy tries again.
	entries, _ := os.ReadDir(g.dir)
	for _, entry := range entries {
		path := filepath.Join(g.dir, entry.Name())
		// replaceFolder makes the environment's new link here, under a generation's number, and then exchanges it with the environment's
		// folder. A deploy that is killed between those two steps leaves the link behind.
		if strings.HasPrefix(entry.Name(), scratchPrefix) || g.numberOfLink(path) != 0 {
			_ = removeTree(path)
		}
	}
	return unlock, nil
}

// Dir returns the folder of a generation.
func (g Generations) Dir(number int) string { return filepath.Join(g.dir, strconv.Itoa(number)) }

// Current returns the number of the generation that is deployed, or 0 if the environment is not a link to a generation.
func (g Generations) Current() int { return g.numberOfLink(g.Link) }

// numberOfLink returns the generation that a link made by [Generations.Activate] names, or else 0.
func (g Generations) numberOfLink(path string) int {
	target, err := os.Readlink(path)
	if err != nil || filepath.Dir(target) != g.relative {
		return 0
	}
	number, _ := strconv.Atoi(filepath.Base(target))
	return number
}

// List returns the generations, oldest first.
func (g Generations) List() ([]Record, error) {
	entries, err := os.ReadDir(g.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []Record
	for _, entry := range entries {
		number, err := strconv.Atoi(entry.Name())
		// A numbered entry that links to another generation is a leftover of replaceFolder, not a generation: see [Generations.Lock].
		if err != nil || g.numberOfLink(g.Dir(number)) != 0 {
			continue
		}
		record, err := g.readRecord(number)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b Record) int { return a.Number - b.Number })
	return records, nil
}

// Get returns the record of a generation that is still kept.
func (g Generations) Get(number int) (Record, error) {
	if _, err := os.Stat(g.Dir(number)); err != nil {
		return Record{}, fmt.Errorf("there is no generation %d of %s; --list shows those that are kept", number, g.Link)
	}
	return g.readRecord(number)
}

func (g Generations) readRecord(number int) (Record, error) {
	record := Record{Number: number}
	path := g.Dir(number) + ".json"
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err != nil {
		return record, err
	}
	if err := json.Unmarshal(text, &record); err != nil {
		return record, fmt.Errorf("%s: %w", path, err)
	}
	return record, nil
}

// Save stores a generation's record.
func (g Generations) Save(record Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return atomicfile.Write(g.Dir(record.Number)+".json", text, 0o644)
}

// Stage returns a new, empty folder to build a generation in, and a function that removes it unless it has been added.
// Its name is random, since a program that a killed deploy started may still be writing to the last one.
func (g Generations) Stage() (dir string, discard func(), err error) {
	dir, err = os.MkdirTemp(g.dir, scratchPrefix)
	if err != nil {
		return "", nil, err
	}
	discard = func() { _ = removeTree(dir) }
	return dir, discard, os.Chmod(dir, 0o755)
}

// Replaced returns the number under which the environment's present code is kept once a new generation replaces it, or 0 if
// there is no such code.
func (g Generations) Replaced() (int, error) {
	if current := g.Current(); current != 0 {
		return current, nil
	}
	_, err := os.Stat(g.Link)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return g.numberAfter(0)
}

// numberAfter returns a number that is above the given one, and above the number of every generation and record.
func (g Generations) numberAfter(number int) (int, error) {
	entries, err := os.ReadDir(g.dir)
	for _, entry := range entries {
		taken, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".json"))
		number = max(number, taken)
	}
	return number + 1, err
}

// Add makes a staging folder the newest generation, and returns its record. replaced is from [Generations.Replaced].
func (g Generations) Add(staged string, record Record, replaced int) (_ Record, err error) {
	record.Made = time.Now().UTC()
	record.Number, err = g.numberAfter(replaced)
	if err != nil {
		return record, err
	}
	// After a loss of power, the link must not lead to empty files. Some file systems report a full disk only here.
	if err := flush(staged); err != nil {
		return record, fmt.Errorf("writing %s to disk: %w", staged, err)
	}
	if err := g.Save(record); err != nil {
		return record, err
	}
	return record, os.Rename(staged, g.Dir(record.Number))
}

// Activate makes the environment a link to a generation, in one step. If the environment was a folder, or a link to somewhere else, the old
// code is kept as generation number replaced. After an error the environment is as it was.
func (g Generations) Activate(number, replaced int) error {
	if err := atomicfile.SyncDir(g.dir); err != nil {
		return err
	}
	target := filepath.Join(g.relative, strconv.Itoa(number))
	info, err := os.Lstat(g.Link)
	switch {
	case errors.Is(err, fs.ErrNotExist) || g.Current() != 0:
		// There is nothing to keep, so the link is simply made or replaced below.
	case err != nil:
		return err
	case info.IsDir():
		return g.replaceFolder(target, replaced)
	case info.Mode()&fs.ModeSymlink == 0:
		return fmt.Errorf("%s is neither a folder nor a link", g.Link)
	case replaced != 0:
		if err := g.adoptLink(replaced); err != nil {
			return err
		}
	}
	next := filepath.Join(g.dir, scratchPrefix+"link")
	if err := os.Symlink(target, next); err != nil {
		return err
	}
	if err := os.Rename(next, g.Link); err != nil {
		return errors.Join(err, os.Remove(next))
	}
	g.syncLink()
	return nil
}

// replaceFolder exchanges the environment's folder with a link. Two renames would leave a moment with no environment.
func (g Generations) replaceFolder(target string, replaced int) error {
	if err := os.Symlink(target, g.Dir(replaced)); err != nil {
		return err
	}
	if err := exchange(g.Dir(replaced), g.Link); err != nil {
		err = fmt.Errorf("%s is a folder, and cannot be exchanged for a link in one step (%w): move it away, and put a link to it in its place", g.Link, err)
		return errors.Join(err, os.Remove(g.Dir(replaced)))
	}
	g.syncLink()
	return nil
}

// adoptLink makes a generation of the folder that somebody else's link leads to. The folder stays where it is.
func (g Generations) adoptLink(number int) error {
	folder, err := filepath.EvalSymlinks(g.Link)
	if err != nil {
		return err
	}
	folder, err = filepath.Abs(folder)
	if err != nil {
		return err
	}
	return os.Symlink(folder, g.Dir(number))
}

// syncLink waits for the swap to reach the disk. The swap has happened even if that fails, and either link leads to whole code.
func (g Generations) syncLink() { _ = atomicfile.SyncDir(filepath.Dir(g.Link)) }

// Prune removes the generations that are not among the newest few. It spares the one that is deployed, the one that a rollback
// would go to, and the one that was just replaced, in which a compile may still be reading.
func (g Generations) Prune(keep, replaced int) error {
	records, err := g.List()
	if err != nil {
		return err
	}
	current, err := g.Get(g.Current())
	if err != nil {
		return err
	}
	spared := []int{current.Number, current.Fallback, replaced}
	old := records[:max(len(records)-keep, 0)]
	for _, record := range old {
		if !record.IsAdopted() && !slices.Contains(spared, record.Number) {
			err = errors.Join(err, g.Remove(record.Number))
		}
	}
	return err
}

// Remove removes a generation. It is renamed first, so that a rollback never finds half of it.
func (g Generations) Remove(number int) error {
	renamed := filepath.Join(g.dir, scratchPrefix+strconv.Itoa(number)+"-old")
	if err := os.Rename(g.Dir(number), renamed); err != nil {
		return err
	}
	return errors.Join(os.Remove(g.Dir(number)+".json"), removeTree(renamed))
}

// removeTree is [os.RemoveAll] for a tree that may hold read-only folders.
func removeTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	// Make the folders writable and try again. Whatever fails here shows in the second attempt.
	_ = filepath.WalkDir(path, func(below string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(below, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
