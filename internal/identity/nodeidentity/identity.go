// Package nodeidentity gets a node its certificate, keeps it on disk, and renews it. A node's certificate and key are
// its "identity". To "enrol" is to get the first certificate from the ca service, with a token or by an admin's
// signature. [Ensure] is the way in.
package nodeidentity

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// identityFile has the key with its certificate, so that they change together.
const identityFile = "node.pem"

// Config says where a node keeps its identity, and how it gets one.
type Config struct {
	// SSLDir is the node's own folder, which is made if missing and closed to other users.
	SSLDir string
	// Certname may be empty if the node has an identity.
	Certname string
	// Servers are HOST:PORT. They are remembered, and used when a later configuration names no server.
	Servers []string
	// Token enrols the node, and pins the bus's authority.
	Token string
	// CAFingerprint pins the bus's authority for a node with no token.
	CAFingerprint string
	// WaitForCert is the longest pause between two attempts to enrol. With zero, a request
	// that has to wait for an admin, or a bus that is away, is an error.
	WaitForCert time.Duration
	// CSRAttributes is the path of csr_attributes.yaml, which need not exist.
	CSRAttributes string
	// PuppetSSLDir is a Puppet agent's ssldir, which need not exist, and is only read. A certificate in it is used if the bus accepts it.
	PuppetSSLDir string
	Log          zerolog.Logger
}

// Identity is a node's certificate and key. It is safe for concurrent use.
type Identity struct {
	path         string
	puppetSSLDir string
	log          zerolog.Logger
	current      atomic.Pointer[credentials.Credentials]
}

// Ensure loads the node's identity, which needs no network, or else enrols. A node that
// has an identity and is given a new token tries once to enrol afresh.
func Ensure(ctx context.Context, cfg Config) (*Identity, error) {
	if cfg.SSLDir == "" {
		return nil, errors.New("the node needs a folder for its certificate")
	}
	id := &Identity{puppetSSLDir: cfg.PuppetSSLDir, path: filepath.Join(cfg.SSLDir, identityFile), log: cfg.Log}
	cfg, err := withSavedToken(cfg)
	if err != nil {
		return nil, err
	}
	identity, err := credentials.Load(id.path)
	damaged, isDamaged := errors.AsType[*credentials.DamagedError](err)
	switch {
	case isDamaged:
		identity, err = replaceDamaged(ctx, cfg, damaged)
	case errors.Is(err, fs.ErrNotExist):
		identity, err = enrol(ctx, cfg)
	case err == nil:
		identity, err = reuse(ctx, cfg, identity)
	}
	if err != nil {
		return nil, err
	}
	if end := identity.Certificate().NotAfter; time.Now().After(end) {
		cfg.Log.Error().Msgf("the node's certificate expired on %s: run `bunraku ca clean %s` on the server, then enrol with a new token",
			end.Format(time.DateOnly), identity.Name())
	}
	id.current.Store(identity)
	return id, nil
}

// replaceDamaged enrols afresh, but only with a new token. The file stays until the enrolment has succeeded.
func replaceDamaged(ctx context.Context, cfg Config, damaged *credentials.DamagedError) (*credentials.Credentials, error) {
	if cfg.Token == "" || tokenSpent(cfg) {
		return nil, fmt.Errorf("the node's identity in %s is damaged (%w): put back a copy of the file, "+
			"or run `bunraku ca clean NODE --keep-exports` on the server and join again with the command that `bunraku ca token create` prints",
			damaged.Path, damaged.Cause)
	}
	cfg.Log.Warn().Str("file", damaged.Path).Msg("the node's identity is damaged, so it enrols afresh")
	return enrol(ctx, cfg)
}

// Enrol gets a new identity, and only then drops the identity that the node had before.
func Enrol(ctx context.Context, cfg Config) error {
	// Puppet's certificate is not used, because it would lack the extensions and environment that the token carries.
	cfg.PuppetSSLDir = ""
	_, err := enrol(ctx, cfg)
	return err
}

// HasName reports whether a folder holds an identity that gives the node's name, so that [Config.Certname] may be empty.
func HasName(sslDir string) bool {
	_, err := credentials.Load(filepath.Join(sslDir, identityFile))
	return !isMissingOrDamaged(err)
}

// Stored returns the name and the servers of the identity in a folder. They are empty if none can be read.
func Stored(sslDir string) (name string, servers []string) {
	identity, err := credentials.Load(filepath.Join(sslDir, identityFile))
	if err != nil {
		return "", nil
	}
	return identity.Name(), identity.Servers()
}

func isMissingOrDamaged(err error) bool {
	_, isDamaged := errors.AsType[*credentials.DamagedError](err)
	return isDamaged || errors.Is(err, fs.ErrNotExist)
}

// Enrolled reports whether a folder holds an identity, even a damaged one.
func Enrolled(sslDir string) bool {
	_, err := os.Stat(filepath.Join(sslDir, identityFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// CheckCertname fails, as [Ensure] would, if the folder holds the identity of a node with another name.
func CheckCertname(sslDir, certname string) error {
	path := filepath.Join(sslDir, identityFile)
	identity, err := credentials.Load(path)
	if isMissingOrDamaged(err) {
		return nil
	} else if err != nil {
		return err
	}
	return checkHolder(path, identity, certname)
}

func checkHolder(path string, identity *credentials.Credentials, certname string) error {
	if certname != "" && certname != identity.Name() {
		return fmt.Errorf("%s is the identity of %s, not %s: set certname, or remove the file to enrol afresh", path, identity.Name(), certname)
	}
	return nil
}

// Name is the node's certname.
func (id *Identity) Name() string { return id.current.Load().Name() }

// Servers are the addresses of the bus. Joined by commas, they are a URL for [bus.Connect].
func (id *Identity) Servers() []string { return id.current.Load().Servers() }

// Options has a connection present the newest certificate, each time that it connects.
func (id *Identity) Options() []nats.Option {
	config := id.current.Load().TLSConfig()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &id.current.Load().TLSConfig().Certificates[0], nil
	}
	return credentials.Secure(config)
}

// RenewIfDue gets a later certificate once half of the present one's life is over.
func (id *Identity) RenewIfDue(ctx context.Context, conn *nats.Conn) error {
	identity := id.current.Load()
	if !pki.RenewalDue(identity.Certificate()) {
		return nil
	}
	if err := id.renew(ctx, conn, identity); err != nil {
		expires := identity.Certificate().NotAfter.Format(time.DateOnly)
		return fmt.Errorf("renewing the node's certificate, which expires on %s: %w", expires, err)
	}
	return nil
}

func (id *Identity) renew(ctx context.Context, conn *nats.Conn, identity *credentials.Credentials) error {
	caller := rpc.NodeCaller(conn, identity.Name())
	reply, err := api.RenewCertificate.Call(ctx, caller, api.NodeCertificate{Certificate: identity.Certificate().Raw})
	if err != nil {
		return err
	}
	certificate, err := x509.ParseCertificate(reply.Certificate)
	if err != nil {
		return err
	}
	renewed, err := identity.With(certificate, identity.Servers())
	if err != nil {
		return err
	}
	if err := renewed.Save(id.path); err != nil {
		return err
	}
	id.current.Store(renewed)
	id.log.Info().Str("expires", certificate.NotAfter.Format(time.DateOnly)).Msg("renewed the node's certificate")
	return nil
}

// KeepRenewed calls [Identity.RenewIfDue] now and then, and returns when ctx ends.
func (id *Identity) KeepRenewed(ctx context.Context, conn *nats.Conn) {
	for {
		wait := time.Hour
		if err := id.RenewIfDue(ctx, conn); err != nil && ctx.Err() == nil {
			id.log.Warn().Err(err).Msg("will try again")
			wait = 5 * time.Minute
		}
		// The checks come closer together as the certificate nears its end.
		if left := time.Until(id.current.Load().Certificate().NotAfter); left > 0 {
			wait = min(wait, max(left/4, time.Second))
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

// sleep waits for a time, and returns false if ctx ends first.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// reuse applies the configuration to an identity that the node has.
func reuse(ctx context.Context, cfg Config, identity *credentials.Credentials) (*credentials.Credentials, error) {
	path := filepath.Join(cfg.SSLDir, identityFile)
	if err := checkHolder(path, identity, cfg.Certname); err != nil {
		return nil, err
	}
	if err := events.CheckNode(identity.Name()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(cfg.Servers) == 0 {
		cfg.Servers = identity.Servers()
	}
	if cfg.Token != "" && !tokenSpent(cfg) {
		cfg.Certname = identity.Name()
		cfg.WaitForCert = 0
		cfg.PuppetSSLDir = ""
		fresh, err := enrol(ctx, cfg)
		if err == nil {
			return fresh, nil
		}
		cfg.Log.Warn().Err(err).Msg("the node keeps the identity that it has")
	}
	if slices.Equal(cfg.Servers, identity.Servers()) {
		return identity, nil
	}
	moved, err := identity.With(identity.Certificate(), cfg.Servers)
	if err != nil {
		return nil, err
	}
	return moved, moved.Save(path)
}
