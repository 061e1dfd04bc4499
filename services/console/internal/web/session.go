package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/services/console/internal/login"
)

// cookie returns the session's cookie. Its name has the port, since a browser
// keeps one set of cookies for all ports of a host, which may lead to several fleets.
func cookie(r *http.Request, secret string) *http.Cookie {
	c := &http.Cookie{
		Name:     "bunraku" + hostOf(r).Port(),
		Value:    secret,
		Path:     "/",
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
	}
	if r.TLS != nil {
		// A browser accepts a cookie with this prefix only over HTTPS, and only for this exact host.
		c.Name = "__Host-" + c.Name
		c.Secure = true
	}
	return c
}

// secretOf returns the secret in a request's session cookie, or "" if it has none.
func secretOf(r *http.Request) string {
	c, err := r.Cookie(cookie(r, "").Name)
	if err != nil {
		return ""
	}
	return c.Value
}

func (s *site) identify(r *http.Request) (login.Person, error) {
	secret := secretOf(r)
	if secret == "" {
		return login.Person{}, login.ErrDenied
	}
	if !s.Conn.IsConnected() {
		return login.Person{}, errNoBus
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	return s.Logins.Session(ctx, secret)
}

// require wraps a handler so that it serves only people who have a role, and only valid names of nodes.
func (s *site) require(role api.Role, serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		person, err := s.identify(r)
		node := r.PathValue("node")
		switch {
		case err != nil:
			// The error is answered below.
		case isForAnother(r, person):
			err = failf(http.StatusPreconditionFailed, "this browser has since logged in as %s, so nothing was done", person.Name)
		case !person.Has(role):
			err = failf(http.StatusForbidden, "this needs the role %s, and %s has the role %s", role, person.Name, person.Role)
		case node != "" && events.CheckNode(node) != nil:
			err = rpc.Refuse("%v", events.CheckNode(node))
		default:
			err = serve(w, request{Request: r, person: person})
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
}

// isForAnother reports whether the page that sent a request shows another name or role than the session has. All tabs
// share one cookie, so that happens once another tab has logged in.
func isForAnother(r *http.Request, person login.Person) bool {
	shown := r.Header.Get("Bunraku-Shown-As")
	return shown != "" && shown != person.Name+" "+string(person.Role)
}

// session is empty for a browser that has none.
type session struct {
	Name string   `json:"name,omitempty"`
	Role api.Role `json:"role,omitempty"`
}

func (s *site) showSession(w http.ResponseWriter, r *http.Request) {
	person, err := s.identify(r)
	if err == nil || errors.Is(err, login.ErrDenied) {
		err = send(w, http.StatusOK, session{Name: person.Name, Role: person.Role})
	}
	if err != nil {
		s.fail(w, r, err)
	}
}

func (s *site) logIn(w http.ResponseWriter, r *http.Request) {
	if err := s.redeem(w, r); errors.Is(err, login.ErrDenied) {
		s.fail(w, r, failf(http.StatusUnauthorized, "this link has been used, has expired, or is for another fleet"))
	} else if err != nil {
		s.fail(w, r, err)
	}
}

func (s *site) redeem(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[struct{ Token string }](r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	secret, person, err := s.Logins.Redeem(ctx, body.Token)
	if err != nil {
		return err
	}
	// The new cookie replaces the old, whose session nobody could then log out of.
	if former := secretOf(r); former != "" {
		if err := s.Logins.End(ctx, former); err != nil {
			return err
		}
	}
	s.Service.Log.Info().Str("name", person.Name).Str("role", string(person.Role)).Str("address", r.RemoteAddr).Msg("logged in to the console")
	c := cookie(r, secret)
	c.MaxAge = int(time.Until(person.Expires).Seconds())
	http.SetCookie(w, c)
	return send(w, http.StatusOK, session{Name: person.Name, Role: person.Role})
}

func (s *site) logOut(w http.ResponseWriter, r request) error {
	if err := s.Logins.End(r.Context(), secretOf(r.Request)); err != nil {
		return err
	}
	c := cookie(r.Request, "")
	// A negative age has the browser delete the cookie.
	c.MaxAge = -1
	http.SetCookie(w, c)
	return send(w, http.StatusOK, session{})
}
