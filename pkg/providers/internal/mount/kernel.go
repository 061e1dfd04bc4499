package mount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/remotefs"
)

const (
	// answerTimeout is how long a mounted file system has to show that its server is there.
	answerTimeout = 5 * time.Second
	// maxLinks limits how many links one path may lead through, so that a loop of links ends.
	maxLinks = 40
)

// activeMount is a line of the kernel's table of mounts.
type activeMount struct{ point, fstype string }

// checkAnswers fails if this is a network file system whose server does not answer.
func (a activeMount) checkAnswers(ctx context.Context) error {
	if !remotefs.IsRemote(a.fstype) {
		return nil
	}
	_, err := remotefs.Ask(ctx, a.point, answerTimeout)
	if errors.Is(err, remotefs.ErrNoAnswer) {
		return fmt.Errorf("%s: %w", a.point, err)
	}
	// Any other error arrived in time, which shows that the server answers.
	return context.Cause(ctx)
}

// readActiveMounts returns the mounted file systems, by mount point.
func readActiveMounts() (map[string]activeMount, error) {
	text, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, fmt.Errorf("what is mounted cannot be told: %w", err)
	}
	table := map[string]activeMount{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Split(line, " "); len(words) > 2 {
			point := unescape(words[1])
			table[point] = activeMount{point: point, fstype: words[2]}
		}
	}
	return table, nil
}

// findMounted returns the file system that is mounted at a path, or nil. It resolves the links in the path one name at a time, and checks
// each network file system before it enters it, because any access to a file system whose server is down would hang.
func findMounted(ctx context.Context, path string) (*activeMount, error) {
	table, err := readActiveMounts()
	if err != nil || !filepath.IsAbs(path) {
		return nil, err
	}
	dir := "/"
	rest := strings.Split(path, "/")
	for links := 0; links <= maxLinks; {
		// The kernel's paths have no links in them, so a match needs no look at any disk.
		found, isMounted := table[filepath.Join(dir, filepath.Join(rest...))]
		if isMounted && !slices.Contains(rest, "..") {
			return &found, nil
		}
		if len(rest) == 0 {
			break
		}
		next := filepath.Join(dir, rest[0])
		rest = rest[1:]
		if entered, isMountPoint := table[next]; isMountPoint {
			if err := entered.checkAnswers(ctx); err != nil {
				return nil, err
			}
		}
		target, notLink := os.Readlink(next)
		if notLink != nil {
			dir = next
			continue
		}
		if filepath.IsAbs(target) {
			dir = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
		links++
	}
	return nil, nil
}
