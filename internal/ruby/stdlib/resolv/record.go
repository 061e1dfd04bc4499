package resolv

import (
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	resourceClass = "Resolv::DNS::Resource"
	internet      = resourceClass + "::IN"
)

// recordTypes gives the name of the class of each type of record that can be asked for.
func recordTypes() map[dnsmessage.Type]string {
	return map[dnsmessage.Type]string{
		dnsmessage.TypeA: "A", dnsmessage.TypeAAAA: "AAAA", dnsmessage.TypeSRV: "SRV",
		dnsmessage.TypeCNAME: "CNAME", dnsmessage.TypeNS: "NS", dnsmessage.TypePTR: "PTR",
		dnsmessage.TypeMX: "MX", dnsmessage.TypeSOA: "SOA", dnsmessage.TypeTXT: "TXT",
	}
}

func recordType(m *vm.Machine, class vm.Value) dnsmessage.Type {
	for kind, leaf := range recordTypes() {
		if class == vm.Value(m.Class(internet+"::"+leaf)) {
			return kind
		}
	}
	m.Refuse("DNS records of the type %s", m.Inspect(class))
	return 0
}

// reader returns a method that gives an instance variable.
func reader(field string) vm.Builtin {
	return vm.Func(0, 0, func(c vm.Call) vm.Value {
		v, _ := c.InstanceVariable(c.Self, "@"+field)
		return v
	})
}

func readers(fields string) vm.Methods {
	methods := vm.Methods{}
	for field := range strings.FieldsSeq(fields) {
		methods[field] = reader(field)
	}
	return methods
}

func recordDefinitions() []vm.Definition {
	const domainName = resourceClass + "::DomainName"
	data := vm.Func(0, 0, func(c vm.Call) vm.Value {
		texts := c.Send(c.Self, "strings")
		return c.Send(texts, "join", vm.NewString(""))
	})
	definitions := []vm.Definition{
		{Name: "Resolv::DNS::Query"},
		{Name: resourceClass, Superclass: "Resolv::DNS::Query", Methods: readers("ttl")},
		{Name: domainName, Superclass: resourceClass, Methods: readers("name")},
		{Name: resourceClass + "::CNAME", Superclass: domainName},
		{Name: resourceClass + "::NS", Superclass: domainName},
		{Name: resourceClass + "::PTR", Superclass: domainName},
		{Name: resourceClass + "::MX", Superclass: resourceClass, Methods: readers("preference exchange")},
		{Name: resourceClass + "::SOA", Superclass: resourceClass, Methods: readers("mname rname serial refresh retry expire minimum")},
		{Name: resourceClass + "::TXT", Superclass: resourceClass, Methods: vm.Methods{"strings": reader("strings"), "data": data}},
		{Name: internet, IsModule: true},
		{Name: internet + "::A", Superclass: resourceClass, Methods: readers("address")},
		{Name: internet + "::AAAA", Superclass: resourceClass, Methods: readers("address")},
		{Name: internet + "::SRV", Superclass: resourceClass, Methods: readers("priority weight port target")},
	}
	for leaf := range strings.FieldsSeq("CNAME NS PTR MX SOA TXT") {
		definitions = append(definitions, vm.Definition{Name: internet + "::" + leaf, Superclass: resourceClass + "::" + leaf})
	}
	return definitions
}

func newRecord(m *vm.Machine, resource dnsmessage.Resource) vm.Value {
	class := m.Class(internet + "::" + recordTypes()[resource.Header.Type])
	record := vm.NewObject(class, nil)
	set := func(field string, v vm.Value) { m.SetInstanceVariable(record, "@"+field, v) }
	setName := func(field string, n dnsmessage.Name) { set(field, readName(n.String(), vm.Binary).object(m)) }
	switch body := resource.Body.(type) {
	case *dnsmessage.AResource:
		set("address", newAddress(m, netip.AddrFrom4(body.A)))
	case *dnsmessage.AAAAResource:
		set("address", newAddress(m, netip.AddrFrom16(body.AAAA)))
	case *dnsmessage.CNAMEResource:
		setName("name", body.CNAME)
	case *dnsmessage.NSResource:
		setName("name", body.NS)
	case *dnsmessage.PTRResource:
		setName("name", body.PTR)
	case *dnsmessage.MXResource:
		set("preference", int(body.Pref))
		setName("exchange", body.MX)
	case *dnsmessage.SRVResource:
		set("priority", int(body.Priority))
		set("weight", int(body.Weight))
		set("port", int(body.Port))
		setName("target", body.Target)
	case *dnsmessage.SOAResource:
		setName("mname", body.NS)
		setName("rname", body.MBox)
		set("serial", int(body.Serial))
		set("refresh", int(body.Refresh))
		set("retry", int(body.Retry))
		set("expire", int(body.Expire))
		set("minimum", int(body.MinTTL))
	case *dnsmessage.TXTResource:
		texts := vm.NewArray()
		for _, text := range body.TXT {
			texts.Items = append(texts.Items, vm.NewEncoded(text, vm.Binary))
		}
		set("strings", texts)
	}
	set("ttl", int(resource.Header.TTL))
	return record
}
