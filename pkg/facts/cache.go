package facts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// A group's file is in Facter's format: a JSON object of facts, with one more key for the format's version.
const (
	cacheVersionKey = "cache_format_version"
	cacheVersion    = value.Integer(1)
)

// cache keeps custom and external facts between runs, in a file for each group.
type cache struct {
	dir    string
	groups []cacheGroup
}

// cacheGroup is one item of the setting ttls. Its members are custom facts, or the name of one file of external facts.
type cacheGroup struct {
	name    string
	members nameList
	ttl     time.Duration
}

// groupNamed returns the group of that name, if there is one.
func (c cache) groupNamed(name string) (cacheGroup, bool) {
	i := slices.IndexFunc(c.groups, func(g cacheGroup) bool { return g.name == name })
	if i < 0 {
		return cacheGroup{}, false
	}
	return c.groups[i], true
}

// load returns the facts of a group. It returns nil if they must be gathered anew, because the file is missing, damaged or too old.
func (c cache) load(group cacheGroup) *value.Hash {
	path := filepath.Join(c.dir, group.name)
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	// A file from the future was written before the clock was set back, so its age is not known.
	age := time.Since(info.ModTime())
	if age < 0 || age >= group.ttl {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	document, err := value.ParseJSON(text)
	if err != nil || entry(document, cacheVersionKey) != cacheVersion {
		return nil
	}
	facts := document.(*value.Hash)
	facts.Delete(value.String(cacheVersionKey))
	return facts
}

// store saves the facts of a group. Facts that would not be read back as they are, such as unknown ones, are not saved.
func (c cache) store(group cacheGroup, facts *value.Hash) error {
	isKnown := value.CheckKnown(facts) == nil
	if facts.Len() == 0 || !isKnown {
		return nil
	}
	document := facts.Clone().Put(cacheVersionKey, cacheVersion)
	text := value.AppendJSON(nil, document)
	readBack, err := value.ParseJSON(text)
	survives := err == nil && value.Identical(readBack, document)
	if !survives {
		return nil
	}
	err = os.MkdirAll(c.dir, 0o755)
	if err == nil {
		// Facts that only root can gather may be secret.
		err = atomicfile.WriteCache(filepath.Join(c.dir, group.name), text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot cache the facts of '%s': %w", group.name, err)
	}
	return nil
}
