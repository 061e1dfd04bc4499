package ca

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// approval is the decision to sign a request.
type approval struct {
	via, by     string
	environment string
	extensions  []pkix.Extension
	// since is when the decision was made, if earlier than now. A later revocation ends it.
	since time.Time
}

func (s *Service) answerEnrolment(ctx context.Context, msg *nats.Msg) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, enrolTime)
	defer cancel()
	var reply *nats.Msg
	e, err := events.New(api.TypeEnrolReply, s.bus.Source(), s.enrolmentReply(ctx, msg.Data))
	if err == nil {
		reply, err = e.Message("")
	}
	if err != nil {
		s.cfg.Log.Error().Err(err).Msg("could not answer a request to enrol")
	}
	return reply
}

func (s *Service) enrolmentReply(ctx context.Context, body []byte) api.EnrolReply {
	var request api.EnrolRequest
	e, err := events.Decode(body)
	if err == nil {
		err = e.DataAs(&request)
	}
	return s.decideEnrolment(ctx, request, err == nil && e.Type == api.TypeEnrolRequest)
}

func (s *Service) decideEnrolment(ctx context.Context, request api.EnrolRequest, wellFormed bool) api.EnrolReply {
	// A node with an unused token need not queue behind strangers.
	t := s.tokens.known(pki.TokenDigest(request.Token))
	if invited := live(t) && t.UsedBy == ""; !invited && !s.enrolRate.Allow() {
		return api.EnrolReply{Later: fmt.Sprintf("the ca takes at most %g requests to enrol a second", s.cfg.EnrolRate)}
	}
	if !wellFormed {
		return api.EnrolReply{Refused: "the message is not an event of type " + string(api.TypeEnrolRequest) + " with a request"}
	}
	if request.Held != nil {
		return s.answerRevoked(request.Held)
	}
	certificate, err := s.enrol(ctx, request)
	switch {
	case rpc.IsRefusal(err):
		s.cfg.Log.Warn().Err(err).Msg("refused to enrol a node")
		return api.EnrolReply{Refused: err.Error()}
	case err != nil:
		s.cfg.Log.Error().Err(err).Msg("could not enrol a node")
		return api.EnrolReply{Later: "the ca could not finish; see its log"}
	case certificate == nil:
		return api.EnrolReply{}
	}
	return api.EnrolReply{Certificate: certificate.Raw}
}

// answerRevoked tells a node that the bus refuses whether its certificate is the reason.
// It answers only for a certificate that it signed, so nobody can ask about a name alone.
func (s *Service) answerRevoked(held []byte) api.EnrolReply {
	certificate, err := x509.ParseCertificate(held)
	if err != nil {
		return api.EnrolReply{Refused: "the certificate cannot be read"}
	}
	isSigner := func(authority *x509.Certificate) bool { return certificate.CheckSignatureFrom(authority) == nil }
	if !slices.ContainsFunc(s.authority.NodeCAs(), isSigner) {
		return api.EnrolReply{Refused: "the certificate is not a node's"}
	}
	holder := s.registry.known(nodeID(certificate.Subject.CommonName))
	return api.EnrolReply{Revoked: s.authority.Revoked(holder, certificate.SerialNumber)}
}

// enrol returns no certificate if the request has to wait.
func (s *Service) enrol(ctx context.Context, sent api.EnrolRequest) (*x509.Certificate, error) {
	request, err := pki.ParseRequest(sent.Request)
	if err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	h, err := s.registry.get(ctx, nodeID(request.Subject.CommonName))
	if err != nil {
		return nil, err
	}
	if h.Newest() != nil {
		certificate, err := s.heldBy(h, request)
		if err != nil {
			return nil, err
		}
		// The node may have put its request back while an admin was signing it.
		return certificate, s.dropWaiting(ctx, h.Name)
	}
	forbidden := s.checkAuthorization(request, false)
	if sent.Token != "" {
		if forbidden != nil {
			return nil, forbidden
		}
		approved, err := s.redeem(ctx, sent.Token, request)
		if err != nil {
			return nil, err
		}
		return s.sign(ctx, request, approved)
	}
	if forbidden == nil && s.autosigns(ctx, request) {
		return s.sign(ctx, request, approval{via: "autosign", extensions: request.Extensions})
	}
	return nil, s.wait(ctx, request)
}

func nodeID(name string) pki.ID { return pki.ID{Kind: pki.KindNode, Name: name} }

func (s *Service) checkAuthorization(request *x509.CertificateRequest, allowed bool) error {
	if pki.Authorizes(request.Extensions) && !allowed && !s.cfg.AllowAuthorizationExtensions {
		return rpc.Refuse("%s asks for an authorization extension, which needs `bunraku ca sign --allow-authorization-extensions`", request.Subject.CommonName)
	}
	return nil
}

// heldBy returns the certificate of a name that is taken, but only to the key that it certifies.
func (s *Service) heldBy(h pki.Holder, request *x509.CertificateRequest) (*x509.Certificate, error) {
	if c := s.current(h); c != nil && credentials.SameKey(c.PublicKey, request.PublicKey) && time.Now().Before(c.NotAfter) {
		return c, nil
	}
	return nil, rpc.Refuse("the name %s is taken; `bunraku ca clean %[1]s` revokes its certificate and frees it", h.Name)
}

// sign is the one place where a name is given to a key.
func (s *Service) sign(ctx context.Context, request *x509.CertificateRequest, approved approval) (*x509.Certificate, error) {
	var certificate *x509.Certificate
	var fresh bool
	h, err := s.registry.update(ctx, nodeID(request.Subject.CommonName), func(h *pki.Holder) (changed bool, err error) {
		if fresh = h.Newest() == nil; !fresh {
			certificate, err = s.heldBy(*h, request)
			return false, err
		}
		if !approved.since.IsZero() && int64(h.RevokedThrough) >= approved.since.UnixNano() {
			return false, errTokenUsed()
		}
		certificate, err = s.authority.IssueNode(h, request.PublicKey, approved.extensions, s.cfg.NodeLifetime)
		if err == nil && approved.environment != "" {
			h.Assigned = pki.Assignment{Environment: approved.environment, Since: pki.StampOf(certificate.SerialNumber)}
		}
		return true, err
	})
	if err != nil || !fresh {
		return certificate, err
	}
	s.announce(ctx, events.TypeNodeEnrolled, h, approved.by, approved.via)
	return certificate, s.dropWaiting(ctx, h.Name)
}

// renew keeps the key, so a certificate is of no use to anyone but its node, and a
// node that crashes at any point holds one that works.
func (s *Service) renew(ctx context.Context, node string, held api.NodeCertificate) (api.NodeCertificate, error) {
	old, err := x509.ParseCertificate(held.Certificate)
	if err == nil {
		err = credentials.Verify(old, x509.ExtKeyUsageClientAuth, s.authority.NodeCAs()...)
	}
	if err != nil || old.Subject.CommonName != node {
		return api.NodeCertificate{}, rpc.Refuse("that is not a valid certificate of %s", node)
	}
	var fresh bool
	h, err := s.registry.update(ctx, nodeID(node), func(h *pki.Holder) (bool, error) {
		if s.authority.Revoked(*h, old.SerialNumber) {
			return false, rpc.Refuse("%v", errRevoked)
		}
		if !s.describes(*h, old) {
			return false, rpc.Refuse("%v", errUnrecorded)
		}
		if fresh = pki.RenewalDue(h.Newest()) || !credentials.SameKey(h.Newest().PublicKey, old.PublicKey); !fresh {
			return false, nil
		}
		_, err := s.authority.IssueNode(h, old.PublicKey, pki.PuppetExtensions(old.Extensions), s.cfg.NodeLifetime)
		return true, err
	})
	if err != nil {
		return api.NodeCertificate{}, err
	}
	if fresh {
		s.announce(ctx, events.TypeNodeRenewed, h, "", "")
	}
	return api.NodeCertificate{Certificate: h.Newest().Raw}, nil
}
