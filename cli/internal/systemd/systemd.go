// Package systemd finds the unit that this process is the main process of, and asks systemd for more time to stop.
package systemd

import (
	"fmt"
	"net"
	"os"
	"path"
	"strings"
	"time"
)

// Service is this process's place under systemd. It is the zero value if systemd did not start the process.
type Service struct {
	// Unit is a name such as "bunraku-agent.service".
	Unit string
	// socket is empty unless the unit has NotifyAccess.
	socket string
}

// Find returns this process's unit. It removes systemd's socket from the environment, so that no command of a run can send
// notifications for the unit.
func Find() Service {
	service := Service{socket: os.Getenv("NOTIFY_SOCKET")}
	_ = os.Unsetenv("NOTIFY_SOCKET") // This fails only for a malformed name.
	// A process whose parent is not systemd is in the unit of whatever started it, such as cron's.
	if os.Getppid() != 1 {
		return service
	}
	groups, _ := os.ReadFile("/proc/self/cgroup") // Other systems have no such file.
	for line := range strings.Lines(string(groups)) {
		group := path.Base(strings.TrimSpace(line))
		if strings.HasSuffix(group, ".service") {
			service.Unit = group
		}
	}
	return service
}

// ExtendStop asks systemd to wait at least this much longer for the process to end.
func (s Service) ExtendStop(by time.Duration) error {
	if s.socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", s.socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = fmt.Fprintf(conn, "EXTEND_TIMEOUT_USEC=%d", by.Microseconds())
	return err
}
