package cloud

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestEachCloudOnAMock(t *testing.T) {
	// Each page needs the header that stands before its text.
	pages := map[string][2]string{
		"/latest/api/token":                   {"X-aws-ec2-metadata-token-ttl-seconds", "token"},
		"/latest/meta-data/":                  {"X-aws-ec2-metadata-token", "instance-id\niam/\npublic-keys/"},
		"/latest/meta-data/instance-id":       {"X-aws-ec2-metadata-token", "i-1"},
		"/latest/meta-data/iam/":              {"X-aws-ec2-metadata-token", "security-credentials/"},
		"/latest/meta-data/public-keys/":      {"X-aws-ec2-metadata-token", "0=ops"},
		"/latest/meta-data/public-keys/0/":    {"X-aws-ec2-metadata-token", "key"},
		"/latest/meta-data/public-keys/0/key": {"X-aws-ec2-metadata-token", "ssh-rsa A\n"},
		"/computeMetadata/v1/":                {"Metadata-Flavor", `{"instance": {"zone": "projects/1/zones/a"}}`},
		"/metadata/instance":                  {"Metadata", `{"compute": {"name": "vm"}}`},
	}
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "credentials") {
			t.Error("credentials were asked for")
		}
		page, found := pages[r.URL.Path]
		if !found || r.Header.Get(page[0]) == "" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, page[1])
	}))
	defer mock.Close()
	for virtual, want := range map[string]string{
		"kvm":      "{virtual => kvm, ec2_metadata => {instance-id => i-1, iam => {}, public-keys => {0 => {key => ssh-rsa A}}}, cloud => {provider => aws}}",
		"gce":      "{virtual => gce, gce => {instance => {zone => a}}, cloud => {provider => gce}}",
		"hyperv":   "{virtual => hyperv, az_metadata => {compute => {name => vm}}, cloud => {provider => azure}}",
		"physical": "{virtual => physical}",
	} {
		facts := value.NewHash(0).Put("virtual", value.String(virtual))
		if err := Read(t.Context(), mock.URL, facts); err != nil || facts.String() != want {
			t.Errorf("got %s, %v\nwant %s", facts, err, want)
		}
	}
	facts := value.NewHash(0).Put("virtual", value.String("kvm"))
	if err := Read(t.Context(), mock.URL+"/nothing", facts); err == nil || facts.Len() != 1 {
		t.Errorf("a service that has no metadata gave %s, %v", facts, err)
	}
}

func TestOnlyGCEsOwnNamesAreShortened(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{
			"instance": {
				"image": "projects/p/global/images/i", "machineType": "projects/1/machineTypes/m",
				"attributes": {"image": "registry.test/app:1", "zone": "a/b", "network": "10.0.0.0/8", "ssh-keys": "a:1\nb:2\n"},
				"networkInterfaces": [{"network": "projects/1/networks/n"}, {"network": "projects/1/networks/o"}]
			},
			"project": {"attributes": {"zone": "c/d", "sshKeys": "c:3"}}
		}`)
	}))
	defer mock.Close()
	facts := value.NewHash(0).Put("virtual", value.String("gce"))
	if err := Read(t.Context(), mock.URL, facts); err != nil {
		t.Fatal(err)
	}
	const want = "{instance => {image => i, machineType => m, " +
		"attributes => {image => registry.test/app:1, zone => a/b, network => 10.0.0.0/8, ssh-keys => [a:1, b:2]}, " +
		"networkInterfaces => [{network => n}, {network => projects/1/networks/o}]}, " +
		"project => {attributes => {zone => c/d, sshKeys => [c:3]}}}"
	if got, _ := facts.Lookup("gce"); got.String() != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
