package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	calloutSubject = "$SYS.REQ.USER.AUTH"
	// enrolTimeout is how long a client with no certificate stays connected.
	enrolTimeout = time.Minute
	// maxLookups bounds the callouts that wait for a store or the servers, and lookupTimeout is how long each may wait.
	maxLookups    = 256
	lookupTimeout = 10 * time.Second
)

var (
	errRevoked    = errors.New("the certificate is revoked")
	errNotLoaded  = errors.New("the ca has yet to load its revocations")
	errUnrecorded = errors.New("the name is on record with another certificate, whose extensions differ or which is revoked")
	errMustLookUp = errors.New("memory alone cannot decide")
	// For errUndecided the callout is left unanswered, since a client takes a refusal to mean that its certificate is
	// at fault.
	errUndecided = errors.New("the ca cannot decide now")
)

// client is a connection that asks to be admitted. With no certificate, it has only a name.
type client struct {
	pki.ID
	role        api.Role
	certificate *x509.Certificate
	// account is the NATS account that an operator has been lent: see [leases].
	account string
}

// answerCallouts connects as the bus's auth callout user, and decides on each new client. A decision that needs a
// store is made in its own goroutine, so that it holds up no other.
func (s *Service) answerCallouts(ctx context.Context) error {
	_, user := s.authority.CalloutPairs()
	_, public := s.authority.CalloutKeys()
	tlsConfig := credentials.Trusting(s.authority.BusCA())
	options := append(credentials.Secure(tlsConfig),
		nats.Nkey(public, user.Sign),
		// This connection reconnects quickly. A client that reaches a restarted bus before it does must wait out the
		// whole auth time-out.
		nats.CustomReconnectDelay(func(int) time.Duration { return 25 * time.Millisecond }),
	)
	conn, err := s.connect(ctx, options...)
	if err != nil {
		return err
	}
	s.callouts = conn
	lookups := make(chan struct{}, maxLookups)
	_, err = conn.QueueSubscribe(calloutSubject, serviceName, func(msg *nats.Msg) {
		request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
		if err != nil {
			s.cfg.Log.Error().Err(err).Msg("could not read the bus's question about a client")
			return
		}
		c, err := s.identify(request)
		if err == nil {
			err = s.admitFromMemory(&c)
		}
		if !errors.Is(err, errMustLookUp) {
			s.respond(msg, request, c, err)
			return
		}
		select {
		case lookups <- struct{}{}:
			go func() {
				defer func() { <-lookups }()
				err := s.admitAfterLookup(&c)
				s.respond(msg, request, c, err)
			}()
		default:
			s.respond(msg, request, c, fmt.Errorf("%w: too many clients are waiting for it", errUndecided))
		}
	})
	return errors.Join(err, conn.Flush())
}

// identify says who a client is, from the chain that TLS has verified. A client with no certificate may only enrol.
func (s *Service) identify(request *jwt.AuthorizationRequestClaims) (c client, err error) {
	switch {
	case request.TLS == nil:
		return c, errors.New("the connection has no TLS")
	case len(request.TLS.VerifiedChains) > 0:
		// The chains are read below.
	case len(request.TLS.Certs) > 0:
		return c, errors.New("the bus has not verified the certificate")
	case request.ConnectOptions.Token == "":
		return c, errors.New("the client has no certificate")
	default:
		return client{ID: pki.ID{Name: request.ConnectOptions.Token}, role: api.RoleEnrol}, nil
	}
	for _, texts := range request.TLS.VerifiedChains {
		var chain []*x509.Certificate
		chainPEM := []byte(strings.Join(texts, ""))
		if chain, err = credentials.ParseCertificates(chainPEM); err != nil {
			return c, err
		}
		c.certificate = chain[0]
		if c.ID, c.role, err = s.authority.Identify(chain); err == nil {
			break
		}
	}
	return c, err
}

// admitFromMemory decides on a client without asking a store, so that an outage keeps out no client that is already
// known. It returns errMustLookUp if it cannot decide.
func (s *Service) admitFromMemory(c *client) error {
	err := s.checkCertificate(*c)
	if errors.Is(err, errUnrecorded) {
		return errMustLookUp
	}
	if err != nil {
		return err
	}
	if c.role.IsOperator() {
		if !s.loaded.Load() {
			return fmt.Errorf("%w: %w", errUndecided, errNotLoaded)
		}
		var isFresh bool
		c.account, isFresh = s.leases.find(operator{ID: c.ID, Role: c.role})
		if !isFresh {
			return errMustLookUp
		}
	}
	if !s.connectionCounts.tryAdd(*c) {
		return errMustLookUp
	}
	return nil
}

// admitAfterLookup decides on a client for which memory was not enough. It may ask the stores and the bus's servers.
func (s *Service) admitAfterLookup(c *client) error {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	err := s.checkCertificate(*c)
	if errors.Is(err, errUnrecorded) {
		err = s.record(ctx, *c)
	}
	if err != nil {
		return err
	}
	if c.role.IsOperator() {
		c.account, err = s.leases.takeOrShare(ctx, operator{ID: c.ID, Role: c.role})
		if errors.Is(err, errNoAccount) {
			return err
		}
		if err != nil {
			return fmt.Errorf("%w: lending an account: %w", errUndecided, err)
		}
	}
	return s.countConnection(ctx, *c)
}

// checkCertificate checks a client against the records in memory. It admits services even before the store has been
// read, since the store may not open until they have connected.
func (s *Service) checkCertificate(c client) error {
	holder := s.registry.known(c.ID)
	switch {
	case c.Kind == pki.KindInternal:
		return nil
	case c.certificate != nil && s.authority.Revoked(holder, c.certificate.SerialNumber):
		return errRevoked
	case c.role != api.RoleService && !s.loaded.Load():
		return errNotLoaded
	case c.role == api.RoleNode && !s.matchesRecord(holder, c.certificate):
		return errUnrecorded
	}
	return nil
}

// matchesRecord reports whether a certificate has the same extensions as the node's current one on record. No other
// certificate is admitted, so the compiler can take $trusted from the record.
func (s *Service) matchesRecord(holder pki.Holder, c *x509.Certificate) bool {
	current := s.current(holder)
	return current != nil && slices.Equal(pki.Describe(current.Extensions), pki.Describe(c.Extensions))
}

// current returns a node's certificate, or nil if it has none or it is revoked.
func (s *Service) current(holder pki.Holder) *x509.Certificate {
	if newest := holder.Newest(); newest != nil && !s.authority.Revoked(holder, newest.SerialNumber) {
		return newest
	}
	return nil
}

// record checks a node that is not known in memory, and adds its certificate to the store if the name has none.
// Another instance may have just enrolled it, or an adopted CA may have signed its certificate and not kept a copy.
func (s *Service) record(ctx context.Context, c client) error {
	_, err := s.registry.update(ctx, c.ID, func(holder *pki.Holder) (bool, error) {
		if s.current(*holder) != nil || s.authority.Revoked(*holder, c.certificate.SerialNumber) {
			return false, nil
		}
		isAdded := holder.Add(c.certificate)
		return isAdded, nil
	})
	if err != nil {
		return err
	}
	return s.checkCertificate(c)
}

// respond answers an auth callout: it admits the client if refusal is nil.
func (s *Service) respond(msg *nats.Msg, request *jwt.AuthorizationRequestClaims, c client, refusal error) {
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if refusal == nil {
		response.Jwt, refusal = s.userJWT(request.UserNkey, c)
	}
	if refusal != nil {
		if c.certificate != nil {
			refusal = fmt.Errorf("%q: %w", c.certificate.Subject.CommonName, refusal)
		}
		response.Error = refusal.Error()
		s.cfg.Log.Warn().Err(refusal).Str("address", request.ClientInformation.Host).Msg("refused a connection")
	}
	if errors.Is(refusal, errUndecided) {
		return
	}
	issuer, _ := s.authority.CalloutPairs()
	encoded, err := response.Encode(issuer)
	if err == nil {
		err = msg.Respond([]byte(encoded))
	}
	if err != nil {
		s.cfg.Log.Error().Err(err).Msg("could not answer the bus's question about a client")
	}
}

// userJWT returns the signed claims that give a client its account and permissions, until its certificate expires.
func (s *Service) userJWT(nkey string, c client) (string, error) {
	grant, err := c.role.Grant(c.Name)
	if err != nil {
		return "", err
	}
	claims := jwt.NewUserClaims(nkey)
	claims.Audience = cmp.Or(grant.Account, c.account)
	// This name and expiry are for a client with no certificate. Any other gets its own below.
	claims.Name = string(api.RoleEnrol)
	claims.Expires = time.Now().Add(enrolTimeout).Unix()
	claims.Pub.Allow = grant.Publish
	claims.Sub.Allow = grant.Subscribe
	claims.AllowedConnectionTypes.Add(jwt.ConnectionTypeStandard, jwt.ConnectionTypeInProcess)
	if c.certificate != nil {
		claims.Name = c.String()
		claims.Expires = c.certificate.NotAfter.Unix()
		claims.Tags.Add(serialTag+c.certificate.SerialNumber.Text(16), roleTag+string(c.role))
	}
	if s.mutedNodes.isMuted(c.ID) {
		claims.Pub.Deny.Add(events.SubjectAllProgress)
		claims.Tags.Add(mutedTag)
		// The claims expire when the mute ends. The server then closes the connection, and the next one has all its rights.
		muteEnd := s.mutedNodes.mutedUntil(c.ID).Unix() + 1
		claims.Expires = min(claims.Expires, muteEnd)
	}
	issuer, _ := s.authority.CalloutPairs()
	return claims.Encode(issuer)
}
