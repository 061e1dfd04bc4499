package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/internal/factfile"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// factFileFlags name the saved facts of another node.
type factFileFlags struct {
	path   string
	legacy bool
}

func (f *factFileFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "facts", "", "the node's facts, in a JSON or YAML `file`")
	flags.BoolVar(&f.legacy, "include-legacy-facts", true, "keep the flat names of facts, such as osfamily")
}

func (f *factFileFlags) read() (*value.Hash, error) {
	saved, err := factfile.Read(f.path)
	if err != nil || f.legacy {
		return saved, err
	}
	return factfile.WithoutLegacy(saved), nil
}

// gatherFacts describes this machine, with the external facts of the given modules.
func gatherFacts(ctx context.Context, modules map[string]string, legacy bool, log io.Writer) (*value.Hash, error) {
	var dirs []string
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		dirs = append(dirs, filepath.Join(modules[name], "facts.d"))
	}
	return facts.Gather(ctx, facts.Options{
		ExternalDirs: append(dirs, facts.SystemDirs()...), NoLegacy: !legacy,
		Warn: func(message string) { fmt.Fprintln(log, "warning:", terminal.Escape(message)) },
	})
}
