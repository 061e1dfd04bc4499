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
	// via is how the request was approved: "token", "autosign" or "sign". by is the operator who is responsible, if any.
	via, by     string
	environment string
	extensions  []pkix.Extension
	// since is when the decision was made, if earlier than now. A later revocation ends it.
	since time.Time
}

func (s *Service) answerEnrolment(ctx context.Context, msg *nats.Msg) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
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
	wellFormed := err == nil && e.Type == api.TypeEnrolRequest
	return s.decideEnrolment(ctx, request, wellFormed)
}

// decideEnrolment answers a request to enrol, from the bus or from the gateway. Even a malformed request counts
// against the rate limit.
func (s *Service) decideEnrolment(ctx context.Context, request api.EnrolRequest, wellFormed bool) api.EnrolReply {
	// A node with an unused token is exempt from the rate limit, so that unknown clients cannot crowd it out.
	t := s.tokens.known(pki.TokenDigest(request.Token))
	hasUnusedToken := isLive(t) && t.UsedBy == ""
	if !hasUnusedToken && !s.enrolRate.Allow() {
		return api.EnrolReply{Later: fmt.Sprintf("the ca takes at most %g requests to enrol a second", s.cfg.EnrolRate)}
	}
	if !wellFormed {
		return api.EnrolReply{Refused: "the message is not an event of type " + string(api.TypeEnrolRequest) + " with a request"}
	}
	// A node that sends the certificate that it holds is only asking whether the certificate is revoked.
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

// answerRevoked tells a node whether its certificate is revoked, since the bus gives no reason when it refuses a
// connection. It answers only for a certificate that this CA signed, so nobody can ask about a name alone.
func (s *Service) answerRevoked(presented []byte) api.EnrolReply {
	certificate, err := x509.ParseCertificate(presented)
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

// enrol signs a request if its token or the autosign policy allows. Otherwise it puts the request on the waiting list,
// and returns no certificate.
func (s *Service) enrol(ctx context.Context, sent api.EnrolRequest) (*x509.Certificate, error) {
	request, err := pki.ParseRequest(sent.Request)
	if err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	holder, err := s.registry.get(ctx, nodeID(request.Subject.CommonName))
	if err != nil {
		return nil, err
	}
	if holder.Newest() != nil {
		certificate, err := s.certificateForKey(holder, request)
		if err != nil {
			return nil, err
		}
		// The node may have put its request back while an admin was signing it.
		return certificate, s.dropWaiting(ctx, holder.Name)
	}
	const allowedByAdmin = false
	forbidden := s.checkAuthorization(request, allowedByAdmin)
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
	return nil, s.addWaiting(ctx, request)
}

func nodeID(name string) pki.ID { return pki.ID{Kind: pki.KindNode, Name: name} }

// checkAuthorization refuses a request for an extension such as pp_auth_role, unless an admin or the settings allow that.
func (s *Service) checkAuthorization(request *x509.CertificateRequest, allowedByAdmin bool) error {
	if pki.Authorizes(request.Extensions) && !allowedByAdmin && !s.cfg.AllowAuthorizationExtensions {
		return rpc.Refuse("%s asks for an authorization extension, which needs `bunraku ca sign --allow-authorization-extensions`", request.Subject.CommonName)
	}
	return nil
}

// certificateForKey returns the certificate of a name that is taken, if the request has the key of that certificate.
// Otherwise it refuses.
func (s *Service) certificateForKey(holder pki.Holder, request *x509.CertificateRequest) (*x509.Certificate, error) {
	c := s.current(holder)
	isValid := c != nil && time.Now().Before(c.NotAfter)
	if isValid && credentials.SameKey(c.PublicKey, request.PublicKey) {
		return c, nil
	}
	return nil, rpc.Refuse("the name %s is taken; `bunraku ca clean %[1]s` revokes its certificate and frees it", holder.Name)
}

// sign issues a node's first certificate. It is the only place where a name is given to a key.
func (s *Service) sign(ctx context.Context, request *x509.CertificateRequest, approved approval) (*x509.Certificate, error) {
	var certificate *x509.Certificate
	var isIssued bool
	holder, err := s.registry.update(ctx, nodeID(request.Subject.CommonName), func(holder *pki.Holder) (changed bool, err error) {
		isIssued = holder.Newest() == nil
		if !isIssued {
			certificate, err = s.certificateForKey(*holder, request)
			return false, err
		}
		// A node that was revoked after it used its token must not enrol with that token again.
		if !approved.since.IsZero() && int64(holder.RevokedThrough) >= approved.since.UnixNano() {
			return false, errTokenUsed()
		}
		certificate, err = s.authority.IssueNode(holder, request.PublicKey, approved.extensions, s.cfg.NodeLifetime)
		if err == nil && approved.environment != "" {
			holder.Assigned = pki.Assignment{Environment: approved.environment, Since: pki.StampOf(certificate.SerialNumber)}
		}
		return true, err
	})
	if err != nil || !isIssued {
		return certificate, err
	}
	s.announce(ctx, events.TypeNodeEnrolled, holder, approved.by, approved.via)
	return certificate, s.dropWaiting(ctx, holder.Name)
}

// renew issues a later certificate for the same key. So the reply is of no use to anyone but the node, and a node that
// crashes at any point still has a certificate that works.
func (s *Service) renew(ctx context.Context, node string, presented api.NodeCertificate) (api.NodeCertificate, error) {
	old, err := x509.ParseCertificate(presented.Certificate)
	if err == nil {
		err = credentials.Verify(old, x509.ExtKeyUsageClientAuth, s.authority.NodeCAs()...)
	}
	if err != nil || old.Subject.CommonName != node {
		return api.NodeCertificate{}, rpc.Refuse("that is not a valid certificate of %s", node)
	}
	var isIssued bool
	holder, err := s.registry.update(ctx, nodeID(node), func(holder *pki.Holder) (bool, error) {
		if s.authority.Revoked(*holder, old.SerialNumber) {
			return false, rpc.Refuse("%v", errRevoked)
		}
		if !s.matchesRecord(*holder, old) {
			return false, rpc.Refuse("%v", errUnrecorded)
		}
		isIssued = pki.RenewalDue(holder.Newest()) || !credentials.SameKey(holder.Newest().PublicKey, old.PublicKey)
		if !isIssued {
			return false, nil
		}
		_, err := s.authority.IssueNode(holder, old.PublicKey, pki.PuppetExtensions(old.Extensions), s.cfg.NodeLifetime)
		return true, err
	})
	if err != nil {
		return api.NodeCertificate{}, err
	}
	if isIssued {
		s.announce(ctx, events.TypeNodeRenewed, holder, "", "")
	}
	return api.NodeCertificate{Certificate: holder.Newest().Raw}, nil
}
