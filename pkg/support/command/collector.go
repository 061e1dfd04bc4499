package command

import (
	"bytes"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// collector keeps the end of a command's output, and passes each line to onLine.
type collector struct {
	onLine  func(string)
	kept    []byte
	dropped bool
	// partial is the line that has yet to end, and isCut is set if that line is too long to be held whole.
	partial []byte
	isCut   bool
}

func (c *collector) add(data []byte) {
	c.kept = append(c.kept, data...)
	// The buffer may grow to twice the limit, so that its content is seldom moved.
	if len(c.kept) > 2*maxOutputBytes {
		c.kept = append(c.kept[:0], c.kept[len(c.kept)-maxOutputBytes:]...)
		c.dropped = true
	}
	if c.onLine == nil {
		return
	}
	for line := range bytes.Lines(data) {
		room := maxLineBytes - len(c.partial)
		c.partial = append(c.partial, line[:min(len(line), room)]...)
		c.isCut = c.isCut || len(line) > room
		if line[len(line)-1] == '\n' {
			c.passLine()
		}
	}
}

func (c *collector) passLine() {
	line := readable(bytes.TrimRight(c.partial, "\r\n"))
	if c.isCut || len(line) > maxLineBytes {
		start := line[:min(len(line), maxLineBytes)]
		line = withoutLastWord(start) + "[the rest of the line is left out]"
	}
	c.onLine(line)
	c.partial = c.partial[:0]
	c.isCut = false
}

func (c *collector) finish() string {
	if len(c.partial) > 0 {
		c.passLine()
	}
	// Escaping can lengthen the text, so the limit applies after it.
	text := readable(c.kept)
	if c.dropped || len(text) > maxOutputBytes {
		return "[earlier output is left out]\n" + withoutFirstWord(text[len(text)-maxOutputBytes:])
	}
	return text
}

// Output may be cut in the middle of a secret, and half a secret would not be recognised and
// masked. So the word at a cut is dropped too, up to this length.
const longestCutWord = 256

func withoutLastWord(text string) string {
	kept := max(0, len(text)-longestCutWord)
	kept += strings.LastIndexAny(text[kept:], " \t") + 1
	return strings.ToValidUTF8(text[:kept], "")
}

func withoutFirstWord(text string) string {
	dropped := min(len(text), longestCutWord)
	if at := strings.IndexAny(text[:dropped], " \t\n"); at >= 0 {
		dropped = at + 1
	}
	return strings.ToValidUTF8(text[dropped:], "")
}

func readable(data []byte) string { return rawtext.Show(string(data)) }
