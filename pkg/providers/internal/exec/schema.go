// Package exec is the exec resource type.
package exec

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:           "exec",
	Doc:            "A command, run whenever its conditions allow or it is refreshed.",
	SharedIdentity: true,
	Providers:      []string{"posix", "powershell", "pwsh", "shell", "windows"},
	Attributes: []resource.Attribute{
		{Name: "command", Namevar: true, Doc: "A line for the shell, or an array of a program and its arguments."},
		{Name: "returns", Property: true, Doc: "The exit statuses that mean success; 0 by default."},
		{Name: "creates", Doc: "Paths of which any, by existing, keeps the command from running."},
		{Name: "onlyif", Doc: "Commands that must all succeed for the command to run."},
		{Name: "unless", Doc: "Commands that must all fail for the command to run."},
		{Name: "refreshonly", Doc: "Whether the command runs only when refreshed."},
		{Name: "refresh", Doc: "Another command to run when refreshed."},
		{Name: "path", Doc: "The directories in which programs are looked for, as an array or joined by colons, or on Windows by semicolons."},
		{Name: "cwd", Doc: "The directory to run in."},
		{Name: "environment", Doc: "Variables to set, each as NAME=value."},
		{Name: "user", Doc: "The user to run as, by name or number."},
		{Name: "group", Doc: "The group to run as, by name or number."},
		{Name: "umask", Doc: "The umask to run with, in octal."},
		{Name: "timeout", Doc: "The seconds that each command may take; 300 by default, and 0 for no limit."},
		{Name: "tries", Doc: "How many times to try the command."},
		{Name: "try_sleep", Doc: "The seconds to wait between tries."},
		{Name: "logoutput", Doc: "When the output is logged: true, false or on_failure."},
		{Name: "provider", Doc: "The implementation: posix, or shell for a line that need not start with a program; on Windows, windows, powershell or pwsh."},
	},
}
