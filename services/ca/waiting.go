package ca

import (
	"context"
	"crypto/x509"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const waitingLifetime = 7 * 24 * time.Hour

// waitingList holds requests by certname.
type waitingList struct {
	mirror[waitingRequest]
	// adding lets one handler at a time count the requests and add one, so that together they cannot exceed the limit.
	adding sync.Mutex
}

type waitingRequest struct {
	Summary api.CertificateSummary `json:"summary"`
	Request []byte                 `json:"request"`
}

func (w waitingRequest) expiry() time.Time { return w.Summary.Expires }

// addWaiting puts a request on the list. The first request for a name is never replaced, so the request that an admin has looked at is the
// one that gets signed.
func (s *Service) addWaiting(ctx context.Context, request *x509.CertificateRequest) error {
	name := request.Subject.CommonName
	fingerprint := pki.Fingerprint(request.RawSubjectPublicKeyInfo)
	s.waiting.adding.Lock()
	defer s.waiting.adding.Unlock()
	_, err := s.waiting.Update(ctx, name, func(w *waitingRequest, _ bool) (bool, error) {
		if isLive(w) {
			if w.Summary.Fingerprint != fingerprint {
				return false, rpc.Refuse("a request for %s with another key is waiting; `bunraku ca reject %[1]s` drops it", name)
			}
			return false, nil
		}
		all, err := s.waiting.all(ctx)
		if err == nil && len(all) >= s.cfg.MaxWaiting {
			err = rpc.Refuse("%d requests are waiting to be signed, which is the limit; sign or reject some, or use a token", len(all))
		}
		*w = waitingRequest{Request: request.Raw, Summary: api.CertificateSummary{
			Name:        name,
			Role:        api.RoleNode,
			State:       api.CertificateWaiting,
			Fingerprint: fingerprint,
			Expires:     time.Now().Add(waitingLifetime).UTC(),
			Extensions:  pki.Describe(request.Extensions),
		}}
		return true, err
	})
	return err
}

func (s *Service) findWaiting(ctx context.Context, name string) (waitingRequest, error) {
	if err := events.CheckNode(name); err != nil {
		return waitingRequest{}, rpc.Refuse("%v", err)
	}
	w, _, err := s.waiting.Get(ctx, name)
	if err == nil && !isLive(w) {
		err = rpc.Refuse("no request for %s is waiting", name)
	}
	return w, err
}

func (s *Service) dropWaiting(ctx context.Context, name string) error {
	if _, revision, err := s.waiting.Get(ctx, name); err != nil || revision == 0 {
		return err
	}
	return s.waiting.Delete(ctx, name)
}

func (s *Service) signWaiting(ctx context.Context, operator string, signing api.Signing) (none api.CertificateSummary, err error) {
	w, err := s.findWaiting(ctx, signing.Node)
	if err != nil {
		return none, err
	}
	if signing.Fingerprint != "" && signing.Fingerprint != w.Summary.Fingerprint {
		return none, rpc.Refuse("the request for %s has another fingerprint: %s", signing.Node, w.Summary.Fingerprint)
	}
	request, err := pki.ParseRequest(w.Request)
	if err != nil {
		return none, rpc.Refuse("%v", err)
	}
	if err := s.checkAuthorization(request, signing.AllowAuthorizationExtensions); err != nil {
		return none, err
	}
	certificate, err := s.sign(ctx, request, approval{via: "sign", by: operator, extensions: request.Extensions})
	if err != nil {
		return none, err
	}
	return s.summary(s.registry.known(nodeID(signing.Node)), certificate), nil
}

func (s *Service) rejectWaiting(ctx context.Context, _ string, request api.NodeName) (rpc.Empty, error) {
	if _, err := s.findWaiting(ctx, request.Node); err != nil {
		return rpc.Empty{}, err
	}
	return rpc.Empty{}, s.waiting.Delete(ctx, request.Node)
}
