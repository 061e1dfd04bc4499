//go:build unix

package systemd_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/cli/internal/systemd"
)

func TestMoreTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	socket, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	t.Setenv("NOTIFY_SOCKET", path)
	if err := systemd.Find().ExtendStop(2 * time.Second); err != nil {
		t.Fatal(err)
	}
	message := make([]byte, 100)
	length, _, err := socket.ReadFrom(message)
	if got := string(message[:length]); err != nil || got != "EXTEND_TIMEOUT_USEC=2000000" {
		t.Errorf("got %q, %v", got, err)
	}
	if os.Getenv("NOTIFY_SOCKET") != "" {
		t.Error("commands would inherit the socket")
	}
}
