package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	// renewalInterval is how often the gateway gets a new certificate. It is also how soon a gateway in another process learns of an
	// adopted CA.
	renewalInterval = time.Hour
	// trustCacheTime is how long the CA's certificates and revocation lists are cached, so that anonymous clients cannot make the CA sign
	// a list for each request.
	trustCacheTime = 10 * time.Second
)

// identity is the instance's certificate. Its key never leaves memory.
type identity = atomic.Pointer[serverCertificate]

// serverCertificate is the gateway's certificate, and the TLS configuration that uses it.
type serverCertificate struct {
	certificate *x509.Certificate
	config      *tls.Config
}

// certify makes a new key, and gets a certificate for it from the CA.
func (s *Service) certify(ctx context.Context) error {
	key, err := credentials.NewKey()
	if err != nil {
		return err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return err
	}
	reply, err := api.CertifyGateway.Call(ctx, s.bus.Caller(), api.GatewayKey{PublicKey: public, Hosts: s.cfg.Names})
	if err != nil {
		return err
	}
	certificate, err := x509.ParseCertificate(reply.Certificate)
	if err != nil {
		return err
	}
	authorities, err := credentials.ParseCertificates(reply.NodeCAs)
	if err != nil {
		return err
	}
	s.identity.Store(&serverCertificate{certificate: certificate, config: &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: key}},
		ClientAuth:   tls.VerifyClientCertIfGiven,
		ClientCAs:    credentials.Pool(authorities...),
	}})
	return nil
}

func (s *Service) keepCertified(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewalInterval):
		}
		if err := s.certify(ctx); err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn().Err(err).Time("expires", s.identity.Load().certificate.NotAfter).Msg("could not renew the gateway's certificate")
		}
	}
}

// trustCache caches the CA's certificates and revocation lists.
type trustCache struct {
	mu        sync.Mutex
	cached    api.Trust
	fetchedAt time.Time
}

func (s *Service) currentTrust(ctx context.Context) (api.Trust, error) {
	s.trust.mu.Lock()
	defer s.trust.mu.Unlock()
	if time.Since(s.trust.fetchedAt) > trustCacheTime {
		fresh, err := api.DescribeTrust.Call(ctx, s.bus.Caller(), rpc.Empty{})
		if err != nil {
			return fresh, err
		}
		s.trust.cached = fresh
		s.trust.fetchedAt = time.Now()
	}
	return s.trust.cached, nil
}

// announce logs the address, names and CA fingerprint that an agent's settings need.
func (s *Service) announce(ctx context.Context) {
	entry := s.cfg.Log.Info().Stringer("address", s.address).Strs("names", s.cfg.Names)
	if trust, err := s.currentTrust(ctx); err != nil {
		s.cfg.Log.Warn().Err(err).Msg("no new Puppet agent can enrol")
	} else {
		entry = entry.Str("ca_fingerprint", pki.Fingerprint(trust.Authorities))
	}
	entry.Msg("serving Puppet's agents")
}
