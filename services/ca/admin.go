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
	holder, err := s.registry.get(ctx, nodeID(request.Node))
	if err != nil {
		return api.Certified{}, err
	}
	certificate := s.current(holder)
	if certificate == nil {
		return api.Certified{}, rpc.Refuse("%s has no certificate, or it is revoked", request.Node)
	}
	return api.Certified{Extensions: pki.Describe(certificate.Extensions), Environment: holder.Assigned.Environment}, nil
}

func (s *Service) describeCredentials(ctx context.Context, _ string, request api.CredentialsName) ([]api.CertificateSummary, error) {
	if err := events.CheckOperator(request.Name); err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return nil, err
	}
	holder, err := s.registry.get(ctx, pki.ID{Kind: pki.KindCredentials, Name: request.Name})
	summaries := []api.CertificateSummary{}
	for _, c := range holder.Certificates {
		summaries = append(summaries, s.summary(holder, c.Certificate))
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
	for _, holder := range s.registry.all() {
		for _, c := range holder.Certificates {
			summaries = append(summaries, s.summary(holder, c.Certificate))
		}
	}
	return summaries, nil
}

func (s *Service) summary(holder pki.Holder, c *x509.Certificate) api.CertificateSummary {
	summary := api.CertificateSummary{
		Name:        holder.Name,
		Role:        api.RoleNode,
		State:       api.CertificateValid,
		Fingerprint: pki.Fingerprint(c.RawSubjectPublicKeyInfo),
		Serial:      c.SerialNumber.Text(16),
		Expires:     c.NotAfter,
		Extensions:  pki.Describe(c.Extensions),
	}
	if holder.Kind == pki.KindCredentials {
		summary.Role = pki.RoleOf(c)
	}
	if s.authority.Revoked(holder, c.SerialNumber) {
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
	holder, err := s.registry.update(ctx, id, func(holder *pki.Holder) (bool, error) {
		_, err := s.authority.IssueCredentials(holder, sent.Role, request.PublicKey, sent.Lifetime)
		return true, err
	})
	if err != nil {
		return none, err
	}
	s.announce(ctx, events.TypeCredentialsIssued, holder, operator, "")
	return api.IssuedCredentials{
		Certificate:   holder.Newest().Raw,
		BusCA:         s.authority.BusCA().Raw,
		QueryServerCA: s.authority.QueryServerCA().Raw,
		Servers:       s.cfg.Advertise,
	}, nil
}

func (s *Service) revoke(ctx context.Context, operator string, request api.Revocation) (rpc.Empty, error) {
	const freeName = false
	if !request.Credentials {
		return rpc.Empty{}, s.revokeHolder(ctx, nodeID(request.Name), operator, freeName)
	}
	if err := s.registry.readFolder(pki.KindCredentials); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.revokeHolder(ctx, pki.ID{Kind: pki.KindCredentials, Name: request.Name}, operator, freeName)
}

// purge revokes a node's certificates, frees its name, and drops any request of that name that is waiting.
func (s *Service) purge(ctx context.Context, operator string, request api.NodeName) (rpc.Empty, error) {
	const freeName = true
	if err := s.revokeHolder(ctx, nodeID(request.Node), operator, freeName); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.dropWaiting(ctx, request.Node)
}

// revokeHolder revokes a name's certificates. With freeName, another key may then enrol under it. It stores the revocation
// before it disconnects the client, so that the client cannot come back.
func (s *Service) revokeHolder(ctx context.Context, id pki.ID, operator string, freeName bool) error {
	if err := events.CheckNode(id.Name); err != nil {
		return rpc.Refuse("%v", err)
	}
	var before pki.Holder
	_, err := s.registry.update(ctx, id, func(holder *pki.Holder) (bool, error) {
		before = *holder
		if holder.Newest() == nil && !freeName {
			return false, rpc.Refuse("there is no certificate for the %s %s; `bunraku ca list --all` shows those there are", id.Kind, id.Name)
		}
		holder.Revoke(freeName)
		return true, nil
	})
	if err != nil {
		return err
	}
	err = s.sweep(ctx, id.String())
	// A repeated revocation gives no second event.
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
// by is the operator who caused the event, and via is how a request was approved. Either may be empty.
func (s *Service) announce(ctx context.Context, t events.Type, holder pki.Holder, by, via string) {
	c := s.summary(holder, holder.Newest())
	node := ""
	if holder.Kind == pki.KindNode {
		node = holder.Name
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
