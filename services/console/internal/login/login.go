// Package login keeps the console's one-time tokens and its sessions. Only their digests
// are stored, and each is tied to a certificate, with which it expires or is revoked.
package login

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	tokenLifetime   = 10 * time.Minute
	sessionLifetime = 12 * time.Hour
	tokensPerMinute = 60
)

// ErrDenied is the error for a token or session that is unknown, used, expired or revoked.
var ErrDenied = errors.New("not logged in")

// Person is who a token or a session stands for.
type Person struct {
	Name    string    `json:"name"`
	Role    api.Role  `json:"role"`
	Expires time.Time `json:"expires"`
	// Serial is the serial number of the certificate, which must still be valid.
	Serial string `json:"serial,omitempty"`
}

// Has reports whether the person's role is or includes another.
func (p Person) Has(role api.Role) bool {
	order := []api.Role{api.RoleWatch, api.RoleRun, api.RoleAdmin}
	needed := slices.Index(order, role)
	return needed >= 0 && slices.Index(order, p.Role) >= needed
}

type token struct {
	Person
	Used bool `json:"used,omitempty"`
}

// Store is safe for concurrent use, also by several processes.
type Store struct {
	tokens   store.Table[token]
	sessions store.Table[Person]
	caller   rpc.Caller
	hasCA    bool
	rate     *rpc.Limiter
	now      func() time.Time
}

// Open returns the store, which it creates if need be.
func Open(ctx context.Context, service *bus.Service, hasCA bool) (s *Store, err error) {
	s = &Store{
		caller: service.Caller(),
		hasCA:  hasCA,
		rate:   rpc.NewLimiter(tokensPerMinute, tokensPerMinute, time.Minute),
		now:    time.Now,
	}
	tokens := store.NewBucket("BUNRAKU_CONSOLE_TOKENS", "console: the digests of login tokens", tokenLifetime)
	if s.tokens, err = store.OpenTable[token](ctx, service.JetStream, tokens); err != nil {
		return nil, err
	}
	sessions := store.NewBucket("BUNRAKU_CONSOLE_SESSIONS", "console: the digests of sessions", sessionLifetime)
	s.sessions, err = store.OpenTable[Person](ctx, service.JetStream, sessions)
	return s, err
}

// Expect registers the digest of a token that may log in once, and returns when the token expires. The bus must have
// authenticated the name and the role.
func (s *Store) Expect(ctx context.Context, digest, name string, role api.Role) (time.Time, error) {
	if !blob.ValidDigest(digest) {
		return time.Time{}, rpc.Refuse("%.80q is not a SHA-256 digest", digest)
	}
	if !s.rate.Allow(name, 1) {
		return time.Time{}, rpc.Refuse("%s is over the limit of %d logins a minute", name, tokensPerMinute)
	}
	p := Person{Name: name, Role: role, Expires: s.now().Add(tokenLifetime)}
	if s.hasCA {
		// The bus does not say which certificate the caller used, so the login is tied to the last valid one.
		serials, err := s.validSerials(ctx, p)
		if err != nil {
			return time.Time{}, err
		}
		if len(serials) == 0 {
			return time.Time{}, rpc.Refuse("the ca knows of no valid credentials of %s with the role %s", name, role)
		}
		p.Serial = serials[len(serials)-1]
	}
	return p.Expires, s.tokens.Create(ctx, digest, token{Person: p})
}

// Redeem uses up a token, and returns the secret of a new session.
func (s *Store) Redeem(ctx context.Context, text string) (secret string, p Person, err error) {
	t, err := s.tokens.Update(ctx, api.SecretDigest(text), func(t *token, exists bool) (bool, error) {
		if !exists || t.Used {
			return false, ErrDenied
		}
		t.Used = true
		return true, s.check(ctx, t.Person)
	})
	if err != nil {
		return "", p, err
	}
	secret = rand.Text()
	p = t.Person
	p.Expires = s.now().Add(sessionLifetime)
	return secret, p, s.sessions.Create(ctx, api.SecretDigest(secret), p)
}

// Session returns the person whose session has this secret. It asks the ca each time, so a revocation takes effect at
// once.
func (s *Store) Session(ctx context.Context, secret string) (Person, error) {
	p, _, err := s.sessions.Get(ctx, api.SecretDigest(secret))
	if err == nil {
		err = s.check(ctx, p)
	}
	if err != nil {
		return Person{}, err
	}
	return p, nil
}

// End logs a session out.
func (s *Store) End(ctx context.Context, secret string) error {
	return s.sessions.Delete(ctx, api.SecretDigest(secret))
}

// check returns [ErrDenied] if a person's login has expired or their certificate is no longer valid. The zero Person
// counts as expired.
func (s *Store) check(ctx context.Context, p Person) error {
	if !s.now().Before(p.Expires) {
		return ErrDenied
	}
	if !s.hasCA {
		return nil
	}
	serials, err := s.validSerials(ctx, p)
	if err == nil && !slices.Contains(serials, p.Serial) {
		return ErrDenied
	}
	return err
}

func (s *Store) validSerials(ctx context.Context, p Person) (serials []string, err error) {
	held, err := api.DescribeCredentials.Call(ctx, s.caller, api.CredentialsName{Name: p.Name})
	for _, c := range held {
		if c.State == api.CertificateValid && c.Role == p.Role {
			serials = append(serials, c.Serial)
		}
	}
	return serials, err
}
