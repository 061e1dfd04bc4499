//go:build linux

package packaging

import (
	"os"
	"testing"
)

// machineTools is where install-machine-tools puts what has no place of its own.
const machineTools = "/opt/bunraku-test"

// machineScenario runs a script after the functions of machines.sh.
func machineScenario(t *testing.T, name string) {
	t.Helper()
	runScript(t, read(t, "testdata/machines.sh")+read(t, "testdata/"+name), t.TempDir())
}

func TestAMachineInEC2EnrolsByCloudInitAndIsDestroyed(t *testing.T) {
	if _, err := os.Stat(machineTools + "/cloud-init.deb"); err != nil {
		t.Skipf("install-machine-tools has not been run: %v", err)
	}
	need(t, "/usr/bin/aws", machineTools+"/moto/bin/moto_server", "curl", "jq")
	machineScenario(t, "ec2.sh")
}
