package rawtext

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file that a person has saved. It drops a byte order mark, and
// decodes the UTF-16 that Notepad and PowerShell write. Without a mark, the bytes stay as they are.
func Decode(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, err
}
