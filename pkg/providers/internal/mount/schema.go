// Package mount is the mount resource type.
package mount

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "mount",
	Doc:    "A file system: its entry in fstab, and whether it is mounted.",
	Module: "puppetlabs-mount_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The mount point."},
		{Name: "ensure", Property: true, Doc: "What should hold: mounted, unmounted, absent, or defined (also present) for the entry alone."},
		{Name: "device", Property: true, Doc: "What is mounted."},
		{Name: "blockdevice", Property: true, Doc: "The device that fsck checks, on Solaris."},
		{Name: "fstype", Property: true, Doc: "The type of file system."},
		{Name: "options", Property: true, Doc: "The mount options, joined by commas."},
		{Name: "dump", Property: true, Doc: "Whether dump backs it up."},
		{Name: "pass", Property: true, Doc: "Its place in the order of fsck."},
		{Name: "atboot", Property: true, Doc: "Whether it is mounted at boot, on Solaris."},
		{Name: "target", Property: true, Doc: "The file; /etc/fstab by default."},
		{Name: "remounts", Doc: "Whether a refresh can remount it, and need not unmount it first."},
		{Name: "provider", Doc: "The implementation: parsed."},
	},
}
