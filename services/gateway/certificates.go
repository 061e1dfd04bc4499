package gateway

import (
	"encoding/pem"
	"io"
	"net/http"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// authorityName is the name that Puppet's API uses for the CA's own certificate, in place of a node's name.
const authorityName = "ca"

func (r *request) replyCertificate(der []byte) {
	r.reply(http.StatusOK, typeText, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func (s *Service) getCertificate(r *request) error {
	if r.key == authorityName {
		trust, err := s.currentTrust(r.ctx)
		if err == nil {
			r.reply(http.StatusOK, typeText, trust.Authorities)
		}
		return err
	}
	found, err := api.FindCertificate.Call(r.ctx, s.bus.Caller(), api.NodeName{Node: r.key})
	if err != nil {
		return err
	}
	if found.Certificate == nil {
		return fail(http.StatusNotFound, "%s has no certificate", r.key)
	}
	r.replyCertificate(found.Certificate)
	return nil
}

func (s *Service) getRevocations(r *request) error {
	if r.key != authorityName {
		return fail(http.StatusNotFound, "the only revocation list is %q", authorityName)
	}
	trust, err := s.currentTrust(r.ctx)
	if err == nil {
		r.reply(http.StatusOK, typeText, trust.RevocationLists)
	}
	return err
}

// putRequest takes a certificate request. It refuses with 403, since after a 400 an agent says only that it waits to be signed.
func (s *Service) putRequest(r *request) error {
	// The limit is for a request in DER, and PEM is longer.
	body, err := r.limitedBody(2 * pki.MaxRequest)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return fail(http.StatusBadRequest, "the body is not a certificate request in PEM")
	}
	request, err := pki.ParseRequest(block.Bytes)
	switch {
	case err != nil:
		return fail(http.StatusForbidden, "%v", err)
	case request.Subject.CommonName != r.key:
		return fail(http.StatusForbidden, "the request is for %s, and the path names %.255q", request.Subject.CommonName, r.key)
	case r.key == authorityName:
		return fail(http.StatusForbidden, "Puppet's API keeps the name %q for the authority", authorityName)
	}
	enrolment := api.EnrolRequest{Request: block.Bytes, Token: pki.RequestToken(block.Bytes)}
	reply, err := api.RelayEnrolment.Call(r.ctx, s.bus.Caller(), enrolment)
	switch {
	case err != nil:
		return err
	case reply.Refused != "":
		return fail(http.StatusForbidden, "%s", reply.Refused)
	case reply.Later != "":
		return fail(http.StatusTooManyRequests, "%s", reply.Later)
	}
	r.reply(http.StatusOK, typeText, nil)
	return nil
}

// renew issues a later certificate. A Puppet 8 agent asks for one when its own will soon expire.
func (s *Service) renew(r *request) error {
	renewed, err := api.RenewCertificate.Call(r.ctx, r.caller, api.NodeCertificate{Certificate: r.certificate.Raw})
	if err == nil {
		r.replyCertificate(renewed.Certificate)
	}
	return err
}
