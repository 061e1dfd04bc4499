package augeas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// NewProvider returns the provider that works through the program augtool.
func NewProvider(host *resource.Host) resource.Provider {
	files := textfile.New(host)
	moduleLenses := lensDirs(host.LibDirs)
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		a.Choice("provider", "augeas")
		e := &edit{
			files:     files,
			root:      a.Text("root", "/"),
			lens:      a.Text("lens", ""),
			incl:      a.Text("incl", ""),
			loadPath:  a.Texts("load_path"),
			force:     a.Bool("force", false),
			typeCheck: a.Bool("type_check", false),
			secret:    a.Sensitive("changes", "onlyif") || !a.Bool("show_diff", true),
		}
		// The first folder that has a lens wins, so those that the resource names come first.
		e.loadPath = slices.Concat(e.loadPath, moduleLenses)
		if (e.lens == "") != (e.incl == "") {
			a.Fail("lens and incl go together")
		}
		e.context = a.Text("context", "")
		if e.context == "" && e.incl != "" {
			e.context = "/files" + e.incl
		}
		e.readCommands(a)
		return e, a.Err()
	})
}

// lensDirs returns the folders in which modules keep lenses of their own.
func lensDirs(libDirs []string) []string {
	var dirs []string
	for _, lib := range libDirs {
		dir := filepath.Join(lib, "augeas", "lenses")
		info, err := os.Stat(dir)
		if err == nil && info.IsDir() {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// edit is one augeas resource.
type edit struct {
	files *textfile.Files

	root, context, lens, incl string
	loadPath, changes         []string
	onlyIf                    *condition
	force, typeCheck, secret  bool
	// affected lists the files that the changes would alter, by their paths below the root.
	affected []string
}

// readCommands reads the attributes changes and onlyif.
func (e *edit) readCommands(a *attributes.Reader) {
	context := e.context
	if context != "" {
		context = strings.TrimSuffix(context, "/") + "/"
	}
	changes := a.Texts("changes")
	if _, isText := a.Value("changes").(value.String); isText {
		changes = strings.Split(changes[0], "\n")
	}
	for i, change := range changes {
		if strings.TrimSpace(change) == "" {
			continue
		}
		line, err := translate(change, context)
		e.changes = append(e.changes, line)
		if err != nil {
			a.Fail("change %d: %v", i+1, err)
		}
	}
	if text := a.Text("onlyif", ""); text != "" {
		var err error
		if e.onlyIf, err = parseCondition(text, context); err != nil {
			a.Fail("onlyif: %v", err)
		}
	}
}

// Suitable implements [resource.Conditional].
func (*edit) Suitable(ctx context.Context) error {
	_, err := command.Find("augtool", filepath.SplitList(command.Getenv(ctx, "PATH")))
	return err
}

// loading returns augtool's options and first commands. Loading every file is slow, so it loads just the one that the context is in.
func (e *edit) loading() (args, commands []string) {
	args = []string{"augtool", "--root=" + e.root}
	for _, dirs := range e.loadPath {
		for _, dir := range filepath.SplitList(dirs) {
			args = append(args, "--include="+dir)
		}
	}
	if e.typeCheck {
		args = append(args, "--typecheck")
	}
	if e.incl != "" {
		commands = []string{
			"set /augeas/load/Xfm/lens " + quote(e.lens),
			"set /augeas/load/Xfm/incl " + quote(e.incl),
			"load",
		}
		return append(args, "--noautoload"), commands
	}
	if path := e.contextFile(); path != "" {
		return append(args, "--noload"), []string{"load-file " + quote(path)}
	}
	return args, nil
}

// contextFile returns the file that the context is in, by its path below the root, if there is one.
func (e *edit) contextFile() string {
	path, inFiles := strings.CutPrefix(e.context, "/files/")
	if !inFiles {
		return ""
	}
	for ; path != "." && path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(filepath.Join(e.root, path)); err == nil && info.Mode().IsRegular() {
			return "/" + path
		}
	}
	return ""
}

func (e *edit) run(ctx context.Context, commands ...string) (string, error) {
	args, loading := e.loading()
	var output strings.Builder
	script := strings.Join(slices.Concat(loading, commands), "\n") + "\n"
	result, err := command.Command{Args: args, Stdin: strings.NewReader(script), Stdout: &output}.Run(ctx)
	// augtool goes on after an error, and its exit status reflects only the last command, so its output is checked too.
	if err == nil && (result.Status != 0 || strings.Contains(result.Output, "error: ")) {
		if e.secret {
			return "", errors.New("augtool failed; what it printed is hidden, since the changes are secret")
		}
		_, details, _ := strings.Cut(output.String(), "Error in ")
		err = fmt.Errorf("augtool failed: %s", strings.TrimSpace(result.Output+details))
	}
	return output.String(), err
}

func (e *edit) Read(ctx context.Context) ([]resource.Property, error) {
	due, err := e.isDue(ctx)
	mainFile := cmp.Or(e.incl, e.contextFile())
	for _, path := range append([]string{mainFile}, e.affected...) {
		// incl may be a pattern, which names no single file to claim.
		if path != "" && !strings.ContainsAny(path, "*?[") {
			e.files.Claim(ctx, filepath.Join(e.root, path), e.secret)
		}
	}
	p := resource.Property{
		Name:    "returns",
		Current: value.String("0"),
		Desired: value.String("0"),
		Message: "applied the changes",
		Action:  e.force,
	}
	if due {
		p.Current = value.String("need_to_run")
	}
	if !e.secret {
		p.Diff = e.diff
	}
	return []resource.Property{p}, err
}

// isDue reports whether the changes would alter any file. It tries them without
// saving, which also finds a mistake in them before any is made.
func (e *edit) isDue(ctx context.Context) (bool, error) {
	if e.onlyIf != nil {
		output, err := e.run(ctx, "match "+quote(e.onlyIf.path))
		if err != nil {
			return false, err
		}
		if holds, err := e.onlyIf.holds(parseMatches(output)); !holds || err != nil {
			return false, err
		}
	}
	dryRun := []string{"set /augeas/save noop", "save", "match /augeas/events/saved", "errors"}
	output, err := e.run(ctx, slices.Concat(e.changes, dryRun)...)
	e.affected = nil
	for line := range strings.Lines(output) {
		if event, path, _ := strings.Cut(strings.TrimSpace(line), " = /files"); strings.HasPrefix(event, "/augeas/events/saved") {
			e.affected = append(e.affected, path)
		}
	}
	return e.force || e.affected != nil, err
}

func (e *edit) diff(ctx context.Context) (string, error) {
	var diffs strings.Builder
	for _, path := range e.affected {
		preview := []string{"print /augeas/version/pathx/functions/count", "preview " + quote("/files"+path)}
		output, err := e.run(ctx, slices.Concat(e.changes, preview)...)
		path = filepath.Join(e.root, path)
		old, readErr := e.files.ReadOrEmpty(path)
		if err := cmp.Or(err, readErr); err != nil {
			return "", err
		}
		// The print command above writes a known line, which separates the output of the changes from the preview.
		_, wanted, _ := strings.Cut(output, "/augeas/version/pathx/functions/count\n")
		diffs.WriteString(udiff.Unified(path, path+" (wanted)", old, wanted))
	}
	return diffs.String(), nil
}

func (e *edit) Change(ctx context.Context, _ resource.Property) error {
	for _, path := range e.affected {
		e.files.BackUp(ctx, filepath.Join(e.root, path))
	}
	return e.files.Delegate(func() error {
		// A file that is a mount point cannot be replaced by renaming.
		save := []string{"set /augeas/save/copy_if_rename_fails 1", "save", "errors"}
		_, err := e.run(ctx, slices.Concat(e.changes, save)...)
		return err
	})
}
