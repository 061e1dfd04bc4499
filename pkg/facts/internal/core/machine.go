package core

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// programTimeout is how long a program may take to answer.
const programTimeout = 10 * time.Second

// machine is the source from which resolvers read. Anything that cannot be read is empty, and its facts are left out.
type machine struct {
	// root is put before every path. Tests set it to a folder of recorded files, in which /output has the recorded output of programs.
	root string
	// These fields come from uname.
	kernel, release, hardware, hostname string

	network network
	varDir  string
	// skipsMountpoints is [Request.NoMountpoints].
	skipsMountpoints bool
}

// read returns a file's text without the space around it.
func (m *machine) read(path string) string {
	data, _ := os.ReadFile(m.root + path)
	return strings.TrimSpace(string(data))
}

func (m *machine) has(path string) bool {
	_, err := os.Stat(m.root + path)
	return err == nil
}

// list returns the sorted names in a directory.
func (m *machine) list(dir string) []string {
	entries, _ := os.ReadDir(m.root + dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// run runs a program and returns its output.
func (m *machine) run(ctx context.Context, args ...string) string {
	if m.root != "" {
		return m.read("/output/" + args[0])
	}
	var output strings.Builder
	result, err := command.Command{Args: args, Stdout: &output, Combine: true, Timeout: programTimeout}.Run(ctx)
	if err != nil || result.Status != 0 {
		return ""
	}
	return strings.TrimSpace(output.String())
}

// settings reads lines of NAME=value.
func settings(text string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(text) {
		if name, setting, found := strings.Cut(strings.TrimSpace(line), "="); found {
			all[name] = strings.Trim(setting, `"'`)
		}
	}
	return all
}

// number reads a whole number. It returns 0 for text that is not one.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
