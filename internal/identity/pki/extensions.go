package pki

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
)

// Puppet's extensions lie under these prefixes of OIDs, which are called arcs.
const (
	registeredArc    = "1.3.6.1.4.1.34380.1.1."
	privateArc       = "1.3.6.1.4.1.34380.1.2."
	authorizationArc = "1.3.6.1.4.1.34380.1.3."
)

// These standard OIDs are treated specially.
const (
	oidChallengePassword = "1.2.840.113549.1.9.7"
	oidExtensionRequest  = "1.2.840.113549.1.9.14"
	oidSubjectAltName    = "2.5.29.17"
	oidBasicConstraints  = "2.5.29.19"
)

type oidName struct{ oid, name string }

// oidNames has Puppet's short names, and OpenSSL's for the usual attributes of a request.
var oidNames = [...]oidName{
	{oid: registeredArc + "1", name: "pp_uuid"},
	{oid: registeredArc + "2", name: "pp_instance_id"},
	{oid: registeredArc + "3", name: "pp_image_name"},
	{oid: registeredArc + "4", name: "pp_preshared_key"},
	{oid: registeredArc + "5", name: "pp_cost_center"},
	{oid: registeredArc + "6", name: "pp_product"},
	{oid: registeredArc + "7", name: "pp_project"},
	{oid: registeredArc + "8", name: "pp_application"},
	{oid: registeredArc + "9", name: "pp_service"},
	{oid: registeredArc + "10", name: "pp_employee"},
	{oid: registeredArc + "11", name: "pp_created_by"},
	{oid: registeredArc + "12", name: "pp_environment"},
	{oid: registeredArc + "13", name: "pp_role"},
	{oid: registeredArc + "14", name: "pp_software_version"},
	{oid: registeredArc + "15", name: "pp_department"},
	{oid: registeredArc + "16", name: "pp_cluster"},
	{oid: registeredArc + "17", name: "pp_provisioner"},
	{oid: registeredArc + "18", name: "pp_region"},
	{oid: registeredArc + "19", name: "pp_datacenter"},
	{oid: registeredArc + "20", name: "pp_zone"},
	{oid: registeredArc + "21", name: "pp_network"},
	{oid: registeredArc + "22", name: "pp_securitypolicy"},
	{oid: registeredArc + "23", name: "pp_cloudplatform"},
	{oid: registeredArc + "24", name: "pp_apptier"},
	{oid: registeredArc + "25", name: "pp_hostname"},
	{oid: registeredArc + "26", name: "pp_owner"},
	{oid: authorizationArc + "1", name: "pp_authorization"},
	{oid: authorizationArc + "13", name: "pp_auth_role"},
	{oid: "1.2.840.113549.1.9.1", name: "emailAddress"},
	{oid: "1.2.840.113549.1.9.2", name: "unstructuredName"},
	{oid: oidChallengePassword, name: "challengePassword"},
	{oid: "1.2.840.113549.1.9.8", name: "unstructuredAddress"},
}

// nameOf returns the short name of an OID, or its dotted form if it has none.
func nameOf(oid asn1.ObjectIdentifier) string {
	dotted := oid.String()
	if i := slices.IndexFunc(oidNames[:], func(n oidName) bool { return n.oid == dotted }); i >= 0 {
		return oidNames[i].name
	}
	return dotted
}

// parseOID reads a short name, or an OID in dotted form.
func parseOID(name string) (asn1.ObjectIdentifier, error) {
	dotted := name
	if i := slices.IndexFunc(oidNames[:], func(n oidName) bool { return n.name == name }); i >= 0 {
		dotted = oidNames[i].oid
	}
	var oid asn1.ObjectIdentifier
	for part := range strings.SplitSeq(dotted, ".") {
		n, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%.100q is neither an OID nor a short name such as pp_role", name)
		}
		oid = append(oid, int(n))
	}
	return oid, nil
}

func isPuppetOID(oid asn1.ObjectIdentifier) bool {
	dotted := oid.String()
	return strings.HasPrefix(dotted, registeredArc) || strings.HasPrefix(dotted, privateArc) || strings.HasPrefix(dotted, authorizationArc)
}

// Authorizes reports whether any of the extensions is one that grants rights.
func Authorizes(extensions []pkix.Extension) bool {
	return slices.ContainsFunc(extensions, func(e pkix.Extension) bool { return strings.HasPrefix(e.Id.String(), authorizationArc) })
}

// PuppetExtensions returns the extensions of a certificate that $trusted shows.
func PuppetExtensions(all []pkix.Extension) []pkix.Extension {
	return slices.DeleteFunc(slices.Clone(all), func(e pkix.Extension) bool { return !isPuppetOID(e.Id) })
}

// Describe returns extensions as $trusted shows them.
func Describe(all []pkix.Extension) []api.Extension {
	var described []api.Extension
	for _, e := range PuppetExtensions(all) {
		var text string
		if rest, err := asn1.Unmarshal(e.Value, &text); err != nil || len(rest) > 0 {
			// Puppet 3 wrote the bare text, with no ASN.1 around it.
			text = string(e.Value)
		}
		described = append(described, api.Extension{Name: nameOf(e.Id), Value: text})
	}
	return described
}

// SetExtensions returns base with some extensions added, each in place of any with its OID.
func SetExtensions(base []pkix.Extension, named []api.Extension) ([]pkix.Extension, error) {
	extensions := slices.Clone(base)
	for _, e := range named {
		oid, err := parseOID(e.Name)
		if err != nil {
			return nil, err
		}
		if !isPuppetOID(oid) {
			return nil, errForeignExtension(oid)
		}
		encoded, err := asn1.MarshalWithParams(e.Value, "utf8")
		if err != nil {
			return nil, err
		}
		extensions = slices.DeleteFunc(extensions, func(old pkix.Extension) bool { return old.Id.Equal(oid) })
		extensions = append(extensions, pkix.Extension{Id: oid, Value: encoded})
	}
	return extensions, nil
}

func errForeignExtension(oid asn1.ObjectIdentifier) error {
	switch oid.String() {
	case oidSubjectAltName:
		return fmt.Errorf("a node's certificate cannot have alternative names (%s)", oid)
	case oidBasicConstraints:
		return fmt.Errorf("a node cannot choose its basic constraints (%s), or be an authority", oid)
	}
	return fmt.Errorf("the extension %s is not one of Puppet's, which lie under 1.3.6.1.4.1.34380.1", nameOf(oid))
}
