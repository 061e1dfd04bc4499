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

// savedTokenFile holds the token that an installer has left, until the node has enrolled.
const savedTokenFile = "token"

// LeaveToken keeps a token, closed to other users, for the next [Ensure] that is given no token.
func LeaveToken(sslDir, token string) error {
	if tokenSpent(Config{SSLDir: sslDir, Token: token}) {
		return nil
	}
	return pki.Locked(sslDir, func() error {
		return atomicfile.Write(filepath.Join(sslDir, savedTokenFile), []byte(token+"\n"), 0o600)
	})
}

// withSavedToken returns the configuration with the token that an installer has left, unless the configuration already has
// an unspent token.
func withSavedToken(cfg Config) (Config, error) {
	if cfg.Token != "" && !tokenSpent(cfg) {
		return cfg, nil
	}
	text, err := os.ReadFile(filepath.Join(cfg.SSLDir, savedTokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return cfg, nil
	}
	cfg.Token = strings.TrimSpace(string(text))
	// Puppet's certificate is not used, because it would lack the extensions and environment that the token carries.
	cfg.PuppetSSLDir = ""
	return cfg, err
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
