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

// The arcs under which Puppet's extensions lie.
const (
	registeredArc    = "1.3.6.1.4.1.34380.1.1."
	privateArc       = "1.3.6.1.4.1.34380.1.2."
	authorizationArc = "1.3.6.1.4.1.34380.1.3."
)

type oidName struct{ oid, name string }

// oidNames has Puppet's short names, and OpenSSL's for the usual attributes of a request.
var oidNames = [...]oidName{
	{registeredArc + "1", "pp_uuid"},
	{registeredArc + "2", "pp_instance_id"},
	{registeredArc + "3", "pp_image_name"},
	{registeredArc + "4", "pp_preshared_key"},
	{registeredArc + "5", "pp_cost_center"},
	{registeredArc + "6", "pp_product"},
	{registeredArc + "7", "pp_project"},
	{registeredArc + "8", "pp_application"},
	{registeredArc + "9", "pp_service"},
	{registeredArc + "10", "pp_employee"},
	{registeredArc + "11", "pp_created_by"},
	{registeredArc + "12", "pp_environment"},
	{registeredArc + "13", "pp_role"},
	{registeredArc + "14", "pp_software_version"},
	{registeredArc + "15", "pp_department"},
	{registeredArc + "16", "pp_cluster"},
	{registeredArc + "17", "pp_provisioner"},
	{registeredArc + "18", "pp_region"},
	{registeredArc + "19", "pp_datacenter"},
	{registeredArc + "20", "pp_zone"},
	{registeredArc + "21", "pp_network"},
	{registeredArc + "22", "pp_securitypolicy"},
	{registeredArc + "23", "pp_cloudplatform"},
	{registeredArc + "24", "pp_apptier"},
	{registeredArc + "25", "pp_hostname"},
	{registeredArc + "26", "pp_owner"},
	{authorizationArc + "1", "pp_authorization"},
	{authorizationArc + "13", "pp_auth_role"},
	{"1.2.840.113549.1.9.1", "emailAddress"},
	{"1.2.840.113549.1.9.2", "unstructuredName"},
	{"1.2.840.113549.1.9.7", "challengePassword"},
	{"1.2.840.113549.1.9.8", "unstructuredAddress"},
}

func nameOf(oid asn1.ObjectIdentifier) string {
	dotted := oid.String()
	if i := slices.IndexFunc(oidNames[:], func(n oidName) bool { return n.oid == dotted }); i >= 0 {
		return oidNames[i].name
	}
	return dotted
}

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

func isPuppets(oid asn1.ObjectIdentifier) bool {
	dotted := oid.String()
	return strings.HasPrefix(dotted, registeredArc) || strings.HasPrefix(dotted, privateArc) || strings.HasPrefix(dotted, authorizationArc)
}

// Authorizes reports whether any of the extensions is one that grants rights.
func Authorizes(extensions []pkix.Extension) bool {
	return slices.ContainsFunc(extensions, func(e pkix.Extension) bool { return strings.HasPrefix(e.Id.String(), authorizationArc) })
}

// PuppetExtensions returns those of a certificate's extensions that $trusted shows.
func PuppetExtensions(all []pkix.Extension) []pkix.Extension {
	return slices.DeleteFunc(slices.Clone(all), func(e pkix.Extension) bool { return !isPuppets(e.Id) })
}

// Describe returns extensions as $trusted shows them.
func Describe(all []pkix.Extension) []api.Extension {
	var described []api.Extension
	for _, e := range PuppetExtensions(all) {
		var text string
		if rest, err := asn1.Unmarshal(e.Value, &text); err != nil || len(rest) > 0 {
			text = string(e.Value) // Puppet 3 wrote the bare text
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
		if !isPuppets(oid) {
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
	case "2.5.29.17":
		return fmt.Errorf("a node's certificate cannot have alternative names (%s)", oid)
	case "2.5.29.19":
		return fmt.Errorf("a node cannot choose its basic constraints (%s), or be an authority", oid)
	}
	return fmt.Errorf("the extension %s is not one of Puppet's, which lie under 1.3.6.1.4.1.34380.1", nameOf(oid))
}
