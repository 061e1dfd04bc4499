package system

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// isAllowed goes by the attributes and the extension, as Ruby does on Windows, and not by the access control list.
func isAllowed(_ vm.Call, path string, access uint32) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return false
	case access == mayWrite:
		return info.Mode()&0o200 != 0
	case access == mayExecute:
		return info.IsDir() || slices.Contains([]string{".bat", ".cmd", ".com", ".exe"}, strings.ToLower(filepath.Ext(path)))
	}
	return true
}

func detailsOf(c vm.Call, _ fs.FileInfo) details {
	refuseOnWindows(c)
	return details{}
}

func systemNames(c vm.Call) []string {
	refuseOnWindows(c)
	return nil
}
