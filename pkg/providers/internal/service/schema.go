// Package service is the service resource type. instance.go holds the code that all service managers share. The managers are in systemd.go,
// init.go (System V scripts) and base.go (no manager at all), and Windows' is package winservice.
package service

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:      "service",
	Doc:       "A service that should be running or stopped, now and at boot.",
	Providers: []string{"base", "debian", "init", "redhat", "systemd", "windows"},
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name that the service manager uses."},
		{Name: "ensure", Property: true, Doc: "Whether it should be running or stopped."},
		{Name: "enable", Property: true, Doc: "Whether it starts at boot: true, false, mask, or on Windows manual or delayed."},
		{Name: "flags", Property: true, Doc: "Arguments that the service manager passes to it."},
		{Name: "logonaccount", Property: true, Doc: "The Windows account that it runs as."},
		{Name: "logonpassword", Secret: true, Doc: "The password of logonaccount."},
		{Name: "binary", Doc: "The daemon's program, for a service that no manager starts."},
		{Name: "start", Doc: "A command that starts it."},
		{Name: "stop", Doc: "A command that stops it."},
		{Name: "restart", Doc: "A command that restarts it."},
		{Name: "status", Doc: "A command that succeeds only while it runs."},
		{Name: "hasrestart", Doc: "Whether its init script can restart it, and need not stop and start it."},
		{Name: "hasstatus", Doc: "Whether its init script can tell if it runs."},
		{Name: "pattern", Doc: "A regular expression that finds it among the processes."},
		{Name: "path", Doc: "The directories that hold init scripts."},
		{Name: "control", Doc: "The variable that switches it on, on HP-UX."},
		{Name: "manifest", Doc: "A file that defines it, on Solaris."},
		{Name: "timeout", Doc: "The seconds to wait for it to start or stop."},
		{Name: "provider", Doc: "The service manager."},
	},
}
