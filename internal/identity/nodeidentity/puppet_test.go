package nodeidentity

import (
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// attributesOf returns a request's attributes as they are encoded, with the extensions among them.
func attributesOf(t *testing.T, der []byte) []string {
	request, err := pki.ParseRequest(der)
	bustest.Check(t, err)
	var info struct {
		Version      int
		Subject, Key asn1.RawValue
		Attributes   []asn1.RawValue `asn1:"tag:0"`
	}
	_, err = asn1.Unmarshal(request.RawTBSCertificateRequest, &info)
	bustest.Check(t, err)
	attributes := []string{fmt.Sprint(pki.Describe(request.Extensions))}
	for _, a := range info.Attributes {
		attributes = append(attributes, fmt.Sprintf("%q", a.FullBytes))
	}
	slices.Sort(attributes)
	return attributes
}

func TestAttributesAreEncodedAsPuppetDoes(t *testing.T) {
	e := &enrolment{Config: Config{SSLDir: t.TempDir(), Certname: "web", CSRAttributes: "testdata/csr_attributes.yaml"}}
	_, ours, err := e.prepare()
	bustest.Check(t, err)
	recorded, err := os.ReadFile("testdata/puppet-request.txt")
	bustest.Check(t, err)
	block, _ := pem.Decode(recorded)
	if got, want := attributesOf(t, ours), attributesOf(t, block.Bytes); len(want) != 4 || !slices.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadAttributes(t *testing.T) {
	for text, want := range map[string]string{
		"- a":                                  "must be a mapping",
		"extensions: {}":                       "extensions: only custom_attributes and extension_requests",
		"extension_requests: {pp_role: [a]}":   "extension_requests: pp_role: the value must be a string",
		"extension_requests: {pp_rolle: a}":    `"pp_rolle" is neither an OID`,
		"extension_requests: {'2.5.29.17': a}": "alternative names",
		"custom_attributes: {'7': a}":          "invalid object identifier",
	} {
		e := &enrolment{Config: Config{SSLDir: t.TempDir(), Certname: "web", CSRAttributes: filepath.Join(t.TempDir(), "csr_attributes.yaml")}}
		bustest.Check(t, os.WriteFile(e.CSRAttributes, []byte(text), 0o600))
		if _, _, err := e.prepare(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), e.CSRAttributes) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
