package api_test

import (
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

func TestAnAdminCallIsForServicesUntilARoleIsGivenIt(t *testing.T) {
	// Its noun is one whose other calls operators may make.
	unlisted := rpc.AdminCall[rpc.Empty, rpc.Empty]("certificate", "unlisted", rpc.QuickTimeout)
	if !api.IsServicesOnly(unlisted.Endpoint()) {
		t.Error("a call that no role is given is not for services only")
	}
	if api.IsServicesOnly(api.ListCertificates.Endpoint()) || api.IsServicesOnly(api.CompileCatalog.Endpoint()) {
		t.Error("a call of an operator or a node is taken to be for services only")
	}
	grant, err := api.RoleAdmin.Grant("alice")
	if err != nil {
		t.Fatal(err)
	}
	for subject, want := range map[string]bool{
		"bunraku.admin.certificate.list.alice":     true,
		"bunraku.admin.certificate.get.alice":      true,
		"bunraku.admin.certificate.unlisted.alice": false,
		"bunraku.admin.certificate.put.alice":      false,
		"bunraku.admin.content.store.alice":        false,
		"bunraku.admin.content.get.alice":          false,
		"bunraku.admin.content.write.alice":        false,
	} {
		if got := slices.Contains(grant.Publish, subject); got != want {
			t.Errorf("an admin may publish %s: %v", subject, got)
		}
	}
}
