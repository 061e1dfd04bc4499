package ledger

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

// After the header, each line is a word and its fields, with tabs between them and Go's quotes around text.
// A later line about a path replaces an earlier one, but adds to its owners.
const (
	header  = "bunraku ledger "
	version = 1

	// wordFile is followed by a record.
	wordFile = "file"
	// wordIntent is followed by a temporary file, and the record that applies once that file has been renamed into place.
	wordIntent = "intent"
	// wordUndone is followed by a path whose intent came to nothing.
	wordUndone = "undone"
	// wordGone is followed by a path that has no record any more.
	wordGone = "gone"
	// wordBegin and wordEnd are followed by the start and the end of a command window, in nanoseconds since 1970.
	wordBegin = "begin"
	wordEnd   = "end"
)

// intent says that a temporary file is about to replace a managed file, which will then have this record.
type intent struct {
	Record
	temporary string
}

func (r *Record) flags() [4]*bool { return [...]*bool{&r.Secret, &r.Part, &r.edited, &r.Absent} }

// flagLetters has a letter for each of [Record.flags], in the same order: secret, part, edited and absent.
const flagLetters = "spea"

func appendRecord(out []byte, word string, r Record) []byte {
	out = fmt.Appendf(out, "%s\t%q\t%s\t%d\t%d\t%o\t", word, r.Path, r.SHA256, r.Access.UID, r.Access.GID, r.Access.Mode)
	for i, set := range r.flags() {
		if *set {
			out = append(out, flagLetters[i])
		}
	}
	out = append(out, '\t')
	out = append(out, r.backedUp...)
	for _, owner := range r.Owners {
		out = append(out, '\t')
		out = strconv.AppendQuote(out, owner)
	}
	return append(out, '\n')
}

// fieldReader reads a line from left to right, and remembers the first thing that is wrong.
type fieldReader struct {
	rest string
	err  error
}

func (f *fieldReader) word() (word string) {
	word, f.rest, _ = strings.Cut(f.rest, "\t")
	return word
}

func (f *fieldReader) check(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *fieldReader) text() string {
	text, err := strconv.Unquote(f.word())
	f.check(err)
	return text
}

func (f *fieldReader) number(base int) int64 {
	number, err := strconv.ParseInt(f.word(), base, 64)
	f.check(err)
	return number
}

func (f *fieldReader) record() Record {
	r := Record{Path: f.text(), SHA256: f.word()}
	// The checksum also names the file of a copy, so it must not be a path.
	if len(r.SHA256) != 2*sha256.Size || strings.ContainsAny(r.SHA256, "/.") {
		f.check(strconv.ErrSyntax)
	}
	r.Access.UID = int(f.number(10))
	r.Access.GID = int(f.number(10))
	r.Access.Mode = int(f.number(8))
	letters := f.word()
	for i, set := range r.flags() {
		*set = strings.IndexByte(letters, flagLetters[i]) >= 0
	}
	r.backedUp = f.word()
	for f.rest != "" {
		r.Owners = append(r.Owners, f.text())
	}
	return r
}

// parse refuses a damaged ledger, since to pass over a line would hide an edit.
func (l *Ledger) parse(data string) error {
	first, lines, _ := strings.Cut(data, "\n")
	damaged := func(line int) error {
		return fmt.Errorf("%s:%d is damaged; remove the file, and the next run starts it afresh", l.path, line)
	}
	found, _ := strconv.Atoi(strings.TrimPrefix(first, header))
	if err := formatversion.Check(l.path, found, version); err != nil {
		return err
	}
	if found != version {
		return damaged(1)
	}
	l.loaded = data
	l.records = make(map[string]*Record, strings.Count(lines, "\n"))
	number := 1
	for line := range strings.Lines(lines) {
		line, whole := strings.CutSuffix(line, "\n")
		number++
		if !whole {
			// A crash cut the line short, before the change was made.
			l.dirty = true
		} else if !l.parseLine(&fieldReader{rest: line}) {
			return damaged(number)
		}
	}
	// A window with no end belongs to a run that was killed, shortly after it last touched the file.
	if last := len(l.commandWindows) - 1; last >= 0 && l.commandWindows[last].end.IsZero() {
		info, err := os.Stat(l.path)
		if err != nil {
			return err
		}
		l.commandWindows[last].end = info.ModTime().Add(touchInterval + clockTick)
	}
	return nil
}

func (l *Ledger) parseLine(f *fieldReader) bool {
	word := f.word()
	switch word {
	case wordFile:
		record := f.record()
		delete(l.intents, record.Path)
		l.put(record)
	case wordIntent:
		temporary := f.text()
		record := f.record()
		l.intents[record.Path] = intent{Record: record, temporary: temporary}
	case wordUndone:
		delete(l.intents, f.text())
	case wordGone:
		delete(l.records, f.text())
	case wordBegin:
		l.commandWindows = append(l.commandWindows, commandWindow{begin: time.Unix(0, f.number(10))})
	case wordEnd:
		if len(l.commandWindows) == 0 {
			return false
		}
		l.commandWindows[len(l.commandWindows)-1].end = time.Unix(0, f.number(10))
	default:
		return false
	}
	l.dirty = l.dirty || word != wordFile
	return f.err == nil
}

// render returns the compacted ledger: one line for each record, and any command windows that still matter.
func (l *Ledger) render() []byte {
	out := fmt.Appendf(nil, "%s%d\n", header, version)
	for _, path := range l.Paths() {
		out = appendRecord(out, wordFile, *l.records[path])
	}
	for _, s := range l.commandWindows {
		out = appendInstant(out, wordBegin, s.begin)
		out = appendInstant(out, wordEnd, s.end)
	}
	return out
}

func appendInstant(out []byte, word string, instant time.Time) []byte {
	if instant.IsZero() {
		return out
	}
	return fmt.Appendf(out, "%s\t%d\n", word, instant.UnixNano())
}
