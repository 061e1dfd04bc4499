// Package packages is the package resource type.
//
// instance.go holds the code that all package managers share. Each manager (apt, dpkg, yum, rpm, zypper, pip, gem, and Windows' installers)
// implements the interface in provider.go. batch.go installs consecutive packages with one call, if a simulation shows that the result is
// the same as with one call each. dnfmodule.go stands apart, since a module of dnf has streams and profiles in place of versions.
package packages

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:      "package",
	Doc:       "A software package, as a package manager knows it.",
	Providers: []string{"apt", "dnf", "dnfmodule", "dpkg", "gem", "pip", "pip2", "pip3", "rpm", "windows", "yum", "zypper"},
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name that the package manager uses."},
		{Name: "provider", Namevar: true, Doc: "The package manager; one name may be declared once for each."},
		{Name: "command", Namevar: true, Doc: "The program to run, for package managers such as gem and pip that can be installed several times."},
		{Name: "ensure", Property: true, Doc: "What should be installed: present, absent, purged, disabled, latest, a version or a range of versions."},
		{Name: "mark", Property: true, Doc: "Whether the package manager holds the package at its version: hold or none."},
		{Name: "flavor", Property: true, Doc: "The variant to install, such as the profile of a dnf module."},
		{Name: "package_settings", Property: true, Doc: "Settings that decide how the package is built."},
		{Name: "source", Doc: "A file or address to install from."},
		{Name: "install_options", Doc: "Further arguments for installing, as strings or hashes."},
		{Name: "uninstall_options", Doc: "Further arguments for removing, as strings or hashes."},
		{Name: "responsefile", Doc: "A file of answers to the installer's questions."},
		{Name: "adminfile", Doc: "A file of installation defaults, for Solaris packages."},
		{Name: "configfiles", Doc: "Whether an upgrade keeps or replaces edited configuration files."},
		{Name: "allow_virtual", Doc: "Whether the name may be one that another package provides."},
		{Name: "allowcdrom", Doc: "Whether apt may use sources on a CD-ROM."},
		{Name: "enable_only", Doc: "Whether a dnf module is enabled without being installed."},
		{Name: "install_only", Doc: "Whether several versions stay installed side by side, as kernels do."},
		{Name: "reinstall_on_refresh", Doc: "Whether a refresh installs the package again."},
		{Name: "category", Doc: "The package's category, as the package manager reports it."},
		{Name: "description", Doc: "The package's description, as the package manager reports it."},
		{Name: "instance", Doc: "The package's instance, as the package manager reports it."},
		{Name: "platform", Doc: "The package's platform, as the package manager reports it."},
		{Name: "root", Doc: "The package's root directory, as the package manager reports it."},
		{Name: "status", Doc: "The package's status, as the package manager reports it."},
		{Name: "vendor", Doc: "The package's vendor, as the package manager reports it."},
	},
}
