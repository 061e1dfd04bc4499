package resolv_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func record(owner string, body dnsmessage.ResourceBody) dnsmessage.Resource {
	return dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(owner), Class: dnsmessage.ClassINET, TTL: 60}, Body: body}
}

// zone gives all that the server says about a name, whatever type was asked for.
func zone(owner string) []dnsmessage.Resource {
	host := dnsmessage.MustNewName("host.test.")
	address := record("host.test.", &dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}})
	switch owner {
	case "host.test.", "large.test.":
		return []dnsmessage.Resource{record(owner, address.Body), record(owner, &dnsmessage.AResource{A: [4]byte{192, 0, 2, 2}})}
	case "host.test.test.":
		return []dnsmessage.Resource{record(owner, &dnsmessage.AResource{A: [4]byte{192, 0, 2, 3}})}
	case "alias.test.":
		return []dnsmessage.Resource{address, record(owner, &dnsmessage.CNAMEResource{CNAME: host})}
	case "1.2.0.192.in-addr.arpa.":
		return []dnsmessage.Resource{record(owner, &dnsmessage.PTRResource{PTR: host})}
	case "test.":
		return []dnsmessage.Resource{
			record(owner, &dnsmessage.AAAAResource{AAAA: [16]byte{0x20, 1, 0xd, 0xb8, 15: 1}}),
			record(owner, &dnsmessage.MXResource{Pref: 10, MX: host}),
			record(owner, &dnsmessage.NSResource{NS: host}),
			record(owner, &dnsmessage.TXTResource{TXT: []string{"a", "b"}}),
			record(owner, &dnsmessage.SRVResource{Priority: 1, Weight: 2, Port: 3, Target: host}),
			record(owner, &dnsmessage.SOAResource{NS: host, MBox: host, Serial: 1, Refresh: 2, Retry: 3, Expire: 4, MinTTL: 5}),
		}
	}
	return nil
}

// reply returns nil to stay silent.
func reply(query []byte, overStream bool) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil {
		return nil
	}
	owner := strings.ToLower(message.Questions[0].Name.String())
	message.Response = true
	message.Answers = zone(owner)
	switch {
	case owner == "silent.test.":
		return nil
	case owner == "broken.test.":
		message.RCode = dnsmessage.RCodeServerFailure
	case owner == "large.test." && !overStream:
		message.Truncated, message.Answers = true, nil
	case message.Answers == nil:
		message.RCode = dnsmessage.RCodeNameError
	}
	packed, _ := message.Pack()
	return packed
}

func serveDatagrams(socket net.PacketConn) {
	buffer := make([]byte, 512)
	for {
		size, sender, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		if packed := reply(buffer[:size], false); packed != nil {
			_, _ = socket.WriteTo(packed, sender)
		}
	}
}

func serveStreams(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		var size uint16
		_ = binary.Read(connection, binary.BigEndian, &size)
		query := make([]byte, size)
		_, _ = io.ReadFull(connection, query)
		packed := reply(query, true)
		_, _ = connection.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
		_ = connection.Close()
	}
}

// serve starts a name server on the loopback address, and returns Ruby code that sets "dns" to a client of it.
func serve(t *testing.T) string {
	// A port that is free for streams may be taken for datagrams.
	for range 10 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		socket, err := net.ListenPacket("udp", listener.Addr().String())
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = socket.Close() })
		go serveStreams(listener)
		go serveDatagrams(socket)
		const setUp = `IN = Resolv::DNS::Resource::IN; settings = { nameserver_port: [["127.0.0.1", %d]], search: ["none", "test"] }
			dns = Resolv::DNS.new(settings); `
		return fmt.Sprintf(setUp, listener.Addr().(*net.TCPAddr).Port)
	}
	t.Fatal("no port is free")
	return ""
}

// The answers are those of Ruby 3.1, against the same server.
func TestLookUps(t *testing.T) {
	hosts := filepath.Join(t.TempDir(), "hosts")
	err := os.WriteFile(hosts, []byte("192.0.2.8 local other # comment\n\n192.0.2.9\tlocal\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	setUp := serve(t) + fmt.Sprintf("both = Resolv.new([Resolv::Hosts.new(%q), dns]); ", hosts)
	for _, test := range []struct{ code, want string }{
		{`dns.getaddresses("host.test")`, `[#<Resolv::IPv4 192.0.2.1>, #<Resolv::IPv4 192.0.2.2>]`},
		{`dns.getaddress("HOST")`, `#<Resolv::IPv4 192.0.2.1>`},
		{`Resolv::DNS.open(settings.merge(ndots: 2)) { |other| other.getaddress("host.test") }`, `#<Resolv::IPv4 192.0.2.3>`},
		{`dns.getaddresses("host.")`, `[]`},
		{`dns.getaddress("alias")`, `#<Resolv::IPv4 192.0.2.1>`},
		{`dns.getaddresses("large.test").size`, `2`},
		{`dns.getaddress("missing")`, `raises Resolv::ResolvError`},
		{`dns.getresources("broken.test", IN::A)`, `[]`},
		{`dns.getresources("host.test", IN::MX)`, `[]`},
		{`dns.timeouts = [0.01, 0.02]; dns.getresource("silent.test", IN::A)`, `raises Resolv::ResolvError`},
		{`n = dns.getname("192.0.2.1"); [n, n.to_s.encoding]`, `[#<Resolv::DNS::Name: host.test.>, #<Encoding:ASCII-8BIT>]`},
		{`dns.getname("host")`, `raises Resolv::ResolvError`},
		{`dns.getresource(Resolv::IPv4.create("192.0.2.1").to_name, IN::PTR).name.to_s`, `"host.test"`},
		{`r = dns.getresource("test.", IN::AAAA); [r.class, r.address.to_s, r.ttl]`, `[Resolv::DNS::Resource::IN::AAAA, "2001:db8::1", 60]`},
		{`[dns.getresource("alias", IN::CNAME), dns.getresource("test.", IN::NS)].map { |r| r.name.to_s }`, `["host.test", "host.test"]`},
		{`r = dns.getresource("test.", IN::MX); [r.preference, r.exchange.to_s]`, `[10, "host.test"]`},
		{`r = dns.getresource("test.", IN::TXT); [r.strings, r.data, r.data.encoding]`, `[["a", "b"], "ab", #<Encoding:ASCII-8BIT>]`},
		{`r = dns.getresource("test.", IN::SRV); [r.priority, r.weight, r.port, r.target.to_s]`, `[1, 2, 3, "host.test"]`},
		{`r = dns.getresource("test.", IN::SOA); [r.mname.to_s, r.serial, r.refresh, r.retry, r.expire, r.minimum]`, `["host.test", 1, 2, 3, 4, 5]`},
		{`all = []; dns.each_resource("host", IN::A) { |r| all << r.address.to_s }; all`, `["192.0.2.1", "192.0.2.2"]`},
		{`[both.getaddresses("local"), both.getnames("192.0.2.8")]`, `[["192.0.2.9", "192.0.2.8"], ["local", "other"]]`},
		{`[both.getaddress("other").encoding, both.getaddress("host").encoding]`, `[#<Encoding:ASCII-8BIT>, #<Encoding:UTF-8>]`},
		{`[both.getaddress("host"), both.getname("192.0.2.1"), both.getaddress("::1")]`, `["192.0.2.1", "host.test", "::1"]`},
		{`both.getaddress("missing")`, `raises Resolv::ResolvError`},
	} {
		got, err := rubytest.Evaluate(library(), setUp+test.code)
		if err != nil || got != test.want {
			t.Errorf("%s\n\tgives %s %v\n\twant %s", test.code, got, err, test.want)
		}
	}
}

func TestAWaitEndsWithTheContext(t *testing.T) {
	program, err := syntax.Parse(&diag.Source{Name: "wait.rb", Text: serve(t) + `dns.getaddresses("silent.test")`})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	m := vm.New(library(), vm.Options{Context: ctx})
	_, err = m.Run(func() vm.Value { return m.Execute(program) })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the run ended with %v", err)
	}
}
