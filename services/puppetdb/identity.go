package puppetdb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

// renewalInterval is how often the service gets a new certificate. One lasts far longer, so the ca may be away for days.
const renewalInterval = time.Hour

// serverIdentity is the TLS configuration that has the instance's certificate. Its key never leaves memory.
type serverIdentity struct {
	config  *tls.Config
	expires time.Time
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
	reply, err := api.CertifyQueryServer.Call(ctx, s.bus.Caller(), api.QueryServerKey{PublicKey: public, Hosts: s.cfg.Names})
	if err != nil {
		return err
	}
	certificate, err := x509.ParseCertificate(reply.Certificate)
	if err != nil {
		return err
	}
	clientCA, err := x509.ParseCertificate(reply.ClientCA)
	if err != nil {
		return err
	}
	// Nodes have another authority than credentials do, so their certificates fail the handshake.
	config := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: key}},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    credentials.Pool(clientCA),
	}
	s.identity.Store(&serverIdentity{config: config, expires: certificate.NotAfter})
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
			s.cfg.Log.Warn().Err(err).Time("expires", s.identity.Load().expires).Msg("could not renew the certificate of PuppetDB's query API")
		}
	}
}
