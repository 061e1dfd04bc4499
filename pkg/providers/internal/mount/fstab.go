package mount

import (
	"cmp"
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// parse reads a line of fstab, or of the kernel's table of mounts.
func parse(line string) (string, *value.Hash) {
	words := strings.Fields(line)
	if len(words) < 3 {
		return "", nil
	}
	// The last three fields are optional, and get their defaults.
	defaults := []string{"defaults", "0", "0"}
	given := min(len(words)-3, len(defaults))
	words = append(words, defaults[given:]...)
	fields := value.NewHash(5).Put("device", value.String(unescape(words[0])))
	for i, name := range []string{"fstype", "options", "dump", "pass"} {
		fields.Put(name, value.String(words[2+i]))
	}
	return mountPoint(unescape(words[1])), fields
}

// mountPoint removes trailing slashes, but keeps "/" itself.
func mountPoint(name string) string {
	return cmp.Or(strings.TrimRight(name, "/"), name[:min(len(name), 1)])
}

// unescape undoes the octal escapes with which fstab writes white space and backslashes.
func unescape(word string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(word)
}

func escape(text string) string { return strings.NewReplacer(" ", `\040`, "\t", `\011`).Replace(text) }

func render(r records.Record) (string, error) {
	if r.Words("device") == nil || r.Words("fstype") == nil {
		return "", errors.New("a new mount needs a device and an fstype")
	}
	fields := []string{
		escape(r.Join("device", "")),
		escape(r.Key),
		r.Join("fstype", ""),
		cmp.Or(r.Join("options", ""), "defaults"),
		r.Join("dump", ""),
		r.Join("pass", ""),
	}
	return strings.Join(fields, "\t") + "\n", nil
}
