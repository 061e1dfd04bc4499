package core

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func resolveSSH(_ context.Context, m *machine, facts *value.Hash) {
	keys := value.NewHash(4)
	// The numbers are those of SSHFP records.
	for _, algorithm := range []struct {
		name   string
		number int
	}{{"dsa", 2}, {"ecdsa", 3}, {"ed25519", 4}, {"rsa", 1}} {
		words := strings.Fields(m.read("/etc/ssh/ssh_host_" + algorithm.name + "_key.pub"))
		if len(words) < 2 {
			continue
		}
		if key, err := base64.StdEncoding.DecodeString(words[1]); err == nil {
			fingerprints := texts(
				"sha1", fmt.Sprintf("SSHFP %d 1 %x", algorithm.number, sha1.Sum(key)),
				"sha256", fmt.Sprintf("SSHFP %d 2 %x", algorithm.number, sha256.Sum256(key)))
			about := value.NewHash(3)
			about.Put("fingerprints", fingerprints)
			putTexts(about, "key", words[1], "type", words[0])
			keys.Put(algorithm.name, about)
		}
	}
	putHash(facts, "ssh", keys)
}
