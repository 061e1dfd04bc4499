package command

import (
	"bytes"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// collector keeps the end of what it is given, and passes it on by the line.
type collector struct {
	onLine  func(string)
	kept    []byte
	dropped bool
	// partial is the line that has yet to end, and isCut is set if that is too long to be held whole.
	partial []byte
	isCut   bool
}

func (c *collector) add(data []byte) {
	c.kept = append(c.kept, data...)
	if len(c.kept) > 2*mostOutput {
		c.kept, c.dropped = append(c.kept[:0], c.kept[len(c.kept)-mostOutput:]...), true
	}
	if c.onLine == nil {
		return
	}
	for line := range bytes.Lines(data) {
		room := longestLine - len(c.partial)
		c.partial = append(c.partial, line[:min(len(line), room)]...)
		c.isCut = c.isCut || len(line) > room
		if line[len(line)-1] == '\n' {
			c.passLine()
		}
	}
}

func (c *collector) passLine() {
	line := readable(bytes.TrimRight(c.partial, "\r\n"))
	if c.isCut || len(line) > longestLine {
		line = withoutLastWord(line[:min(len(line), longestLine)]) + "[the rest of the line is left out]"
	}
	c.onLine(line)
	c.partial, c.isCut = c.partial[:0], false
}

func (c *collector) finish() string {
	if len(c.partial) > 0 {
		c.passLine()
	}
	// Escaping can lengthen the text, so the limit applies after it.
	text := readable(c.kept)
	if c.dropped || len(text) > mostOutput {
		return "[earlier output is left out]\n" + withoutFirstWord(text[len(text)-mostOutput:])
	}
	return text
}

// A cut may fall within a secret, whose remains nothing would know to mask. So the word at a cut goes too, up to this length.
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
