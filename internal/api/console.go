package api

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// ConsoleLogin returns the call that registers a login token with the console, for a role. Each role has its own call,
// so that the bus's permissions check the role, as they check the caller's name.
func ConsoleLogin(role Role) rpc.Method[LoginRequest, LoginReply] {
	return rpc.AdminCall[LoginRequest, LoginReply]("console", "login-"+string(role), rpc.QuickTimeout)
}

// LoginRequest is the request of [ConsoleLogin]. The token itself never crosses
// the bus, where the operators of one role can read each other's replies.
type LoginRequest struct {
	Digest string `json:"digest"`
}

// LoginReply is the reply of [ConsoleLogin].
type LoginReply struct {
	// URL is the address of the console instance that answered. The token is valid at every instance.
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// Login is a token that logs in to the console once.
type Login struct {
	LoginReply
	Token string
}

// NewLogin makes a token, and has the console accept it for the caller.
func NewLogin(ctx context.Context, c rpc.Caller, role Role) (Login, error) {
	token := rand.Text()
	reply, err := ConsoleLogin(role).Call(ctx, c, LoginRequest{SecretDigest(token)})
	return Login{LoginReply: reply, Token: token}, err
}

// Link returns the address that logs in. The token is in its fragment, which a browser sends in no request and no Referer.
func (l Login) Link() string { return l.URL + "/#login=" + l.Token }

// SecretDigest returns the digest that is stored in place of a login's token or a session's secret.
func SecretDigest(secret string) string { return blob.Digest([]byte(secret)) }
