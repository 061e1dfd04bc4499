//go:build unix

package actions

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/mail"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/dispatcher"
)

func TestAWebhookIsASignedCloudEvent(t *testing.T) {
	f := setUp(t)
	r := f.receiver()
	secret := f.write("secret", "whsec_"+base64.StdEncoding.EncodeToString([]byte("key"))+"\n")
	f.use(map[string]string{"hook": fmt.Sprintf("{type: webhook, url_file: %s, secret_file: %s}", f.write("url", r.url), secret)})
	for _, typ := range []events.Type{events.TypeAlertRaised, events.TypeReportStored} {
		sent, p := f.alert("hook", typ), r.answer(204)
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprintf(mac, "%s.%s.%s", sent.ID, p.header.Get("Webhook-Timestamp"), p.body)
		if p.header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || p.header.Get("Webhook-Id") != sent.ID {
			t.Errorf("the headers are %v", p.header)
		}
		e, err := events.Decode([]byte(p.body))
		if err != nil || e.ID != sent.ID || e.Type != typ || !strings.Contains(string(e.Data), "touch pwned") || p.header.Get("Content-Type") != events.ContentType {
			t.Errorf("got %s, %v", p.body, err)
		}
	}
}

func TestANodesTextIsNoMarkupInSlack(t *testing.T) {
	f := setUp(t)
	r := f.receiver()
	f.use(map[string]string{"chat": "{type: slack, url: '" + r.url + "'}"})
	f.alert("chat", events.TypeAlertRaised)
	var message struct{ Text string }
	bustest.Check(t, json.Unmarshal([]byte(r.answer(200).body), &message))
	if !strings.HasPrefix(message.Text, "Alert: nginx on web\n```\nFile[$(touch pwned)'&lt;!channel&gt;'") || strings.Count(message.Text, "`") != 6 {
		t.Errorf("got %q", message.Text)
	}
}

// mailbox takes mail only from a client that has logged in.
type mailbox struct {
	user     string
	to       []string
	received chan<- string
}

func (m *mailbox) AuthMechanisms() []string { return []string{sasl.Plain} }
func (m *mailbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error { m.user = user + ":" + password; return nil }), nil
}
func (m *mailbox) Mail(string, *smtp.MailOptions) error { return nil }
func (m *mailbox) Reset()                               {}
func (m *mailbox) Logout() error                        { return nil }
func (m *mailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if m.user != "bot:pw" || to == "gone@example.com" {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	m.to = append(m.to, to)
	return nil
}

func (m *mailbox) Data(r io.Reader) error {
	message, err := io.ReadAll(r)
	m.received <- fmt.Sprintf("Envelope: %s\r\n%s", m.to, message)
	return err
}

func TestMailGoesOverTLSAndKeepsItsHeaders(t *testing.T) {
	f := setUp(t)
	received := make(chan string, 1)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailbox{received: received}, nil }))
	certified := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	certified.Close()
	server.TLSConfig = &tls.Config{Certificates: certified.TLS.Certificates}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Check(t, err)
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()
	common := fmt.Sprintf("{type: mail, server: '%s', from: bunraku@example.com, username: bot, password_file: %s, ", listener.Addr(), f.write("password", "pw\n"))
	trusted := "ca_file: " + f.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})))
	f.use(map[string]string{
		"ops":       common + trusted + ", to: [a@example.com, 'On Call <b@example.com>']}",
		"gone":      common + trusted + ", to: gone@example.com}",
		"partly":    common + trusted + ", to: [gone@example.com, a@example.com]}",
		"untrusted": common + "to: a@example.com, attempts: 1}",
	})

	f.alert("ops", events.TypeAlertRaised)
	message, err := mail.ReadMessage(strings.NewReader(await(f, received)))
	bustest.Check(t, err)
	body, _ := io.ReadAll(message.Body)
	if h := message.Header; h.Get("Envelope") != "[a@example.com b@example.com]" || h.Get("Subject") != "[Bunraku] Alert: nginx on web" || h.Get("Bcc") != "" {
		t.Errorf("the headers are %v", h)
	}
	if text := string(body); !strings.Contains(text, `\x1b[2J`) || !strings.Contains(text, "bunraku reports show") {
		t.Errorf("the body is %q", text)
	}
	for action, want := range map[string]string{"gone": "no such user", "partly": "sent to all but gone@example.com", "untrusted": "certificate"} {
		f.alert(action, events.TypeAlertRaised)
		if letter := f.deadLetter(); letter.Attempts != 1 || !strings.Contains(letter.Error, want) {
			t.Errorf("%s: got %+v", action, letter)
		}
	}
	if len(received) != 1 || !strings.HasPrefix(<-received, "Envelope: [a@example.com]") {
		t.Error("one wrong address kept the mail from the other")
	}
}

func TestAProgramGetsTheReportAsData(t *testing.T) {
	f := setUp(t)
	program := f.write("notify", "#!/bin/sh\ncat >\"$1/report\"\nprintf '%s|%s|%s|%s' \"$#\" \"$BUNRAKU_EVENT\" \"$BUNRAKU_NODE\" \"$BUNRAKU_MESSAGE\" >\"$1/said\"\necho out of paper\nexit 3\n")
	f.use(map[string]string{"print": fmt.Sprintf("{type: exec, command: [/bin/sh, %s, %s], attempts: 2, backoff: 1ms}", program, f.dir)})
	sent := f.alert("print", events.TypeAlertRaised)
	if letter := f.deadLetter(); letter.Attempts != 2 || !strings.HasSuffix(letter.Error, "status 3: out of paper") {
		t.Errorf("got %+v", letter)
	}
	var report events.Report
	input, err := os.ReadFile(f.dir + "/report")
	bustest.Check(t, errors.Join(err, json.Unmarshal(input, &report)))
	said, _ := os.ReadFile(f.dir + "/said")
	if report.RunID != sent.RunID || report.Resources[0].Title != hostile || string(said) != "1|alert.raised|web|"+strings.NewReplacer("\r", `\r`, "\n", `\n`, "\x1b", `\x1b`, "\x00", `\x00`).Replace(hostile) {
		t.Errorf("it was given %s and %q", input, said)
	}
}

func TestASilentProgramFailsWithItsStatusAlone(t *testing.T) {
	f := setUp(t)
	f.use(map[string]string{"quiet": "{type: exec, command: [/bin/sh, -c, 'exit 3'], attempts: 1}"})
	f.alert("quiet", events.TypeAlertRaised)
	if letter := f.deadLetter(); letter.Error != "/bin/sh ended with status 3" {
		t.Errorf("got %q", letter.Error)
	}
}

func TestPuppetsFormatIsPosted(t *testing.T) {
	f := setUp(t)
	r := f.receiver()
	f.use(map[string]string{"foreman": "{type: puppet_http, url: '" + strings.Replace(r.url, "//", "//user:pw@", 1) + "'}"})
	sent, p := f.alert("foreman", events.TypeReportStored), r.answer(200)
	if !strings.HasPrefix(p.body, "--- !ruby/object:Puppet::Transaction::Report\n") || !strings.Contains(p.body, sent.RunID) ||
		p.header.Get("Content-Type") != "application/x-yaml" || p.header.Get("Authorization") != "Basic dXNlcjpwdw==" {
		t.Errorf("got %v\n%s", p.header, p.body)
	}
}

func TestAModulesProcessorGetsPuppetsOwnReport(t *testing.T) {
	if _, err := exec.LookPath("puppet"); err != nil {
		t.Skip("report processors need Puppet's Ruby library")
	}
	f := setUp(t)
	f.write("m/lib/puppet/reports/tell.rb", `
Puppet::Reports.register_report(:tell) do
  def process
    event = resource_statuses['File[/a]'].events.first
    Puppet.notice('no error')
    Puppet.err([host, status, environment, metrics['resources']['failed'], event.desired_value, logs.map(&:level).inspect, File.basename(Puppet[:confdir])].join(' '))
  end
end`)
	f.use(map[string]string{"tell": fmt.Sprintf("{type: ruby, processor: tell, module: %s/m, confdir: %[1]s/conf, attempts: 1, timeout: 100s}", f.dir)})
	f.alert("tell", events.TypeReportStored)
	if letter := f.deadLetter(); letter.Error != "web failed production 1 0644 [:err, :notice] conf" {
		t.Errorf("got %q", letter.Error)
	}
}

func TestAnAlertRequestsARunOrPausesTheFleet(t *testing.T) {
	f := setUp(t)
	d, err := dispatcher.Start(f.Ctx, dispatcher.Config{Conn: f.Connect("dispatcher"), Log: f.Log})
	bustest.Check(t, err)
	defer d.Stop()
	f.use(map[string]string{"again": "{type: run, tags: nginx}", "stop": "type: pause", "nobody": "{type: run, nodes: 'db*'}"})
	f.alert("stop", events.TypeAlertRaised)
	f.Until(f.sub, events.TypeFleetPaused)
	f.alert("again", events.TypeAlertCleared)
	f.alert("again", events.TypeAlertRaised)
	var job events.JobAccepted
	seen := f.Until(f.sub, events.TypeJobAccepted)
	bustest.Check(t, seen[len(seen)-1].DataAs(&job))
	if job.RequestedBy != "rules" || fmt.Sprint(job.Nodes) != "[web]" {
		t.Errorf("got %+v", job)
	}
	next := func(ctx context.Context) api.NextRunReply {
		reply, err := api.NextRun.Call(ctx, f.Node("web"), api.NextRunRequest{})
		bustest.Check(t, err)
		return reply
	}
	if reply := next(f.Ctx); reply.Pending != nil || !strings.HasPrefix(reply.Paused, "Alert: nginx on web") {
		t.Errorf("while paused: %+v", reply)
	}
	_, err = api.ResumeFleet.Call(f.Ctx, rpc.OperatorCaller(f.Connect("ops"), "ops"), rpc.Empty{})
	bustest.Check(t, err)
	reply := next(f.Ctx)
	for reply.Pending == nil { // the job is announced just before it opens
		reply = next(f.Ctx)
	}
	if reply.Paused != "" || fmt.Sprint(reply.Pending.Tags) != "[nginx]" {
		t.Errorf("once resumed: %+v", reply)
	}
	f.alert("nobody", events.TypeAlertRaised)
	if letter := f.deadLetter(); !strings.HasSuffix(letter.Error, "no known node fits the target") {
		t.Errorf("got %+v", letter)
	}
}
