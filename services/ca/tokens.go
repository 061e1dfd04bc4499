package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	defaultTokenLifetime = 24 * time.Hour
	maxTokenLifetime     = 30 * 24 * time.Hour
	tokenIDLength        = 12
)

// tokens holds tokens by their digests.
type tokens = mirror[token]

type token struct {
	api.TokenSummary
	Digest string `json:"digest"`
	// Key is the fingerprint of the key that used the token. Only that key may repeat its request.
	Key  string    `json:"key,omitempty"`
	Used time.Time `json:"used,omitzero"`
	// Machine is the key of the record of the machine that the token was made for, if any.
	Machine string `json:"machine,omitempty"`
}

func (t token) expiry() time.Time { return t.Expires }

func errTokenUsed() error { return rpc.Refuse("the token has been used; each enrols one node, once") }

func (s *Service) createToken(ctx context.Context, operator string, request api.TokenRequest) (api.CreatedToken, error) {
	secret, t, err := s.newToken(operator, request)
	if err != nil {
		return api.CreatedToken{}, err
	}
	return s.storeToken(ctx, secret, t)
}

// newToken checks a request, and returns the token's secret and its row. The token is of no use until the row is stored.
func (s *Service) newToken(operator string, request api.TokenRequest) (string, token, error) {
	lifetime := cmp.Or(request.Lifetime, defaultTokenLifetime)
	if lifetime < 0 || lifetime > maxTokenLifetime {
		return "", token{}, rpc.Refuse("a token lasts at most %d days", maxTokenLifetime/(24*time.Hour))
	}
	if err := events.CheckNode(request.Certname); err != nil && request.Certname != "" {
		return "", token{}, rpc.Refuse("%v", err)
	}
	if request.Environment != "" {
		if err := bus.CheckEnvironment(request.Environment); err != nil {
			return "", token{}, rpc.Refuse("%v", err)
		}
		request.Extensions = append(request.Extensions, api.Extension{Name: "pp_environment", Value: request.Environment})
	}
	extensions, err := pki.SetExtensions(nil, request.Extensions)
	if err != nil {
		return "", token{}, rpc.Refuse("%v", err)
	}
	size := 0
	for _, e := range extensions {
		size += len(e.Id) + len(e.Value)
	}
	if size > pki.MaxRequest/4 {
		return "", token{}, rpc.Refuse("a token's extensions hold at most %d bytes", pki.MaxRequest/4)
	}
	secret := s.authority.NewToken()
	digest := pki.TokenDigest(secret)
	t := token{Digest: digest, TokenSummary: api.TokenSummary{
		ID:          digest[:tokenIDLength],
		Certname:    request.Certname,
		Extensions:  pki.Describe(extensions),
		Environment: request.Environment,
		Expires:     time.Now().Add(lifetime).UTC(),
		CreatedBy:   operator,
	}}
	return secret, t, nil
}

func (s *Service) storeToken(ctx context.Context, secret string, t token) (api.CreatedToken, error) {
	if err := s.tokens.Create(ctx, t.Digest, t); err != nil {
		return api.CreatedToken{}, err
	}
	created := api.CreatedToken{TokenSummary: t.TokenSummary, Token: secret, Servers: s.cfg.Advertise}
	// The copy in memory must have the token too, since that is what exempts its node from the rate limit.
	return created, s.tokens.follower.CatchUp(ctx)
}

// redeem uses up a token for a request's name and key.
func (s *Service) redeem(ctx context.Context, secret string, request *x509.CertificateRequest) (approval, error) {
	// The write that spent the token may be among the writes that a damaged store has lost.
	if err := s.tokens.Whole(ctx); err != nil {
		return approval{}, err
	}
	name := request.Subject.CommonName
	key := pki.Fingerprint(request.RawSubjectPublicKeyInfo)
	t, err := s.tokens.Update(ctx, pki.TokenDigest(secret), func(t *token, _ bool) (bool, error) {
		switch {
		case !isLive(t):
			return false, rpc.Refuse("the token has expired or been deleted, or is not one of this fleet's")
		case t.Certname != "" && t.Certname != name:
			return false, rpc.Refuse("the token is for %s, not %s", t.Certname, name)
		case t.UsedBy == "":
			t.UsedBy = name
			t.Key = key
			t.Used = time.Now()
			return true, nil
		case t.UsedBy != name || t.Key != key:
			return false, errTokenUsed()
		}
		return false, nil
	})
	if err == nil && t.Machine != "" {
		err = s.noteEnrolment(ctx, t)
	}
	if err != nil {
		return approval{}, err
	}
	extensions, err := pki.SetExtensions(request.Extensions, t.Extensions)
	return approval{via: "token", by: t.CreatedBy, environment: t.Environment, extensions: extensions, since: t.Used}, err
}

func (s *Service) listTokens(ctx context.Context, _ string, _ rpc.Empty) ([]api.TokenSummary, error) {
	all, err := s.tokens.all(ctx)
	summaries := make([]api.TokenSummary, len(all))
	for i, t := range all {
		summaries[i] = t.TokenSummary
	}
	slices.SortStableFunc(summaries, func(a, b api.TokenSummary) int { return a.Expires.Compare(b.Expires) })
	return summaries, err
}

func (s *Service) deleteToken(ctx context.Context, _ string, request api.TokenID) (rpc.Empty, error) {
	all, err := s.tokens.all(ctx)
	if err != nil {
		return rpc.Empty{}, err
	}
	i := slices.IndexFunc(all, func(t token) bool { return t.ID == request.ID })
	if i < 0 {
		return rpc.Empty{}, rpc.Refuse("no token has that ID; `bunraku ca token list` shows them")
	}
	return rpc.Empty{}, s.tokens.Delete(ctx, all[i].Digest)
}
