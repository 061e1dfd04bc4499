package nodeidentity

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	// pendingKeyFile has the key of a request. It is written before the request is sent, so that the node can ask
	// again with the same key if the reply is lost.
	pendingKeyFile = "request.key"
	// spentTokenFile has the digest of the token that the node enrolled with.
	spentTokenFile = "token.sha256"

	// replyTimeout is how long the ca has to answer one request.
	replyTimeout = 45 * time.Second
	// maxBusyTries is how many times a node that is not set to wait repeats its request while the ca answers "later".
	maxBusyTries = 12
)

// ErrWaiting means that the node's request is with the ca, and an admin has yet to sign it.
var ErrWaiting = errors.New("the request is waiting to be signed")

var errLater = errors.New("the ca asks to try later")

// enrolment is a node's attempts to get a certificate.
type enrolment struct {
	Config
	pin   string
	busCA atomic.Pointer[x509.Certificate]
}

func enrol(ctx context.Context, cfg Config) (*credentials.Credentials, error) {
	if err := events.CheckNode(cfg.Certname); err != nil {
		return nil, err
	}
	if len(cfg.Servers) == 0 {
		return nil, errors.New("the node has not enrolled: give --server and --token, as `bunraku ca token create` prints them")
	}
	pin, err := pinnedFingerprint(cfg)
	if err != nil {
		return nil, err
	}
	e := &enrolment{Config: cfg, pin: pin}
	key, request, err := e.prepare()
	if err != nil {
		return nil, err
	}
	identity, err := e.keepTrying(ctx, key, request)
	if err != nil {
		return nil, fmt.Errorf("enrolling %s: %w", cfg.Certname, err)
	}
	return identity, e.save(identity)
}

// keepTrying repeats the request until it is signed or refused, or the node is not to wait any longer.
func (e *enrolment) keepTrying(ctx context.Context, key crypto.Signer, request []byte) (identity *credentials.Credentials, err error) {
	delays := &enrolmentBackoff{waitForCert: e.WaitForCert}
	var lastWarning string
	warnIfNew := func(err error, _ time.Duration) {
		if err.Error() != lastWarning {
			lastWarning = err.Error()
			e.Log.Warn().Msg(lastWarning)
		}
	}
	tryOnce := func() (err error) {
		identity, err = e.attempt(ctx, key, request)
		if rpc.IsRefusal(err) {
			return backoff.Permanent(err)
		}
		delays.isBusy = errors.Is(err, errLater)
		return err
	}
	err = retry.Do(ctx, delays, tryOnce, backoff.WithNotify(warnIfNew))
	if err != nil && !rpc.IsRefusal(err) && ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return identity, err
}

// enrolmentBackoff is the [backoff.BackOff] between attempts to enrol.
type enrolmentBackoff struct {
	waitForCert time.Duration
	failures    int
	// isBusy says that the last attempt ended in errLater.
	isBusy bool
}

func (b *enrolmentBackoff) Reset() { b.failures = 0 }

func (b *enrolmentBackoff) NextBackOff() time.Duration {
	b.failures++
	if b.isBusy && (b.waitForCert > 0 || b.failures < maxBusyTries) {
		return retry.Delay(b.failures)
	}
	if b.waitForCert <= 0 {
		return backoff.Stop
	}
	// An admin may take days to sign, so the wait keeps growing past the usual longest delay.
	extra := time.Duration(b.failures) * time.Second / 4
	return min(b.waitForCert, retry.Delay(b.failures)+extra)
}

// pinnedFingerprint returns the fingerprint that the bus's authority must have, from the configuration or the token.
func pinnedFingerprint(cfg Config) (pin string, err error) {
	if cfg.CAFingerprint != "" {
		if pin, err = pki.ParseFingerprint(cfg.CAFingerprint); err != nil || cfg.Token == "" {
			return pin, err
		}
	}
	if cfg.Token == "" {
		return "", errors.New("the node cannot tell its bus from an impostor: " +
			"give --token, or the --ca-fingerprint that `bunraku ca fingerprint` prints on the server")
	}
	carried, err := pki.TokenPin(cfg.Token)
	if err == nil && pin != "" && pin != carried {
		err = errors.New("the token is from another authority than --ca-fingerprint names")
	}
	return carried, err
}

// prepare returns the key of an earlier attempt, or else a new one, with a request for it.
func (e *enrolment) prepare() (key crypto.Signer, request []byte, err error) {
	attributes, err := readAttributes(e.CSRAttributes)
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(e.SSLDir, pendingKeyFile)
	err = pki.Locked(e.SSLDir, func() (err error) {
		if key, err = pki.ReadPEM(path, credentials.ParseKey); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if key, err = credentials.NewKey(); err != nil {
			return err
		}
		text, err := credentials.EncodeKey(key)
		if err != nil {
			return err
		}
		return atomicfile.Write(path, text, 0o600)
	})
	if err != nil {
		return nil, nil, err
	}
	if request, err = pki.NewRequest(e.Certname, key, attributes); err == nil {
		_, err = pki.ParseRequest(request)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", e.CSRAttributes, err)
	}
	return key, request, nil
}

// save stores a new identity, notes that the token is spent, and removes the files that served only to enrol.
func (e *enrolment) save(identity *credentials.Credentials) error {
	if err := identity.Save(filepath.Join(e.SSLDir, identityFile)); err != nil {
		return err
	}
	e.Log.Info().Str("certname", identity.Name()).Msg("joined the fleet")
	if e.Token != "" {
		digest := []byte(pki.TokenDigest(e.Token))
		if err := atomicfile.Write(filepath.Join(e.SSLDir, spentTokenFile), digest, 0o600); err != nil {
			return err
		}
	}
	keyErr := removeFile(filepath.Join(e.SSLDir, pendingKeyFile))
	tokenErr := removeFile(filepath.Join(e.SSLDir, savedTokenFile))
	return errors.Join(keyErr, tokenErr)
}

// tokenSpent reports whether the node has already enrolled with the configured token.
func tokenSpent(cfg Config) bool {
	digest, err := os.ReadFile(filepath.Join(cfg.SSLDir, spentTokenFile))
	return err == nil && string(digest) == pki.TokenDigest(cfg.Token)
}

// pinnedTLSConfig accepts only a server that presents the authority with the pinned fingerprint, and a certificate
// signed by it.
func (e *enrolment) pinnedTLSConfig() *tls.Config {
	return credentials.TrustingFound(func(presented []*x509.Certificate) (*x509.Certificate, error) {
		for _, c := range presented {
			if pki.Fingerprint(c.Raw) == e.pin {
				e.busCA.Store(c)
				return c, nil
			}
		}
		return nil, rpc.Refuse("the server does not have the authority with the fingerprint %s", e.pin)
	})
}

func (e *enrolment) connect(name string, options ...nats.Option) (*nats.Conn, error) {
	return bus.Connect(strings.Join(e.Servers, ","), name, zerolog.Nop(), append(options, nats.NoReconnect())...)
}

// attempt connects with no certificate, under a random name, and asks the ca once. If the bus accepts the certificate
// of a Puppet agent on this node, it returns that one instead.
func (e *enrolment) attempt(ctx context.Context, key crypto.Signer, request []byte) (*credentials.Credentials, error) {
	name := rand.Text()
	options := append(credentials.Secure(e.pinnedTLSConfig()), nats.Token(name))
	conn, err := e.connect(name, options...)
	if errors.Is(err, nats.ErrMaxAccountConnectionsExceeded) || errors.Is(err, nats.ErrAuthorization) || errors.Is(err, bus.ErrUndecided) {
		return nil, fmt.Errorf("%w: it is starting, or too many nodes are enrolling: %w", errLater, err)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if identity := e.puppetIdentity(); identity != nil {
		return identity, nil
	}
	reply, err := askCA(ctx, conn, name, api.EnrolRequest{Request: request, Token: e.Token})
	switch {
	case err != nil:
		return nil, err
	case reply.Refused != "":
		return nil, rpc.Refuse("%s", reply.Refused)
	case reply.Later != "":
		return nil, fmt.Errorf("%w: %s", errLater, reply.Later)
	case reply.Certificate == nil:
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w; on the server, run: bunraku ca sign %s --fingerprint %s", ErrWaiting, e.Certname, pki.Fingerprint(public))
	}
	certificate, err := x509.ParseCertificate(reply.Certificate)
	if err != nil {
		return nil, err
	}
	if certificate.Subject.CommonName != e.Certname {
		return nil, fmt.Errorf("the ca sent a certificate for %q", certificate.Subject.CommonName)
	}
	return credentials.New(certificate, key, e.busCA.Load(), e.Servers)
}

// askCA sends one request to the ca, on a connection that has no certificate and goes by a random name.
func askCA(ctx context.Context, conn *nats.Conn, name string, request api.EnrolRequest) (reply api.EnrolReply, err error) {
	e, err := events.New(api.TypeEnrolRequest, "/bunraku/enrol", request)
	if err != nil {
		return reply, err
	}
	msg, err := e.Message(api.EnrolPrefix + rpc.Token(name))
	if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if msg, err = conn.RequestMsgWithContext(ctx, msg); err != nil {
		return reply, fmt.Errorf("the ca did not answer: %w", err)
	}
	if e, err = events.Decode(msg.Data); err != nil {
		return reply, err
	}
	if e.Type != api.TypeEnrolReply {
		return reply, fmt.Errorf("%w: it answered %s", errLater, e.Data)
	}
	return reply, e.DataAs(&reply)
}
