package events

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/client/failover"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
)

// Client lets a program watch runs, request them and consume their reports. It
// is safe for concurrent use once its fields are set.
type Client struct {
	// Source is the source of the events that the client sends.
	Source string
	// OnError is called for errors that the client handles by itself: a malformed message that it drops, or a request or report
	// that it will try again. It may be nil.
	OnError func(error)

	conn *nats.Conn
	// operator is the name in the connection's certificate, if it has one.
	operator string
	// direct says that the connection may use JetStream's own API: it is a service's, or has no certificate.
	direct bool
	// lists holds the lists of resources that were used lately, compressed, by their digests.
	lists *lru.Cache[string, []byte]
}

// cachedLists is how many lists of resources a client keeps in memory.
const cachedLists = 64

// Connect reaches a fleet's bus with a file that `bunraku ca credentials` wrote. The
// connection comes back by itself after an outage, leaves a cluster's server that falls silent, and is the caller's to close.
func Connect(credentialsFile string, options ...nats.Option) (*nats.Conn, error) {
	c, err := credentials.Load(credentialsFile)
	if err != nil {
		return nil, err
	}
	own := append(c.Options(),
		nats.Name(c.Name()),
		nats.Timeout(subscribeTimeout),
		nats.MaxReconnects(-1),
		// A server refuses everyone while its certificate authority restarts, so a refusal must not end the attempts.
		nats.IgnoreAuthErrorAbort(),
	)
	url := strings.Join(c.Servers(), ",")
	return failover.Connect(url, append(own, options...)...)
}

// NewClient returns a client on a connection, which remains the caller's to close. If
// the connection has a certificate, the client acts under the name in it.
func NewClient(conn *nats.Conn) *Client {
	holder := certificateSubject(conn.Opts)
	c := &Client{Source: "/bunraku/client", conn: conn, operator: holder.CommonName, lists: memo.NewCache[string, []byte](cachedLists)}
	c.direct = c.operator == "" || slices.Contains(holder.OrganizationalUnit, "service")
	if c.operator != "" {
		c.Source = OperatorSource(c.operator)
	}
	return c
}

// certificateSubject returns the subject of the connection's client certificate, which is empty if it has none.
func certificateSubject(options nats.Options) pkix.Name {
	var chain [][]byte
	if options.TLSCertCB != nil {
		if certificate, err := options.TLSCertCB(); err == nil {
			chain = certificate.Certificate
		}
	} else if options.TLSConfig != nil && len(options.TLSConfig.Certificates) > 0 {
		chain = options.TLSConfig.Certificates[0].Certificate
	}
	if len(chain) == 0 {
		return pkix.Name{}
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return pkix.Name{}
	}
	return leaf.Subject
}

func (c *Client) jetStream() (jetstream.JetStream, error) {
	if c.direct {
		return jetstream.New(c.conn)
	}
	return jetstream.NewWithAPIPrefix(c.conn, JetStreamPrefix(c.operator))
}

func (c *Client) warn(err error) {
	if c.OnError != nil {
		c.OnError(err)
	}
}
