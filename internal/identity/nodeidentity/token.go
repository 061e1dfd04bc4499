package nodeidentity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// leftTokenFile holds a token from when an installer leaves it until the node has enrolled.
const leftTokenFile = "token"

// LeaveToken keeps a token, closed to other users, for the next [Ensure] that is given none.
func LeaveToken(sslDir, token string) error {
	if tokenSpent(Config{SSLDir: sslDir, Token: token}) {
		return nil
	}
	return pki.Locked(sslDir, func() error {
		return atomicfile.Write(filepath.Join(sslDir, leftTokenFile), []byte(token+"\n"), 0o600)
	})
}

func withLeftToken(cfg Config) (Config, error) {
	if cfg.Token != "" && !tokenSpent(cfg) {
		return cfg, nil
	}
	text, err := os.ReadFile(filepath.Join(cfg.SSLDir, leftTokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return cfg, nil
	}
	// Puppet's certificate would lack what the token carries.
	cfg.Token, cfg.PuppetSSLDir = strings.TrimSpace(string(text)), ""
	return cfg, err
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
