package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/httpsserver"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// trustCacheTime is how long the CA's certificates and revocation lists are cached, so that anonymous clients cannot make the CA sign
// a list for each request.
const trustCacheTime = 10 * time.Second

// certify has the CA sign the gateway's own key. The reply also has the authorities that clients are checked against.
func (s *Service) certify(ctx context.Context, publicKey []byte) (httpsserver.Grant, error) {
	reply, err := api.CertifyGateway.Call(ctx, s.bus.Caller(), api.GatewayKey{PublicKey: publicKey, Hosts: s.cfg.Names})
	if err != nil {
		return httpsserver.Grant{}, err
	}
	authorities, err := credentials.ParseCertificates(reply.NodeCAs)
	return httpsserver.Grant{Certificate: reply.Certificate, ClientCAs: authorities}, err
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
	entry := s.cfg.Log.Info().Stringer("address", s.Address()).Strs("names", s.cfg.Names)
	if trust, err := s.currentTrust(ctx); err != nil {
		s.cfg.Log.Warn().Err(err).Msg("no new Puppet agent can enrol")
	} else {
		entry = entry.Str("ca_fingerprint", pki.Fingerprint(trust.Authorities))
	}
	entry.Msg("serving Puppet's agents")
}
