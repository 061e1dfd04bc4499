package actions

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/smtp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// logIn authenticates by a method that the server offers. The argument peer is the server's address.
func (m mailer) logIn(client *smtp.Client, peer net.Addr) error {
	password, err := readSecret(m.passwordFile)
	if err != nil {
		return err
	}
	_, offered := client.Extension("AUTH")
	_, encrypted := client.TLSConnectionState()
	isPrivate := encrypted || isLoopback(peer)
	auth, err := chooseAuth(offered, isPrivate, m.username, password)
	if err != nil {
		return markPermanent(fmt.Errorf("cannot log in to %s: %w", m.server, err))
	}
	return client.Auth(auth)
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// chooseAuth picks one of the methods that a server lists after AUTH. PLAIN and LOGIN send the password itself, so they are
// used only on a private connection, which nobody on the network can read. There they come before CRAM-MD5, which a server may
// offer although it cannot check it against a hashed password.
func chooseAuth(offered string, private bool, username, password string) (smtp.Auth, error) {
	methods := strings.Fields(strings.ToUpper(offered))
	hasPlain := slices.Contains(methods, "PLAIN")
	hasLogin := slices.Contains(methods, "LOGIN")
	list := cmp.Or(bus.ClipTo(strings.Join(methods, ", "), 200), "no login method")
	switch {
	case private && hasPlain:
		return &passwordAuth{method: "PLAIN", initial: []byte("\x00" + username + "\x00" + password)}, nil
	case private && hasLogin:
		return &passwordAuth{method: "LOGIN", answers: []string{username, password}}, nil
	case slices.Contains(methods, "CRAM-MD5"):
		return smtp.CRAMMD5Auth(username, password), nil
	case hasPlain || hasLogin:
		return nil, fmt.Errorf("it offers %s, and a password is not sent in the clear: set tls to starttls or implicit", list)
	}
	return nil, fmt.Errorf("it offers %s, and Bunraku needs PLAIN, LOGIN or CRAM-MD5", list)
}

// passwordAuth is the method PLAIN or LOGIN. The standard library has no LOGIN, and its PLAIN knows loopback only by three names.
type passwordAuth struct {
	method string
	// initial is sent with the command AUTH.
	initial []byte
	// answers are sent in order, one for each prompt. Servers word their prompts differently, so those are not read.
	answers []string
}

func (a *passwordAuth) Start(*smtp.ServerInfo) (string, []byte, error) {
	return a.method, a.initial, nil
}

func (a *passwordAuth) Next(_ []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	if len(a.answers) == 0 {
		return nil, errors.New("the mail server asked for more than a name and a password")
	}
	answer := a.answers[0]
	a.answers = a.answers[1:]
	return []byte(answer), nil
}
