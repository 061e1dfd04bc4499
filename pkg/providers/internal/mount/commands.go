package mount

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/remotefs"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

const (
	// remoteTimeout is how long a command may wait for a server. It is longer than the two minutes
	// for which the NFS helper tries by itself, so that the helper gets to say what is wrong.
	remoteTimeout = 3 * time.Minute
	// deadServerTimeout is how long the unmounting of a file system may take once its server is known to be away.
	deadServerTimeout = 20 * time.Second
)

// timeoutFor returns the time-out for mounting or unmounting. A local disk has none, since it
// may take long to replay its journal or to write out its cache.
func timeoutFor(fstype string) time.Duration {
	if remotefs.IsRemote(fstype) {
		return remoteTimeout
	}
	return 0
}

func (m *instance) mount(ctx context.Context, options ...string) error {
	if m.Target != fstabFile {
		options = append(options, "--fstab", m.Target)
	}
	fstype, _ := m.Found().Fields.Merge(m.Wanted).Lookup("fstype")
	args := slices.Concat([]string{"mount"}, options, []string{m.Key})
	return m.run(ctx, timeoutFor(fstype.String()), args...)
}

func (m *instance) remount(ctx context.Context, active activeMount) error {
	if err := active.checkAnswers(ctx); err != nil {
		return fmt.Errorf("it cannot be remounted: %w", err)
	}
	return m.mount(ctx, "-o", "remount")
}

func (m *instance) unmount(ctx context.Context, active activeMount) error {
	if active.checkAnswers(ctx) != nil {
		// The first two options keep umount from looking at the mount point, and from calling a helper that would.
		// The third detaches it, since whatever is stuck in it would keep it busy for ever.
		return m.run(ctx, deadServerTimeout, "umount", "-c", "-i", "-l", active.point)
	}
	return m.run(ctx, timeoutFor(active.fstype), "umount", m.Key)
}

func (m *instance) run(ctx context.Context, limit time.Duration, args ...string) error {
	result, err := remotefs.Run(ctx, command.Command{Args: args, Timeout: limit, OnLine: m.host.Log.Output})
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	if result.Status != 0 {
		return fmt.Errorf("%s failed: %s", args[0], strings.TrimSpace(result.Output))
	}
	return nil
}
