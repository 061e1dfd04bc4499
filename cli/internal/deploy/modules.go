package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// stopTimeout is how long a program has to end once it is interrupted.
const stopTimeout = 5 * time.Second

var (
	// controlBranch matches the symbol by which a Puppetfile asks for the control repository's own branch.
	controlBranch = regexp.MustCompile(`:control_branch\b`)
	// puppetfileStatement matches the start of a `mod` or a `moduledir`. Its groups are that word and the quoted text after it.
	puppetfileStatement = regexp.MustCompile(`(?m)^\s*(mod|moduledir)[\s(]*['"]([^'"]*)['"]`)
	// installPath matches the option that gives one module a folder of its own.
	installPath = regexp.MustCompile(`(?m)^[^#\n]*\binstall_path(?::|\s*=>)\s*['"]([^'"]*)['"]`)
	// moduleDirLine matches a line that sets the moduledir, and plainModuleDir matches one that sets it to a plain string.
	moduleDirLine  = regexp.MustCompile(`(?m)^[^#\n]*\bmoduledir\b.*`)
	plainModuleDir = regexp.MustCompile(`^\s*moduledir[\s(]*('[^']*'|"[^"#\\]*")[\s);]*(#.*)?$`)
)

// InstallModules installs the modules of the folder's Puppetfile, if it has one. The installer is r10k, g10k, none, or auto for
// the first of the two that is installed.
func InstallModules(ctx context.Context, dir, installer, branch string, log io.Writer) error {
	puppetfile, err := os.ReadFile(filepath.Join(dir, "Puppetfile"))
	if installer == "none" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := checkModuleDirs(dir, strings.TrimPrefix(string(puppetfile), "\ufeff")); err != nil {
		return err
	}
	if installer == "auto" {
		installer, err = findInstaller()
		if err != nil {
			return err
		}
	}
	if installer == "g10k" {
		return installWithG10k(ctx, dir, branch, log)
	}
	return installWithR10k(ctx, dir, puppetfile, branch, log)
}

// installWithG10k gives g10k a cache beside the generations, unless the user has chosen one. Its own default is in /tmp,
// where any user could plant code, and from where it cannot link modules into another file system.
func installWithG10k(ctx context.Context, dir, branch string, log io.Writer) error {
	defaultCache := filepath.Join(filepath.Dir(dir), ".g10k-cache")
	cache, err := filepath.Abs(cmp.Or(os.Getenv("g10k_cachedir"), defaultCache))
	if err != nil {
		return err
	}
	cmd := newCommand(ctx, dir, log, log, "g10k", "-puppetfile")
	cmd.Env = append(cmd.Env, "g10k_branch="+branch, "g10k_cachedir="+cache)
	return run(cmd)
}

// installWithR10k makes r10k read a copy of the Puppetfile that names the branch. Given only a Puppetfile, r10k does not know the branch of
// the control repository, and would install each module's default.
func installWithR10k(ctx context.Context, dir string, puppetfile []byte, branch string, log io.Writer) error {
	quoted := "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(branch) + "'"
	resolved, err := os.CreateTemp(dir, ".Puppetfile-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(resolved.Name()) }()
	_, err = resolved.Write(controlBranch.ReplaceAllLiteral(puppetfile, []byte(quoted)))
	if err = errors.Join(err, resolved.Close()); err != nil {
		return err
	}
	return runProgram(ctx, dir, log, log, "r10k", "puppetfile", "install", "--puppetfile="+resolved.Name())
}

// checkModuleDirs refuses a Puppetfile that installs outside the new generation, by its moduledir or through a link. The
// installer would replace and purge modules that nodes are using, even in a deploy that then fails.
func checkModuleDirs(dir, puppetfile string) error {
	for _, line := range moduleDirLine.FindAllString(puppetfile, -1) {
		if !plainModuleDir.MatchString(line) {
			return fmt.Errorf("the Puppetfile computes its moduledir, in %q, so it may lie outside the code; "+
				"write it as a plain string, or give --installer none", strings.TrimSpace(line))
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var moduleDirs []string
	statements := puppetfileStatement.FindAllStringSubmatch(puppetfile, -1)
	// Modules go in the default folder until the first moduledir statement.
	if len(statements) == 0 || statements[0][1] == "mod" {
		moduleDirs = append(moduleDirs, "modules")
	}
	for _, statement := range statements {
		if statement[1] == "moduledir" {
			moduleDirs = append(moduleDirs, statement[2])
		}
	}
	for _, option := range installPath.FindAllStringSubmatch(puppetfile, -1) {
		moduleDirs = append(moduleDirs, cmp.Or(option[1], "."))
	}
	for _, moduleDir := range moduleDirs {
		// An os.Root refuses to follow a link that leads out of its folder.
		_, err := root.Stat(moduleDir)
		isUnreachable := err != nil && !errors.Is(err, fs.ErrNotExist)
		if !filepath.IsLocal(moduleDir) || isUnreachable {
			return fmt.Errorf("the Puppetfile installs into '%s', which is not a folder inside the code, so nodes could get the modules "+
				"before the deploy is done; install them inside it, or give --installer none", moduleDir)
		}
	}
	return nil
}

func findInstaller() (string, error) {
	for _, name := range []string{"r10k", "g10k"} {
		if _, err := exec.LookPath(name); err == nil {
			return name, nil
		}
	}
	return "", errors.New("the code has a Puppetfile, and neither r10k nor g10k is on the PATH; if its modules are there already, give --installer none")
}

// runProgram runs one of the user's own programs in a folder, with no shell.
func runProgram(ctx context.Context, dir string, stdout, stderr io.Writer, program string, args ...string) error {
	return run(newCommand(ctx, dir, stdout, stderr, program, args...))
}

func newCommand(ctx context.Context, dir string, stdout, stderr io.Writer, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = withoutRepository(cmd.Environ())
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopTimeout
	return cmd
}

func run(cmd *exec.Cmd) error {
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed: %w", cmd.Args[0], err)
	}
	return nil
}
