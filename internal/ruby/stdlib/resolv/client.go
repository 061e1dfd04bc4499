package resolv

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	// largestDatagram is the most that a server may send to a client that does not ask for more.
	largestDatagram = 512
	// stepsPerQuery bounds how many queries a loop can send.
	stepsPerQuery = 1000
)

// client is the Native of a Resolv::DNS. As in Ruby, its settings are read at the first query.
type client struct {
	source   vm.Value
	config   *config
	timeouts []time.Duration
}

// lookUp returns the records of one type for a name. It gives none if the servers fail or stay silent, as Ruby does.
func (c *client) lookUp(m *vm.Machine, target name, kind dnsmessage.Type) []vm.Value {
	if c.config == nil {
		c.config = readConfig(m, c.source)
	}
	for _, candidate := range c.config.candidates(target) {
		reply := c.ask(m, newQuery(m, candidate, kind))
		if reply == nil {
			return nil
		}
		switch headerOf(reply).RCode {
		case dnsmessage.RCodeNameError:
			// There is no such name, so the next candidate is tried.
		case dnsmessage.RCodeSuccess:
			return recordsFor(m, reply, candidate, kind)
		default:
			return nil
		}
	}
	return nil
}

func newQuery(m *vm.Machine, fullName string, kind dnsmessage.Type) []byte {
	question, err := dnsmessage.NewName(fullName)
	if err != nil {
		m.Refuse("a DNS name of %d bytes", len(fullName))
	}
	var id [2]byte
	// Go ends the program if the system gives no randomness.
	_, _ = rand.Read(id[:])
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: binary.BigEndian.Uint16(id[:]), RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: question, Type: kind, Class: dnsmessage.ClassINET}},
	}
	query, err := message.Pack()
	if err != nil {
		m.Refuse("the DNS name %s: %v", fullName, err)
	}
	return query
}

// headerOf gives the zero header for a message that is too short to have one.
func headerOf(message []byte) dnsmessage.Header {
	header, _ := new(dnsmessage.Parser).Start(message)
	return header
}

// answers reports whether a message is the reply to a query.
func answers(reply, query []byte) bool {
	header := headerOf(reply)
	return header.Response && header.ID == headerOf(query).ID
}

// ask goes round the servers until one replies. It returns nil if none does.
func (c *client) ask(m *vm.Machine, query []byte) []byte {
	timeouts := c.timeouts
	if timeouts == nil {
		timeouts = c.config.usualTimeouts()
	}
	for _, timeout := range timeouts {
		for _, server := range c.config.servers {
			reply := c.exchange(m, "udp", server, query, timeout)
			if header := headerOf(reply); header.Truncated && header.RCode == dnsmessage.RCodeSuccess {
				reply = c.exchange(m, "tcp", server, query, timeout)
			}
			if reply != nil {
				return reply
			}
		}
	}
	return nil
}

// exchange sends a query to one server, and returns its reply or nil.
func (c *client) exchange(m *vm.Machine, network, server string, query []byte, timeout time.Duration) []byte {
	m.Spend(stepsPerQuery)
	ctx, cancel := context.WithTimeout(m.Context(), timeout)
	defer cancel()
	connection, err := new(net.Dialer).DialContext(ctx, network, server)
	if err != nil {
		m.CheckTime()
		// Ruby connects a UDP socket only if it has a single server, so only then does it notice a failure to connect.
		if ctx.Err() == nil && (network == "tcp" || len(c.config.servers) == 1) {
			m.RaiseSystemError(err, "- connect(2) for "+server)
		}
		if _, isNamed := errors.AsType[*net.DNSError](err); isNamed {
			m.Refuse("a name server whose own name is not found")
		}
		return nil
	}
	// The cancelling above closes the connection too, once the exchange is over.
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	var reply []byte
	if network == "tcp" {
		reply = overStream(connection, query)
	} else {
		reply = overDatagrams(connection, query)
	}
	m.CheckTime()
	return reply
}

func overDatagrams(connection net.Conn, query []byte) []byte {
	_, err := connection.Write(query)
	buffer := make([]byte, largestDatagram)
	for err == nil {
		var size int
		size, err = connection.Read(buffer)
		if answers(buffer[:size], query) {
			return buffer[:size]
		}
	}
	return nil
}

func overStream(connection net.Conn, query []byte) []byte {
	framed := binary.BigEndian.AppendUint16(nil, uint16(len(query)))
	_, err := connection.Write(append(framed, query...))
	if err != nil {
		return nil
	}
	var size uint16
	err = binary.Read(connection, binary.BigEndian, &size)
	if err != nil {
		return nil
	}
	reply := make([]byte, size)
	_, err = io.ReadFull(connection, reply)
	if err != nil || !answers(reply, query) {
		return nil
	}
	return reply
}

// recordsFor picks the records of a name out of a reply, following its aliases in the order in which they stand.
func recordsFor(m *vm.Machine, reply []byte, owner string, kind dnsmessage.Type) []vm.Value {
	var message dnsmessage.Message
	err := message.Unpack(reply)
	if err != nil {
		m.Refuse("this reply of a name server: %v", err)
	}
	resources := slices.Concat(message.Answers, message.Authorities, message.Additionals)
	m.Spend(len(resources))
	var records []vm.Value
	// The second pass finds records that stood before the alias that leads to them.
	for pass := 0; pass < 2 && records == nil; pass++ {
		for _, resource := range resources {
			alias, isAlias := resource.Body.(*dnsmessage.CNAMEResource)
			switch header := resource.Header; {
			case header.Class != dnsmessage.ClassINET || !strings.EqualFold(header.Name.String(), owner):
			case header.Type == kind:
				records = append(records, newRecord(m, resource))
			case isAlias && pass == 0:
				owner = alias.CNAME.String()
			}
		}
	}
	return records
}
