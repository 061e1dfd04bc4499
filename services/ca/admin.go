package ca

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

func (s *Service) describe(ctx context.Context, _ string, request api.NodeName) (api.Certified, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return api.Certified{}, rpc.Refuse("%v", err)
	}
	h, err := s.registry.get(ctx, nodeID(request.Node))
	if err != nil {
		return api.Certified{}, err
	}
	certificate := s.current(h)
	if certificate == nil {
		return api.Certified{}, rpc.Refuse("%s has no certificate, or it is revoked", request.Node)
	}
	return api.Certified{Extensions: pki.Describe(certificate.Extensions), Environment: h.Assigned.Environment}, nil
}

func (s *Service) describeCredentials(ctx context.Context, _ string, request api.CredentialsName) ([]api.CertificateSummary, error) {
	if err := events.CheckOperator(request.Name); err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return nil, err
	}
	h, err := s.registry.get(ctx, pki.ID{Kind: pki.KindCredentials, Name: request.Name})
	summaries := []api.CertificateSummary{}
	for _, c := range h.Certificates {
		summaries = append(summaries, s.summary(h, c.Certificate))
	}
	return summaries, err
}

func (s *Service) list(ctx context.Context, _ string, _ rpc.Empty) ([]api.CertificateSummary, error) {
	waiting, err := s.waiting.all(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.registry.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return nil, err
	}
	summaries := []api.CertificateSummary{}
	for _, w := range waiting {
		summaries = append(summaries, w.Summary)
	}
	for _, h := range s.registry.all() {
		for _, c := range h.Certificates {
			summaries = append(summaries, s.summary(h, c.Certificate))
		}
	}
	return summaries, nil
}

func (s *Service) summary(h pki.Holder, c *x509.Certificate) api.CertificateSummary {
	summary := api.CertificateSummary{
		Name:        h.Name,
		Role:        api.RoleNode,
		State:       api.CertificateValid,
		Fingerprint: pki.Fingerprint(c.RawSubjectPublicKeyInfo),
		Serial:      c.SerialNumber.Text(16),
		Expires:     c.NotAfter,
		Extensions:  pki.Describe(c.Extensions),
	}
	if h.Kind == pki.KindCredentials {
		summary.Role = pki.RoleOf(c)
	}
	if s.authority.Revoked(h, c.SerialNumber) {
		summary.State = api.CertificateRevoked
	} else if time.Now().After(c.NotAfter) {
		summary.State = api.CertificateExpired
	}
	return summary
}

func (s *Service) issueCredentials(ctx context.Context, operator string, sent api.CredentialsRequest) (none api.IssuedCredentials, err error) {
	request, err := pki.ParseRequest(sent.Request)
	if err != nil {
		return none, rpc.Refuse("%v", err)
	}
	id := pki.ID{Kind: pki.KindCredentials, Name: request.Subject.CommonName}
	h, err := s.registry.update(ctx, id, func(h *pki.Holder) (bool, error) {
		_, err := s.authority.IssueCredentials(h, sent.Role, request.PublicKey, sent.Lifetime)
		return true, err
	})
	if err != nil {
		return none, err
	}
	s.announce(ctx, events.TypeCredentialsIssued, h, operator, "")
	return api.IssuedCredentials{
		Certificate:   h.Newest().Raw,
		BusCA:         s.authority.BusCA().Raw,
		QueryServerCA: s.authority.QueryServerCA().Raw,
		Servers:       s.cfg.Advertise,
	}, nil
}

func (s *Service) revoke(ctx context.Context, operator string, request api.Revocation) (rpc.Empty, error) {
	if !request.Credentials {
		return rpc.Empty{}, s.revokeHolder(ctx, nodeID(request.Name), operator, false)
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.revokeHolder(ctx, pki.ID{Kind: pki.KindCredentials, Name: request.Name}, operator, false)
}

func (s *Service) purge(ctx context.Context, operator string, request api.NodeName) (rpc.Empty, error) {
	if err := s.revokeHolder(ctx, nodeID(request.Node), operator, true); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.dropWaiting(ctx, request.Node)
}

// revokeHolder revokes a name's certificates, and with free also frees the name. It stores the revocation before it
// disconnects the client, so that the client cannot come back.
func (s *Service) revokeHolder(ctx context.Context, id pki.ID, operator string, free bool) error {
	if err := events.CheckNode(id.Name); err != nil {
		return rpc.Refuse("%v", err)
	}
	var before pki.Holder
	_, err := s.registry.update(ctx, id, func(h *pki.Holder) (bool, error) {
		before = *h
		if h.Newest() == nil && !free {
			return false, rpc.Refuse("there is no certificate for the %s %s; `bunraku ca list --all` shows those there are", id.Kind, id.Name)
		}
		h.Revoke(free)
		return true, nil
	})
	if err != nil {
		return err
	}
	err = s.sweep(ctx, id.String())
	if s.current(before) != nil {
		t := events.TypeNodeRevoked
		if id.Kind == pki.KindCredentials {
			t = events.TypeCredentialsRevoked
		}
		s.announce(ctx, t, before, operator, "")
	}
	if err != nil {
		return fmt.Errorf("%s is revoked, but may be connected for another minute: %w", id.Name, err)
	}
	return nil
}

// announce records an event about a holder's newest certificate. A failure is only logged.
func (s *Service) announce(ctx context.Context, t events.Type, h pki.Holder, by, via string) {
	c := s.summary(h, h.Newest())
	node := ""
	if h.Kind == pki.KindNode {
		node = h.Name
	}
	payload := events.Certificate{
		Name:        c.Name,
		Role:        string(c.Role),
		Serial:      c.Serial,
		Fingerprint: c.Fingerprint,
		Expires:     c.Expires,
		By:          by,
		Via:         via,
	}
	s.cfg.Log.Info().Str("name", c.Name).Str("serial", c.Serial).Msg(t.Name())
	if err := s.bus.Announce(ctx, t, node, api.Run{}, c.Serial, payload); err != nil {
		s.cfg.Log.Error().Err(err).Str("name", c.Name).Msg("could not record an event")
	}
}
