package selmodule

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/selinux"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// storedVersion returns the version of a loaded module, or "" if that cannot be told. Since release
// 2.4 semodule does not show versions, but its store has a copy of each file that it was given.
func storedVersion(name string) string {
	policy, err := selinux.PolicyName()
	if err != nil {
		return ""
	}
	store := "/var/lib/selinux/" + policy + "/active/modules/"
	// The store has a directory for each priority, named with three digits. The highest that has the module counts.
	priorities, _ := os.ReadDir(store)
	for _, priority := range slices.Backward(priorities) {
		dir := store + priority.Name() + "/" + name
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			version, _ := readVersion(dir + "/hll")
			return version
		}
	}
	return ""
}

// readVersion returns the version in a module's .pp file, which may be compressed.
func readVersion(path string) (string, error) {
	// The version comes after a few short fields.
	const headerBytes = 4096
	entry, err := safefs.Locate(path, safefs.Follow)
	if err != nil {
		return "", err
	}
	defer entry.Close()
	file, err := entry.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	header, err := io.ReadAll(io.LimitReader(file, headerBytes))
	// A file that bzip2 has compressed starts with these letters.
	if err == nil && bytes.HasPrefix(header, []byte("BZh")) {
		whole := io.MultiReader(bytes.NewReader(header), file)
		uncompressed := bzip2.NewReader(whole)
		header, err = io.ReadAll(io.LimitReader(uncompressed, headerBytes))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	version := parseVersion(header)
	if version == "" {
		return "", fmt.Errorf("%s is not a compiled SELinux module, so syncversion cannot read its version", path)
	}
	return version, nil
}

// parseVersion returns the version at the start of a module package, or "" if the data is something else.
func parseVersion(data []byte) string {
	const (
		packageMagic = 0xf97cff8f
		moduleMagic  = 0xf97cff8d
		// notBase is the type of any module but the base one, which has no name or version.
		notBase = 2
	)
	r := &fieldReader{rest: data}
	if magic := r.number(); magic != packageMagic {
		return ""
	}
	// Skip the version of the format.
	r.number()
	// Skip the offsets of the sections. The first section follows, and is the module.
	sections := r.number()
	r.take(4 * sections)
	magic := r.number()
	signature := r.text()
	moduleType := r.number()
	if magic != moduleMagic || signature != "SE Linux Module" || moduleType != notBase {
		return ""
	}
	// Skip the version of the policy language, its flags and two counts, and then the module's name.
	r.take(4 * 4)
	r.text()
	return r.text()
}

// fieldReader reads the fields of a module package in turn. Past the end of the data, every field is empty.
type fieldReader struct{ rest []byte }

func (r *fieldReader) take(length uint64) []byte {
	if length > uint64(len(r.rest)) {
		r.rest = nil
		return nil
	}
	field := r.rest[:length]
	r.rest = r.rest[length:]
	return field
}

func (r *fieldReader) number() uint64 {
	field := r.take(4)
	if field == nil {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(field))
}

// text reads a length, and then that many bytes.
func (r *fieldReader) text() string {
	length := r.number()
	return string(r.take(length))
}
