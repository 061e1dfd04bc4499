package ca

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

func (s *Service) describe(ctx context.Context, _ string, request bus.NodeName) (bus.Certified, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return bus.Certified{}, bus.Refuse("%v", err)
	}
	h, err := s.registry.get(ctx, nodeID(request.Node))
	if err != nil {
		return bus.Certified{}, err
	}
	certificate := s.current(h)
	if certificate == nil {
		return bus.Certified{}, bus.Refuse("%s has no certificate, or it is revoked", request.Node)
	}
	return bus.Certified{Extensions: pki.Describe(certificate.Extensions), Environment: h.Assigned.Environment}, nil
}

func (s *Service) describeCredentials(ctx context.Context, _ string, request bus.CredentialsName) ([]bus.CertificateSummary, error) {
	if err := events.CheckOperator(request.Name); err != nil {
		return nil, bus.Refuse("%v", err)
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return nil, err
	}
	h, err := s.registry.get(ctx, pki.ID{Kind: pki.KindCredentials, Name: request.Name})
	summaries := []bus.CertificateSummary{}
	for _, c := range h.Certificates {
		summaries = append(summaries, s.summary(h, c.Certificate))
	}
	return summaries, err
}

func (s *Service) list(ctx context.Context, _ string, _ bus.Empty) ([]bus.CertificateSummary, error) {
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
	summaries := []bus.CertificateSummary{}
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

func (s *Service) summary(h pki.Holder, c *x509.Certificate) bus.CertificateSummary {
	summary := bus.CertificateSummary{
		Name: h.Name, Role: bus.RoleNode, State: bus.CertificateValid, Fingerprint: pki.Fingerprint(c.RawSubjectPublicKeyInfo),
		Serial: c.SerialNumber.Text(16), Expires: c.NotAfter, Extensions: pki.Describe(c.Extensions),
	}
	if h.Kind == pki.KindCredentials {
		summary.Role = pki.RoleOf(c)
	}
	if s.authority.Revoked(h, c.SerialNumber) {
		summary.State = bus.CertificateRevoked
	} else if time.Now().After(c.NotAfter) {
		summary.State = bus.CertificateExpired
	}
	return summary
}

func (s *Service) issueCredentials(ctx context.Context, operator string, sent bus.CredentialsRequest) (none bus.IssuedCredentials, err error) {
	request, err := pki.ParseRequest(sent.Request)
	if err != nil {
		return none, bus.Refuse("%v", err)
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
	return bus.IssuedCredentials{Certificate: h.Newest().Raw, BusCA: s.authority.BusCA().Raw, Servers: s.cfg.Advertise}, nil
}

func (s *Service) revoke(ctx context.Context, operator string, request bus.Revocation) (bus.Empty, error) {
	if !request.Credentials {
		return bus.Empty{}, s.revokeHolder(ctx, nodeID(request.Name), operator, false)
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return bus.Empty{}, err
	}
	return bus.Empty{}, s.revokeHolder(ctx, pki.ID{Kind: pki.KindCredentials, Name: request.Name}, operator, false)
}

func (s *Service) purge(ctx context.Context, operator string, request bus.NodeName) (bus.Empty, error) {
	if err := s.revokeHolder(ctx, nodeID(request.Node), operator, true); err != nil {
		return bus.Empty{}, err
	}
	return bus.Empty{}, s.dropWaiting(ctx, request.Node)
}

// revokeHolder denies first and disconnects after, so that the client cannot come back.
func (s *Service) revokeHolder(ctx context.Context, id pki.ID, operator string, free bool) error {
	if err := events.CheckNode(id.Name); err != nil {
		return bus.Refuse("%v", err)
	}
	var before pki.Holder
	_, err := s.registry.update(ctx, id, func(h *pki.Holder) (bool, error) {
		before = *h
		if h.Newest() == nil && !free {
			return false, bus.Refuse("there is no certificate for the %s %s; `bunraku ca list --all` shows those there are", id.Kind, id.Name)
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

// announce tells of a holder's newest certificate. What is done stands even if that fails.
func (s *Service) announce(ctx context.Context, t events.Type, h pki.Holder, by, via string) {
	c := s.summary(h, h.Newest())
	node := ""
	if h.Kind == pki.KindNode {
		node = h.Name
	}
	payload := events.Certificate{Name: c.Name, Role: string(c.Role), Serial: c.Serial, Fingerprint: c.Fingerprint, Expires: c.Expires, By: by, Via: via}
	s.cfg.Log.Info().Str("name", c.Name).Str("serial", c.Serial).Msg(t.Name())
	if err := s.bus.Announce(ctx, t, node, bus.Run{}, c.Serial, payload); err != nil {
		s.cfg.Log.Error().Err(err).Str("name", c.Name).Msg("could not record an event")
	}
}
