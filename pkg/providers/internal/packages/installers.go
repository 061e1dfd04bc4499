package packages

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/httpclient"
	"github.com/bunraku-project/bunraku/internal/ruby/versioncmp"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// The statuses with which an installer has succeeded, and wants a reboot.
const (
	rebootInitiated = 1641
	rebootRequired  = 3010
)

// installerSystem holds the Windows calls that the back end needs.
type installerSystem interface {
	// programs returns the entries of the machine and the user, in both views of the registry.
	programs() ([]program, error)
	msiexec() string
	run(ctx context.Context, runner tool.Runner, line, dir string) (tool.Result, error)
}

// installers is the back end for MSI and EXE installers.
type installers struct {
	// system is nil except on Windows.
	system    installerSystem
	installed *tool.Memo[[]program]
	unlisted  *unlistedInstalls
}

func newInstallers(host *resource.Host) *installers {
	return &installers{
		system:    localInstallerSystem(),
		installed: tool.NewMemo[[]program](host),
		unlisted:  &unlistedInstalls{dir: host.StateDir},
	}
}

func (*installers) features() features { return features{versions: true, sourceOnly: true} }

func (w *installers) suitable(context.Context, *instance) error {
	if w.system == nil {
		return tool.NeedsWindows("the package provider 'windows'")
	}
	return nil
}

func (*installers) matches(_, _ string) bool { return false }

func (*installers) latest(context.Context, *instance) (string, error) {
	return "", errors.ErrUnsupported
}

// programs returns the entries that can be managed, newest first. It drops duplicates, because
// parts of the registry show in both the 32-bit and the 64-bit view.
func (w *installers) programs() ([]program, error) {
	return w.installed.Get("", func() (kept []program, _ error) {
		all, err := w.system.programs()
		for _, entry := range all {
			if entry.manageable() && !slices.Contains(kept, entry) {
				kept = append(kept, entry)
			}
		}
		const ignoreTrailingZeroes = false
		slices.SortStableFunc(kept, func(a, b program) int { return versioncmp.Compare(b.version, a.version, ignoreTrailingZeroes) })
		return kept, err
	})
}

func (w *installers) named(name string) ([]program, error) {
	all, err := w.programs()
	isOther := func(entry program) bool { return !entry.answersTo(name) }
	return slices.DeleteFunc(slices.Clone(all), isOther), err
}

func (w *installers) list(context.Context, *instance) (map[string][]string, error) {
	all, err := w.programs()
	versions := map[string][]string{}
	for _, entry := range all {
		versions[entry.name] = slices.Compact(append(versions[entry.name], entry.shownVersion()))
	}
	return versions, err
}

func (w *installers) query(_ context.Context, p *instance) (state, error) {
	entries, err := w.named(p.name)
	found := state{name: p.name}
	for _, entry := range entries {
		found.versions = slices.Compact(append(found.versions, entry.shownVersion()))
	}
	// A package may be listed only later, as after a reboot. Its installer worked after all, so it may be run again.
	if err == nil && !p.isUnwanted() && p.satisfies(found, p.ensure[0]) {
		err = w.unlisted.forget(p.name)
	}
	return found, err
}

func (w *installers) install(ctx context.Context, p *instance, wanted string) error {
	source, err := installerSource(p)
	if err != nil {
		return err
	}
	attempt, err := describeAttempt(source, wanted, p.installOptions)
	if err != nil {
		return err
	}
	earlier, err := w.unlisted.find(p.name)
	if err != nil {
		return err
	}
	if earlier.Attempt == attempt {
		mismatch := w.mismatchError(p.name, wanted, earlier.Added)
		return fmt.Errorf("the installer succeeded in an earlier run, but %w; "+
			"it is not run again until the name, version, source or options change", mismatch)
	}
	before, err := w.programs()
	if err != nil {
		return err
	}
	if err := w.runInstaller(ctx, p, source); err != nil {
		return err
	}
	if now, err := w.query(ctx, p); err != nil || p.satisfies(now, wanted) {
		return err
	}
	after, err := w.programs()
	record := unlistedInstall{Attempt: attempt}
	for _, entry := range after {
		if !slices.Contains(before, entry) {
			record.Added = append(record.Added, entry.name)
		}
	}
	mismatch := fmt.Errorf("the installer succeeded, but %w", w.mismatchError(p.name, wanted, record.Added))
	rememberErr := w.unlisted.remember(p.name, record)
	return errors.Join(mismatch, err, rememberErr)
}

// installerSource returns the source as an address, or as a path with the system's own separators.
func installerSource(p *instance) (string, error) {
	if err := p.requireSource(); err != nil {
		return "", err
	}
	source := strings.Trim(p.source, `"`)
	switch {
	case !hasExtension(source, ".msi") && !hasExtension(source, ".exe"):
		return "", errors.New("the source must end in .msi or .exe")
	case isWebAddress(source):
		return source, nil
	case strings.Contains(source, "://"):
		return "", errors.New("the source must be a path, or an http or https address; a file resource can fetch it from elsewhere")
	}
	return filepath.Abs(source)
}

// mismatchError says how Add/Remove Programs differs from the wanted package. For the nearest name, it prefers the
// names that the installer added.
func (w *installers) mismatchError(name, wanted string, added []string) error {
	all, err := w.programs()
	if err != nil {
		return err
	}
	var names, likely []string
	for _, entry := range all {
		if entry.answersTo(name) {
			return fmt.Errorf("'%s' is listed with version '%s' and not '%s'", name, entry.version, wanted)
		}
		names = append(names, entry.name)
		if slices.Contains(added, entry.name) {
			likely = append(likely, entry.name)
		}
	}
	if likely != nil {
		names = likely
	}
	if names == nil {
		return fmt.Errorf("'%s' is not in Add/Remove Programs, which is empty", name)
	}
	return fmt.Errorf("'%s' is not in Add/Remove Programs, where the nearest DisplayName is '%s'", name, diag.Nearest(name, names))
}

func (w *installers) runInstaller(ctx context.Context, p *instance, source string) error {
	// Windows Installer fetches an MSI itself, and notes the address for later repairs.
	if isWebAddress(source) && hasExtension(source, ".exe") {
		// A program loads libraries from its own folder first, and any user may add to the system's temporary one.
		private := filepath.Join(os.TempDir(), "bunraku-"+rand.Text())
		if err := winacl.MakePrivate(private); err != nil {
			return err
		}
		path := filepath.Join(private, "download.exe")
		defer func() {
			_ = os.Remove(path)
			_ = os.RemoveAll(private)
		}()
		if err := download(ctx, source, path); err != nil {
			return fmt.Errorf("the source cannot be downloaded: %w", err)
		}
		source = path
	}
	dir := ""
	if !isWebAddress(source) {
		dir = filepath.Dir(source)
	}
	return w.execute(ctx, p, installLine(w.system.msiexec(), source, p.installOptions), dir)
}

func download(ctx context.Context, address, path string) error {
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err == nil {
		request.Close = true
		response, err = httpclient.New(nil).Do(request)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The outer error repeats the address, with any token in its query.
		return failure.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, response.Body)
	return errors.Join(err, file.Close())
}

// remove takes away every entry of the name, such as the builds for 32 and for 64 bits.
func (w *installers) remove(ctx context.Context, p *instance, _ bool) error {
	entries, err := w.named(p.name)
	left := entries
	for _, entry := range entries {
		if err == nil && slices.Contains(left, entry) {
			err = w.execute(ctx, p, entry.uninstallLine(w.system.msiexec(), p.uninstallOptions), "")
			if err == nil {
				left, err = w.named(p.name)
			}
		}
	}
	// A package that is still listed is only a warning, because many uninstallers start a copy of themselves and exit at once.
	if err == nil && len(left) > 0 {
		p.run.Log.Log(resource.Warning, "the uninstaller succeeded, but the package is still in Add/Remove Programs")
	}
	return err
}

func (w *installers) execute(ctx context.Context, p *instance, line, dir string) error {
	defer w.installed.Forget()
	run := p.run
	// An installer stops the service that it replaces.
	run.Service = p.name
	result, err := w.system.run(ctx, run, line, dir)
	switch why := explainStatus(result.Status); {
	case err != nil:
		return err
	case result.Status == rebootInitiated:
		p.run.Log.Log(resource.Warning, "the installer has started a reboot")
	case result.Status == rebootRequired:
		p.run.Log.Log(resource.Warning, "the installer needs a reboot to finish")
	case why != "":
		return fmt.Errorf("%w (%s)", result.Err(), why)
	default:
		return result.Err()
	}
	return nil
}
