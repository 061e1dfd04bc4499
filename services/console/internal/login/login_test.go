package login

import (
	"errors"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestTokensAndSessionsExpire(t *testing.T) {
	b := bustest.Start(t)
	s, err := Open(b.Ctx, b.Service("console"), false)
	bustest.Check(t, err)
	now := time.Now()
	s.now = func() time.Time { return now }
	for _, token := range []string{"prompt", "late"} {
		_, err := s.Expect(b.Ctx, api.SecretDigest(token), "ops", api.RoleRun)
		bustest.Check(t, err)
	}
	secret, _, err := s.Redeem(b.Ctx, "prompt")
	bustest.Check(t, err)
	now = now.Add(tokenLifetime)
	if _, _, err := s.Redeem(b.Ctx, "late"); !errors.Is(err, ErrDenied) {
		t.Errorf("a late token gave %v", err)
	}
	_, err = s.Session(b.Ctx, secret)
	bustest.Check(t, err)
	now = now.Add(sessionLifetime)
	if _, err := s.Session(b.Ctx, secret); !errors.Is(err, ErrDenied) {
		t.Errorf("an old session gave %v", err)
	}
}
