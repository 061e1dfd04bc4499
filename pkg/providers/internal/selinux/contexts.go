package selinux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// fileContexts is the table in which a policy gives each path its default label. It is described in selabel_file(5).
type fileContexts struct {
	// byDirectory holds each rule under the directory in which all its matches lie, as
	// "/var/www/". Each list is in the order of the files.
	byDirectory map[string][]*rule
	// A path is rewritten by the administrator's aliases first, and then by the distribution's.
	localAliases, distributionAliases []alias
}

// rule is one line of the table.
type rule struct {
	pattern
	// kind is empty if the rule is for every kind of file.
	kind safefs.Kind
	// label is "<<none>>" if the policy has no default for such paths.
	label string
	// position counts the rules of all the files.
	position int
}

// alias says that a directory, and all below it, is labelled as another is.
type alias struct{ from, to string }

// contextFiles returns the paths of all the files that make up the table, given the path of the main file.
func contextFiles(main string) []string {
	return []string{main, main + ".homedirs", main + ".local", main + ".subs", main + ".subs_dist"}
}

func loadFileContexts(main string) (*fileContexts, error) {
	c := &fileContexts{byDirectory: map[string][]*rule{}}
	position := 0
	for _, path := range []string{main, main + ".homedirs", main + ".local"} {
		rows, err := readRows(path)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			r, err := parseRule(row)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			position++
			r.position = position
			dir := r.prefix[:strings.LastIndexByte(r.prefix, '/')+1]
			c.byDirectory[dir] = append(c.byDirectory[dir], r)
		}
	}
	var localErr, distributionErr error
	c.localAliases, localErr = readAliases(main + ".subs")
	c.distributionAliases, distributionErr = readAliases(main + ".subs_dist")
	return c, errors.Join(localErr, distributionErr)
}

// readRows returns the words of each line that is not a comment. A missing file has no lines.
func readRows(path string) ([][]string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var rows [][]string
	for line := range strings.Lines(string(text)) {
		if row := strings.Fields(line); len(row) > 0 && row[0][0] != '#' {
			rows = append(rows, row)
		}
	}
	return rows, err
}

func parseRule(row []string) (*rule, error) {
	if len(row) < 2 {
		return nil, fmt.Errorf("the rule for %s has no label", row[0])
	}
	r := &rule{pattern: newPattern(row[0]), label: row[1]}
	if len(row) == 2 {
		return r, nil
	}
	r.label = row[2]
	switch row[1] {
	case "--":
		r.kind = safefs.File
	case "-d":
		r.kind = safefs.Directory
	case "-l":
		r.kind = safefs.Link
	case "-p":
		r.kind = safefs.FIFO
	case "-s":
		r.kind = safefs.Socket
	case "-c":
		r.kind = safefs.CharacterDevice
	case "-b":
		r.kind = safefs.BlockDevice
	default:
		return nil, fmt.Errorf("the rule for %s has the unknown kind %s", row[0], row[1])
	}
	return r, nil
}

func readAliases(path string) ([]alias, error) {
	rows, err := readRows(path)
	var aliases []alias
	for _, row := range rows {
		if len(row) >= 2 {
			aliases = append(aliases, alias{from: row[0], to: row[1]})
		}
	}
	return aliases, err
}

// rewrite applies the last alias that fits a path.
func rewrite(path string, aliases []alias) string {
	for _, a := range slices.Backward(aliases) {
		rest, found := strings.CutPrefix(path, a.from)
		switch {
		case !found:
		case rest == "":
			return a.to
		case rest[0] == '/':
			return strings.TrimSuffix(a.to, "/") + rest
		}
	}
	return path
}

// lookUp returns the default label of a clean path, which is empty if the policy gives none.
func (c *fileContexts) lookUp(path string, kind safefs.Kind) (Label, error) {
	path = rewrite(path, c.localAliases)
	path = rewrite(path, c.distributionAliases)
	var best *rule
	// The deepest directory goes first, since a match there lets most other rules go untried.
	for end := len(path); end >= 0; end-- {
		if end > 0 && path[end-1] != '/' {
			continue
		}
		for _, r := range slices.Backward(c.byDirectory[path[:end]]) {
			isForOtherKind := r.kind != "" && r.kind != kind
			if isForOtherKind || !r.outranks(best) {
				continue
			}
			matches, err := r.matches(path)
			if err != nil {
				return Label{}, err
			}
			if matches {
				best = r
			}
		}
	}
	if best == nil || best.label == "<<none>>" {
		return Label{}, nil
	}
	return ParseLabel(best.label), nil
}

// outranks reports whether r wins if both rules match. A plain path wins over a regular expression, and otherwise the later rule wins.
func (r *rule) outranks(other *rule) bool {
	switch {
	case other == nil:
		return true
	case r.isPlain != other.isPlain:
		return r.isPlain
	}
	return r.position > other.position
}
