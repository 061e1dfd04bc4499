package embedded

import (
	"os"
	"testing"
)

func TestTheEmbeddedAccountsAreTheDeployedOnes(t *testing.T) {
	deployed, err := os.ReadFile("../../../deploy/nats/accounts.conf")
	if err != nil || string(deployed) != accounts {
		t.Errorf("accounts.conf differs from its copy in deploy/nats (%v)", err)
	}
}
