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
	// answerLimit is how long a mounted file system has to show that its server is there.
	answerLimit = 5 * time.Second
	// mostLinks ends the resolving of links that go round in a circle.
	mostLinks = 40
)

// activeMount is a line of the kernel's table of mounts.
type activeMount struct{ point, fstype string }

// checkAnswers fails if the file system has a server, and that does not answer.
func (a activeMount) checkAnswers(ctx context.Context) error {
	if !remotefs.IsRemote(a.fstype) {
		return nil
	}
	_, err := remotefs.Ask(ctx, a.point, answerLimit)
	if errors.Is(err, remotefs.ErrNoAnswer) {
		return fmt.Errorf("%s: %w", a.point, err)
	}
	// Any other error came in time, and so is an answer.
	return context.Cause(ctx)
}

// readActiveMounts returns what is mounted, by mount point.
func readActiveMounts() (map[string]activeMount, error) {
	text, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, fmt.Errorf("what is mounted cannot be told: %w", err)
	}
	table := map[string]activeMount{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Split(line, " "); len(words) > 2 {
			point := unescape(words[1])
			table[point] = activeMount{point, words[2]}
		}
	}
	return table, nil
}

// findMounted returns what is mounted at a path, or nil. It resolves the links in the path one name
// at a time, since a mere look at a file system whose server is away would never return.
func findMounted(ctx context.Context, path string) (*activeMount, error) {
	table, err := readActiveMounts()
	if err != nil || !filepath.IsAbs(path) {
		return nil, err
	}
	dir, rest := "/", strings.Split(path, "/")
	for links := 0; links <= mostLinks; {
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
