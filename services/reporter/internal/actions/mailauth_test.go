//go:build unix

package actions

import (
	"crypto/hmac"
	"crypto/md5"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// choosyMailbox is a mailbox that offers only some login methods.
type choosyMailbox struct {
	*mailbox
	methods []string
}

func (m choosyMailbox) AuthMechanisms() []string { return m.methods }

func (m choosyMailbox) Auth(method string) (sasl.Server, error) {
	const challenge = "<1@example.com>"
	switch {
	case !slices.Contains(m.methods, method):
		return nil, smtp.ErrAuthUnknownMechanism
	case method == "LOGIN":
		return &dialogue{box: m.mailbox, prompts: []string{"User Name", "Password"}, want: []string{"bot", "pw"}}, nil
	case method == "CRAM-MD5":
		mac := hmac.New(md5.New, []byte("pw"))
		mac.Write([]byte(challenge))
		return &dialogue{box: m.mailbox, prompts: []string{challenge}, want: []string{fmt.Sprintf("bot %x", mac.Sum(nil))}}, nil
	}
	return m.mailbox.Auth(method)
}

// dialogue is the server's side of a login method that sends prompts and expects fixed answers.
type dialogue struct {
	box                *mailbox
	prompts, want, got []string
}

func (d *dialogue) Next(response []byte) (prompt []byte, done bool, err error) {
	if response != nil {
		d.got = append(d.got, string(response))
	}
	if len(d.got) < len(d.prompts) {
		return []byte(d.prompts[len(d.got)]), false, nil
	}
	if !slices.Equal(d.got, d.want) {
		return nil, true, smtp.ErrAuthFailed
	}
	d.box.user = "bot:pw"
	return nil, true, nil
}

func TestMailLogsInByAMethodThatTheServerOffers(t *testing.T) {
	f := setUp(t)
	received := make(chan string, 1)
	password := f.write("password", "pw\n")
	offering := func(methods ...string) string {
		server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
			return choosyMailbox{mailbox: &mailbox{received: received}, methods: methods}, nil
		}))
		server.AllowInsecureAuth = true
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		bustest.Check(t, err)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		return fmt.Sprintf("{type: mail, server: '%s', tls: none, from: a@example.com, to: b@example.com, username: bot, password_file: %s}", listener.Addr(), password)
	}
	f.use(map[string]string{
		"plain": offering("GSSAPI", "PLAIN"),
		"login": offering("XOAUTH2", "LOGIN"),
		"cram":  offering("CRAM-MD5"),
		"other": offering("GSSAPI", "NTLM"),
		"none":  offering(),
	})
	for _, action := range []string{"plain", "login", "cram"} {
		f.alert(action, events.TypeAlertRaised)
		if message := await(f, received); !strings.Contains(message, "Alert: nginx on web") {
			t.Errorf("%s: got %s", action, message)
		}
	}
	for action, want := range map[string]string{"other": "it offers GSSAPI, NTLM, and", "none": "it offers no login method"} {
		f.alert(action, events.TypeAlertRaised)
		if letter := f.deadLetter(); letter.Attempts != 1 || !strings.Contains(letter.Error, want) {
			t.Errorf("%s: got %+v", action, letter)
		}
	}
}

func TestAPasswordIsNotSentInTheClear(t *testing.T) {
	if isLoopback(&net.TCPAddr{IP: net.ParseIP("192.0.2.1")}) {
		t.Error("another host counts as loopback")
	}
	const private = false
	if _, err := chooseAuth("PLAIN LOGIN", private, "bot", "pw"); err == nil || !strings.Contains(err.Error(), "PLAIN, LOGIN, and a password is not sent in the clear") {
		t.Errorf("got %v", err)
	}
	auth, err := chooseAuth("plain login cram-md5", private, "bot", "pw")
	bustest.Check(t, err)
	if method, _, _ := auth.Start(nil); method != "CRAM-MD5" {
		t.Errorf("it chose %s", method)
	}
}
