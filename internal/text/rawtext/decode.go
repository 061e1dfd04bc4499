package rawtext

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// replacement is the character that a decoder writes in place of invalid bytes.
const replacement = "\uFFFD"

// Decode returns the text of a file that a person has saved. It drops a byte order mark, and
// decodes the UTF-16 that Notepad and PowerShell write. Without a mark, the bytes stay as they are.
func Decode(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return "", err
	}
	// The decoder reports no error when it replaces something.
	if strings.Count(text, replacement) > bytes.Count(data, []byte(replacement)) {
		return "", errors.New("this file is in UTF-16, and has a damaged character; mend it, and save it as UTF-8")
	}
	return text, nil
}
