package actions

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"os"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

type mailer struct {
	server, host, security         string
	username, passwordFile, caFile string
	from                           *mail.Address
	to                             []*mail.Address
}

func parseMail(s *settings) deliverer {
	m := mailer{
		server:       s.required("server"),
		security:     s.choice("tls", "starttls", "implicit", "none"),
		username:     s.text("username"),
		passwordFile: s.path("password_file", s.text("password_file")),
		caFile:       s.path("ca_file", s.text("ca_file")),
	}
	var err error
	if m.host, _, err = net.SplitHostPort(m.server); err != nil {
		s.fail("server", "is a host and a port, such as mail.example.com:587")
	}
	if m.from, err = mail.ParseAddress(s.required("from")); err != nil {
		s.fail("from", "is not a mail address")
	}
	if m.to, err = mail.ParseAddressList(strings.Join(s.texts("to"), ", ")); err != nil {
		s.fail("to", "needs one or more mail addresses")
	}
	if (m.username == "") != (m.passwordFile == "") {
		s.fail("username", "and 'password_file' go together")
	}
	return func(ctx context.Context, d *delivery) error {
		err := m.send(ctx, m.compose(d))
		if isPermanentRefusal(err) {
			return markPermanent(err)
		}
		return err
	}
}

// isPermanentRefusal reports whether an error is an SMTP reply of the class 5xx, which no retry can change.
func isPermanentRefusal(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code/100 == 5
}

func (m mailer) compose(d *delivery) []byte {
	headline, detail := d.summary()
	var recipients []string
	for _, address := range m.to {
		recipients = append(recipients, address.String())
	}
	const maxHeadline = 200
	subject := "[Bunraku] " + bus.ClipTo(terminal.Escape(headline), maxHeadline)
	// The ID is the same for each attempt, so that a mailbox can drop a second copy.
	id := rpc.Token(d.ID + strings.Join(recipients, ""))
	atDomain := m.from.Address[strings.LastIndexByte(m.from.Address, '@'):]
	var message bytes.Buffer
	for _, header := range []struct{ name, value string }{
		{"From", m.from.String()},
		{"To", strings.Join(recipients, ",\r\n ")},
		{"Subject", mime.QEncoding.Encode("utf-8", subject)},
		{"Date", d.Time.Format(time.RFC1123Z)},
		{"Message-ID", "<" + id + atDomain + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&message, "%s: %s\r\n", header.name, header.value)
	}
	message.WriteString("\r\n")
	body := quotedprintable.NewWriter(&message)
	lines := terminal.EscapeLines(headline + "\n\n" + detail)
	fmt.Fprintln(body, strings.Join(lines, "\n"))
	if d.RunID != "" {
		fmt.Fprintf(body, "\nbunraku reports show %s\n", terminal.Escape(d.RunID))
	}
	// This cannot fail, since it writes to memory.
	_ = body.Close()
	return message.Bytes()
}

func (m mailer) send(ctx context.Context, message []byte) error {
	secure, err := tlsConfigFor(m.caFile)
	if err != nil {
		return err
	}
	secure.ServerName = m.host
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", m.server)
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	// Package smtp takes no context, so closing the connection is what interrupts it.
	stopWatching := context.AfterFunc(ctx, func() { _ = plain.Close() })
	defer stopWatching()
	conn := plain
	if m.security == "implicit" {
		conn = tls.Client(plain, secure)
	}
	client, err := smtp.NewClient(conn, m.host)
	// The library would say "localhost", which some relays refuse.
	if name, _ := os.Hostname(); err == nil && name != "" {
		err = client.Hello(name)
	}
	if err == nil && m.security == "starttls" {
		err = client.StartTLS(secure)
	}
	if err == nil && m.username != "" {
		err = m.logIn(client, plain.RemoteAddr())
	}
	if err != nil {
		return err
	}
	return m.submit(client, message)
}

func (m mailer) submit(client *smtp.Client, message []byte) error {
	if err := client.Mail(m.from.Address); err != nil {
		return err
	}
	// An address that has gone must not keep the alert from the others.
	var refused []error
	for _, address := range m.to {
		if err := client.Rcpt(address.Address); isPermanentRefusal(err) {
			refused = append(refused, fmt.Errorf("%s: %w", address.Address, err))
		} else if err != nil {
			return fmt.Errorf("%s: %w", address.Address, err)
		}
	}
	if len(refused) == len(m.to) {
		return errors.Join(refused...)
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := data.Write(message); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	// An error is ignored, since the server has taken the mail.
	_ = client.Quit()
	if len(refused) > 0 {
		return fmt.Errorf("sent to all but %w", errors.Join(refused...))
	}
	return nil
}
