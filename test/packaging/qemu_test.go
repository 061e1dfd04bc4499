//go:build linux && qemu

package packaging

import "testing"

// These tests need `install-machine-tools --qemu`, and one takes minutes. `task machines` runs them.

func TestQEMUBootsDebiansInstallerAndThenItsDisk(t *testing.T) {
	machineScenario(t, "netboot.sh")
}

func TestAMachineInLibvirtEnrolsByCloudInitAndIsDestroyed(t *testing.T) {
	machineScenario(t, "libvirt.sh")
}
