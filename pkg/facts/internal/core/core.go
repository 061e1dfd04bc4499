// Package core gathers the built-in facts. Each subject is a file, with a
// resolver that is listed in [Gather]; its flat names are rows in [AddLegacy].
package core

import (
	"context"
	"os"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// The releases whose behaviour Bunraku follows. Modules compare against them.
const (
	puppetVersion = "7.23.0"
	facterVersion = "4.3.0"
)

// machine is what resolvers read.
type machine struct {
	// root stands before every path. Tests point it at recorded files.
	root string
	// These are as uname gives them.
	kernel, release, hardware, hostname string
}

// read returns a file's text without the space around it, or "" if it cannot be read.
func (m *machine) read(path string) string {
	data, _ := os.ReadFile(m.root + path)
	return strings.TrimSpace(string(data))
}

// Gather returns the structured facts.
func Gather(ctx context.Context) (*value.Hash, error) {
	m, err := thisMachine()
	if err != nil {
		return nil, err
	}
	facts := value.NewHash(64)
	for _, resolve := range []func(context.Context, *machine, *value.Hash){
		resolveKernel,
		resolveOS,
		resolveIdentity,
		resolveNetworking,
		resolveRuntime,
	} {
		resolve(ctx, m, facts)
	}
	return facts, nil
}

// texts makes a hash of names and texts in turn. As in Facter, what is unknown is left out.
func texts(pairs ...string) *value.Hash {
	hash := value.NewHash(len(pairs) / 2)
	putTexts(hash, pairs...)
	return hash
}

func putTexts(hash *value.Hash, pairs ...string) {
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			hash.Put(pairs[i], value.String(pairs[i+1]))
		}
	}
}

// Dig returns the fact at a dotted path, or undef.
func Dig(facts *value.Hash, path string) value.Value {
	var found value.Value = facts
	for key := range strings.SplitSeq(path, ".") {
		hash, _ := found.(*value.Hash)
		found, _ = hash.Lookup(key)
	}
	return found
}

func resolveKernel(_ context.Context, m *machine, facts *value.Hash) {
	version := m.release[:len(m.release)-len(strings.TrimLeft(m.release, "0123456789."))]
	parts := strings.Split(strings.TrimRight(version, "."), ".")
	putTexts(facts,
		"kernel", m.kernel,
		"kernelrelease", m.release,
		"kernelversion", strings.Join(parts[:min(3, len(parts))], "."),
		"kernelmajversion", strings.Join(parts[:min(2, len(parts))], "."),
	)
}

func resolveRuntime(_ context.Context, _ *machine, facts *value.Hash) {
	putTexts(facts, "path", os.Getenv("PATH"), "puppetversion", puppetVersion, "facterversion", facterVersion)
}
