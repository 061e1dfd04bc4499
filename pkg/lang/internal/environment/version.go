package environment

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const versionTimeLimit = time.Minute

// CatalogVersion returns the output of the config_version command, or else the time in seconds.
func (e *Environment) CatalogVersion(ctx context.Context) (string, error) {
	if e.ConfigVersion == "" {
		return strconv.FormatInt(time.Now().Unix(), 10), nil
	}
	// The command describes the code, so it runs once for all compiles. Cancelling one compile must not stop it.
	type version string
	text, err := Cached(e, "", func() (version, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), versionTimeLimit)
		defer cancel()
		line := e.ConfigVersion
		// A program that lies in the environment's folder is run from there, and not searched for on the PATH.
		program, _, _ := strings.Cut(line, " ")
		if inEnvironment := e.absolute(program); inEnvironment != program && Exists(inEnvironment) {
			line = "./" + line
		}
		command := exec.CommandContext(ctx, "/bin/sh", "-c", line)
		command.Dir = e.Dir
		command.WaitDelay = time.Second
		output, err := command.Output()
		if err != nil {
			return "", fmt.Errorf("config_version in environment.conf (%s) failed: %w", e.ConfigVersion, err)
		}
		return version(strings.TrimSpace(string(output))), nil
	})
	return string(text), err
}
