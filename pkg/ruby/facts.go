package ruby

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	plugin "github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxFactSteps limits the interpreter's work on one file or one resolution. That many steps take some seconds.
const maxFactSteps = 400_000_000

// factTimeout bounds the time of all custom facts together. Each command that a fact runs has five minutes, unless
// the fact sets another limit.
const factTimeout = 30 * time.Minute

// Facts gathers the custom facts of modules.
type Facts struct {
	// LibDirs are the lib folders of one environment and its modules.
	LibDirs []string
	// FactDirs are further folders that hold files of facts, which are loaded after those of modules.
	FactDirs []string
	// Skip, if set, reports whether a fact is to be absent. Its code is then not run.
	Skip func(name string) bool
	// Settings are this process's settings, which a fact reads as Puppet[name].
	Settings *value.Hash
	// Inspector answers a fact that asks a built-in type. Without it such a fact is unknown.
	Inspector Inspector
	// HTTPSIdentity, if set, returns the certificate that Puppet's HTTP client offers, and the authorities that it trusts.
	HTTPSIdentity func() (tls.Certificate, []*x509.Certificate, error)
	// RealRuby runs the facts in a Ruby worker, and not in the interpreter.
	RealRuby bool
	// Log receives messages at Puppet's levels. At the extra level "ruby" it is told
	// whether each file ran in the interpreter or in a worker.
	Log func(level, message string)
	// InWorker, if set, is told of each file that the interpreter could not run, and that went to real Ruby.
	InWorker func(file string)
}

// Gather returns the custom facts, which can read the built-in and external facts. A fact that could not be gathered is a [value.Unknown].
// An error means that there is no telling which facts are missing, so nothing may be compiled.
func (f Facts) Gather(ctx context.Context, builtIn, external *value.Hash) (*value.Hash, error) {
	paths, err := f.files()
	if len(paths) == 0 || err != nil {
		return value.NewHash(0), err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, factTimeout, fmt.Errorf("custom facts took more than %s, which is the limit", factTimeout))
	defer cancel()
	runtime := plugin.NewRuntime(func() []string { return f.LibDirs })
	runtime.RealRuby = f.RealRuby
	runtime.Identity = f.HTTPSIdentity
	defer runtime.Close()
	g := &gathering{
		Facts:      f,
		builtIn:    builtIn,
		external:   external,
		pending:    paths,
		facts:      map[string]*fact{},
		unfinished: map[string]error{},
	}
	g.session = runtime.NewSession(plugin.Options{
		Context:  ctx,
		Spend:    g.spend,
		Debug:    true,
		Timed:    true,
		Together: true,
		Kind:     func(value.Value) string { return "Bunraku::PuppetObject" },
	})
	defer g.session.Close()
	found, err := g.all()
	for _, usage := range g.session.Usage() {
		f.Log("ruby", usage.String())
		if f.InWorker != nil && plugin.IsRefusal(usage.Refusal) {
			f.InWorker(usage.File)
		}
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	return found, err
}

// files lists the files of facts, by module and then by name.
func (f Facts) files() ([]string, error) {
	var dirs []string
	for _, lib := range f.LibDirs {
		dirs = append(dirs, filepath.Join(lib, "facter"))
	}
	for _, dir := range f.FactDirs {
		if dir != "" && !slices.Contains(dirs, filepath.Clean(dir)) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	var paths []string
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		info, _ := os.Stat(dir)
		isFolder := info != nil && info.IsDir()
		// Most modules have no such folder, which is not an error.
		if err != nil && (os.IsPermission(err) || isFolder) {
			return nil, fmt.Errorf("cannot list the custom facts: %w", err)
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".rb" && !entry.IsDir() {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, nil
}
