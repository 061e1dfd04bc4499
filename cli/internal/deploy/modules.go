package deploy

import (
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
	controlBranch = regexp.MustCompile(`:control_branch\b`)
	// puppetfileStatement matches the start of a `mod` or a `moduledir`. Its groups are that word and the quoted text after it.
	puppetfileStatement = regexp.MustCompile(`(?m)^\s*(mod|moduledir)[\s(]*['"]([^'"]*)['"]`)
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
	if err := checkModuleDirs(dir, string(puppetfile)); err != nil {
		return err
	}
	if installer == "auto" {
		installer, err = findInstaller()
		if err != nil {
			return err
		}
	}
	// Given only a Puppetfile, r10k does not know the branch of the control repository, and would install each module's default.
	// So the installer reads a copy that names the branch.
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
	if installer == "g10k" {
		return runProgram(ctx, dir, log, log, "g10k", "-puppetfile", "-puppetfilelocation", "./"+filepath.Base(resolved.Name()))
	}
	return runProgram(ctx, dir, log, log, "r10k", "puppetfile", "install", "--puppetfile="+resolved.Name())
}

// checkModuleDirs refuses a Puppetfile that installs outside the new generation, by its moduledir or through a link. The
// installer would replace and purge modules that nodes are using, even in a deploy that then fails.
func checkModuleDirs(dir, puppetfile string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var moduleDirs []string
	statements := puppetfileStatement.FindAllStringSubmatch(puppetfile, -1)
	if len(statements) == 0 || statements[0][1] == "mod" {
		moduleDirs = append(moduleDirs, "modules")
	}
	for _, statement := range statements {
		if statement[1] == "moduledir" {
			moduleDirs = append(moduleDirs, statement[2])
		}
	}
	for _, moduleDir := range moduleDirs {
		// A root refuses to follow a link that leads out of it.
		_, err := root.Stat(moduleDir)
		if !filepath.IsLocal(moduleDir) || err != nil && !errors.Is(err, fs.ErrNotExist) {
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
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = withoutRepository(cmd.Environ())
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopTimeout
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed: %w", program, err)
	}
	return nil
}
