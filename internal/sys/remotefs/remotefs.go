// Package remotefs deals with file systems whose server may be away, such as NFS and FUSE.
//
// A system call on such a file system may never return. The thread that made it
// would keep the mount busy, and could keep its process from ending. So the calls
// are left to a child process, which can be killed, or else left behind.
package remotefs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// killLimit is how long a command that was told to stop is waited for.
const killLimit = time.Second

// ErrNoAnswer says that a file system kept a caller waiting for too long.
var ErrNoAnswer = errors.New("the file system did not answer")

// IsRemote reports whether a type of file system, as the kernel or fstab names it, depends on a server.
func IsRemote(fstype string) bool {
	family, _, _ := strings.Cut(fstype, ".")
	return slices.Contains([]string{
		"9p", "afs", "beegfs", "ceph", "cifs", "coda", "davfs", "efs", "fuse", "gfs2", "glusterfs", "gpfs", "lustre",
		"nfs", "nfs4", "ocfs2", "smb3", "smbfs", "sshfs", "vboxsf", "virtiofs",
	}, family)
}

// Space is the size of a file system, and how much of it is taken and free, in bytes.
type Space struct{ Size, Used, Available int64 }

// Ask returns the space of the file system that holds a path. After the limit it fails with [ErrNoAnswer].
func Ask(ctx context.Context, path string, limit time.Duration) (Space, error) {
	// stat prints the size of a block, and then the numbers of all blocks, of the free ones, and of those that any user may use.
	args := []string{"stat", "-f", "-c", "%s %b %f %a", "--", path}
	result, err := Run(ctx, command.Command{Args: args, Timeout: limit})
	if errors.Is(err, command.ErrTimeout) {
		return Space{}, fmt.Errorf("%w within %v", ErrNoAnswer, limit)
	}
	if err != nil {
		return Space{}, err
	}
	var blockSize, blocks, free, available int64
	if _, err := fmt.Sscan(result.Output, &blockSize, &blocks, &free, &available); err != nil {
		return Space{}, fmt.Errorf("the file system cannot be asked: %s", strings.TrimSpace(result.Output))
	}
	return Space{Size: blocks * blockSize, Used: (blocks - free) * blockSize, Available: available * blockSize}, nil
}

// Run runs a command. A command that has a time limit is left behind if it is stuck in the kernel, and cannot be stopped.
func Run(ctx context.Context, c command.Command) (command.Result, error) {
	if c.Timeout == 0 {
		return c.Run(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("%w after %v", command.ErrTimeout, c.Timeout))
	defer cancel()
	type outcome struct {
		result command.Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := c.Run(ctx)
		done <- outcome{result: result, err: err}
	}()
	select {
	case ended := <-done:
		return ended.result, ended.err
	case <-ctx.Done():
	}
	select {
	case ended := <-done:
		return ended.result, ended.err
	case <-time.After(killLimit):
		return command.Result{}, context.Cause(ctx)
	}
}
