package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Windows is a machine on which every installer lists Name at Version, and every uninstaller takes out its own entry.
type Windows struct {
	Name, Version string
	Lines         []string
	listed        []program
}

// NewProvider returns a provider for the machine.
func (w *Windows) NewProvider(host *resource.Host) resource.Provider {
	p := NewProvider(host).(*provider)
	p.defaultBackEnd, p.managers["windows"].(*installers).system = "windows", w
	return p
}

// List adds an entry.
func (w *Windows) List(key, name, version string) {
	w.listed = append(w.listed, program{key: key, name: name, version: version, uninstallString: key + ".exe", msi: isGUID(key)})
}

func (w *Windows) programs() ([]program, error) { return slices.Concat(w.listed, w.listed), nil }

func (*Windows) msiexec() string { return "msiexec" }

func (w *Windows) run(_ context.Context, _ tool.Runner, line, _ string) (tool.Result, error) {
	w.Lines = append(w.Lines, line)
	if i := slices.IndexFunc(w.listed, func(p program) bool { return strings.Contains(line, p.key) }); i >= 0 {
		w.listed = slices.Delete(w.listed, i, i+1)
	} else {
		w.List("unins000", w.Name, w.Version)
	}
	return tool.Result{}, nil
}
