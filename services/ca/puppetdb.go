package ca

import (
	"context"
	"crypto/x509"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// serveQueryAPI answers the calls of the puppetdb service. Its clients connect by HTTPS, and so never go through the auth callout.
func (s *Service) serveQueryAPI() {
	api.AdmitQueryClient.Handle(s.bus.Server, rpc.DefaultWorkers, s.admitQueryClient)
	api.CertifyQueryServer.Handle(s.bus.Server, fewWorkers, s.certifyQueryServer)
}

func (s *Service) admitQueryClient(ctx context.Context, _ string, presented api.QueryClientCertificate) (name string, err error) {
	certificate, err := x509.ParseCertificate(presented.Certificate)
	if err == nil {
		err = credentials.Verify(certificate, x509.ExtKeyUsageClientAuth, s.authority.BusCA())
	}
	if err != nil {
		return "", rpc.Refuse("the certificate is not that of valid credentials: %v", err)
	}
	id, role, err := s.authority.Identify([]*x509.Certificate{certificate, s.authority.BusCA()})
	if err != nil {
		return "", rpc.Refuse("%v", err)
	}
	if role != api.RoleQuery || id.Kind != pki.KindCredentials {
		return "", rpc.Refuse("%s has the role %s, and this API is for the role %s", id.Name, role, api.RoleQuery)
	}
	// No sweep will correct this decision, so it reads the store and not memory, which may be behind.
	h, err := s.registry.get(ctx, id)
	if err != nil {
		return "", err
	}
	if s.authority.Revoked(h, certificate.SerialNumber) {
		return "", rpc.Refuse("%s: %v", id.Name, errRevoked)
	}
	return id.Name, nil
}

func (s *Service) certifyQueryServer(_ context.Context, _ string, request api.QueryServerKey) (none api.QueryServerCertificate, err error) {
	key, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return none, rpc.Refuse("%v", err)
	}
	certificate, err := s.authority.IssueQueryServer(key, request.Hosts)
	if err != nil {
		return none, err
	}
	return api.QueryServerCertificate{Certificate: certificate.Raw, ClientCA: s.authority.BusCA().Raw}, nil
}
