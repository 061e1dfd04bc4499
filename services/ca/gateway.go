package ca

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

// serveGateways answers the gateway's calls. Its nodes connect by HTTPS, and so never go through the auth callout.
func (s *Service) serveGateways() {
	api.AdmitNode.Handle(s.bus.Server, rpc.DefaultWorkers, s.admitNode)
	api.FindCertificate.Handle(s.bus.Server, rpc.DefaultWorkers, s.findCertificate)
	api.CertifyGateway.Handle(s.bus.Server, fewWorkers, s.certifyGateway)
	api.RelayEnrolment.Handle(s.bus.Server, rpc.DefaultWorkers, func(ctx context.Context, _ string, request api.EnrolRequest) (api.EnrolReply, error) {
		const wellFormed = true
		return s.decideEnrolment(ctx, request, wellFormed), nil
	})
	api.DescribeTrust.Handle(s.bus.Server, fewWorkers, func(ctx context.Context, _ string, _ rpc.Empty) (api.Trust, error) {
		if err := s.registry.follower.CatchUp(ctx); err != nil {
			return api.Trust{}, err
		}
		return s.authority.Trust(s.registry.all())
	})
}

// admitNode returns the node whose certificate a client of the gateway has shown. It refuses one that the bus would refuse.
func (s *Service) admitNode(ctx context.Context, _ string, presented api.NodeCertificate) (none api.NodeName, err error) {
	certificate, err := x509.ParseCertificate(presented.Certificate)
	if err == nil {
		chainErr := credentials.Verify(certificate, x509.ExtKeyUsageClientAuth, s.authority.NodeCAs()...)
		nameErr := events.CheckNode(certificate.Subject.CommonName)
		err = errors.Join(chainErr, nameErr)
	}
	if err != nil {
		return none, rpc.Refuse("the certificate is not a node's: %v", err)
	}
	c := client{ID: nodeID(certificate.Subject.CommonName), role: api.RoleNode, certificate: certificate}
	// No sweep will correct this decision, so it reads the store and not memory, which may be behind.
	h, err := s.registry.get(ctx, c.ID)
	if err != nil {
		return none, err
	}
	if s.authority.Revoked(h, certificate.SerialNumber) {
		err = errRevoked
	} else if !s.matchesRecord(h, certificate) {
		err = s.record(ctx, c)
	}
	if errors.Is(err, errRevoked) || errors.Is(err, errUnrecorded) {
		return none, rpc.Refuse("%s: %v", c.Name, err)
	}
	return api.NodeName{Node: c.Name}, err
}

func (s *Service) findCertificate(ctx context.Context, _ string, request api.NodeName) (found api.NodeCertificate, err error) {
	if err := events.CheckNode(request.Node); err != nil {
		return found, rpc.Refuse("%v", err)
	}
	h, err := s.registry.get(ctx, nodeID(request.Node))
	if certificate := s.current(h); certificate != nil {
		found.Certificate = certificate.Raw
	}
	return found, err
}

func (s *Service) certifyGateway(_ context.Context, _ string, request api.GatewayKey) (none api.GatewayCertificate, err error) {
	key, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return none, rpc.Refuse("%v", err)
	}
	certificate, err := s.authority.IssueGateway(key, request.Hosts)
	if err != nil {
		return none, err
	}
	return api.GatewayCertificate{Certificate: certificate.Raw, NodeCAs: credentials.EncodeCertificates(s.authority.NodeCAs()...)}, nil
}
