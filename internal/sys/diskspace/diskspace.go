// Package diskspace measures the file system that holds a folder.
package diskspace

import "fmt"

// Space is the size of a file system, in bytes.
type Space struct {
	Total int64
	// Free is how many bytes an unprivileged user may still write.
	Free int64
}

// Format writes a number of bytes for a message.
func Format(bytes int64) string {
	if bytes >= 10<<30 {
		return fmt.Sprintf("%d GiB", bytes>>30)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}
