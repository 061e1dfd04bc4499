package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
)

const scriptDir = "/etc/init.d"

// initScripts is the back end that calls System V scripts directly.
type initScripts struct{ base }

// names leaves out the scripts that are not services, some of which would halt the machine if asked for their status.
func (initScripts) names(ctx context.Context) (names []string, err error) {
	dangerous := []string{
		"boot", "functions", "halt", "killall", "rc", "rcS", "reboot", "sendsigs", "shutdown", "single", "umountfs", "umountnfs", "umountroot",
	}
	entries, err := os.ReadDir(scriptDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name := entry.Name()
		isDangerous := slices.Contains(dangerous, strings.TrimSuffix(name, ".sh"))
		if name[0] == '.' || checkScriptName(name) != nil || isDangerous {
			continue
		}
		if tool.Has(ctx, filepath.Join(scriptDir, name)) {
			names = append(names, name)
		}
	}
	return names, err
}

func checkScriptName(name string) error {
	if name == "" || name[0] == '-' || strings.Contains(name, "/") {
		return fmt.Errorf("'%s' cannot be the name of an init script", name)
	}
	return nil
}

// script returns the command that runs the service's own script.
func (s *instance) script() ([]string, error) {
	if err := checkScriptName(s.name); err != nil {
		return nil, err
	}
	dirs := s.path
	if dirs == nil {
		dirs = []string{scriptDir}
	}
	for _, name := range []string{s.name, s.name + ".sh"} {
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				return []string{path}, nil
			}
		}
	}
	return nil, fmt.Errorf("there is no init script '%s' in %s", s.name, strings.Join(dirs, ", "))
}

// wrapper returns the command that runs the script through service(8).
func (s *instance) wrapper() ([]string, error) {
	return []string{"service", s.name}, checkScriptName(s.name)
}

// askScript reports whether the service runs, by the status of the script that find
// returns. Without hasstatus it looks among the processes.
func (s *instance) askScript(ctx context.Context, find func() ([]string, error)) (bool, error) {
	if !s.hasStatus {
		return base{}.running(ctx, s)
	}
	script, err := find()
	if err != nil {
		return false, err
	}
	return s.run.Succeeds(ctx, append(script, "status")...)
}

// tellScript starts, stops or restarts the service with the script that find
// returns, unless the manifest gives a command of its own.
func (s *instance) tellScript(ctx context.Context, find func() ([]string, error), verb string) error {
	if _, given := s.commands[verb]; given || verb == "restart" && !s.hasRestart {
		return s.perform(ctx, verb, nil)
	}
	script, err := find()
	if err != nil {
		return err
	}
	return s.perform(ctx, verb, append(script, verb))
}

func (initScripts) running(ctx context.Context, s *instance) (bool, error) {
	return s.askScript(ctx, s.script)
}

func (initScripts) control(ctx context.Context, s *instance, verb string) error {
	return s.tellScript(ctx, s.script, verb)
}

// debian is the back end that adds update-rc.d to the init scripts, to control which services start at boot.
type debian struct{ initScripts }

func (debian) suitable(ctx context.Context) error {
	return tool.Require(ctx, "update-rc.d", "invoke-rc.d", "service")
}

// running goes through service(8), for which a service without a script is simply not running.
func (debian) running(ctx context.Context, s *instance) (bool, error) {
	if _, err := s.script(); s.path != nil && err == nil {
		return s.askScript(ctx, s.script)
	}
	return s.askScript(ctx, s.wrapper)
}

func (debian) enablement(ctx context.Context, s *instance) (enablement, error) {
	if err := checkScriptName(s.name); err != nil {
		return "", err
	}
	// These are the statuses of invoke-rc.d(8).
	const (
		forbidden = 101
		allowed   = 104
		uncertain = 105
		fallback  = 106
	)
	// An enabled service has a link in each of the runlevels 2 to 5.
	const multiUserRunlevels = 4
	answer, err := s.run.Ask(ctx, "invoke-rc.d", "--quiet", "--query", s.name, "start")
	switch answer.Status {
	case allowed, fallback:
		return enabled, err
	// With these two statuses, policy-rc.d hides the answer, so only the links in the runlevels can tell.
	case forbidden, uncertain:
		links, _ := filepath.Glob("/etc/rc*.d/S??*")
		links = slices.DeleteFunc(links, func(link string) bool { return filepath.Base(link)[len("S00"):] != s.name })
		if len(links) >= multiUserRunlevels {
			return enabled, err
		}
	}
	return disabled, err
}

func (debian) enable(ctx context.Context, s *instance, wanted enablement) error {
	if wanted == disabled {
		return s.run.Run(ctx, "update-rc.d", s.name, "disable")
	}
	return s.run.RunEach(ctx, []string{"update-rc.d", "-f", s.name, "remove"}, []string{"update-rc.d", s.name, "defaults"})
}

// redhat is the back end that adds chkconfig to the init scripts, and calls every script through service(8).
type redhat struct{ initScripts }

func (redhat) suitable(ctx context.Context) error { return tool.Require(ctx, "chkconfig", "service") }

func (redhat) running(ctx context.Context, s *instance) (bool, error) {
	return s.askScript(ctx, s.wrapper)
}

func (redhat) control(ctx context.Context, s *instance, verb string) error {
	return s.tellScript(ctx, s.wrapper, verb)
}

func (redhat) enablement(ctx context.Context, s *instance) (enablement, error) {
	if err := checkScriptName(s.name); err != nil {
		return "", err
	}
	answer, err := s.run.Ask(ctx, "chkconfig", s.name)
	// Red Hat's chkconfig answers with its status alone. SUSE's succeeds either way, and prints the name and a word.
	words := strings.Fields(answer.Stdout)
	saysOff := len(words) == 2 && words[1] != "on" && words[1] != "B"
	if answer.Status != 0 || saysOff {
		return disabled, err
	}
	return enabled, err
}

func (redhat) enable(ctx context.Context, s *instance, wanted enablement) error {
	if wanted == disabled {
		return s.run.Run(ctx, "chkconfig", "--level", "0123456", s.name, "off")
	}
	return s.run.RunEach(ctx, []string{"chkconfig", "--add", s.name}, []string{"chkconfig", s.name, "on"})
}
