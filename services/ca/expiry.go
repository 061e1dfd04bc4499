package ca

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	maintenanceInterval   = 10 * time.Minute
	expiryWarningInterval = 24 * time.Hour
)

// runMaintenance warns daily of certificates that will soon expire. Every ten minutes it copies to the store the records that only the
// folder has, such as credentials that were made offline.
func (s *Service) runMaintenance(ctx context.Context) {
	var warned time.Time
	for {
		if time.Since(warned) >= expiryWarningInterval {
			s.warnOfExpiry()
			warned = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(maintenanceInterval):
		}
		err := s.registry.readFolder(pki.KindCredentials)
		if err == nil {
			err = s.registry.restore(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn().Err(err).Msg("could not compare the ca's folder with its store")
		}
	}
}

// warnOfExpiry logs each certificate that will soon expire. The more that depends on a certificate, the earlier its warning comes.
func (s *Service) warnOfExpiry() {
	warn := func(c *x509.Certificate, notice time.Duration, message string) {
		if left := time.Until(c.NotAfter); left > 0 && left < notice {
			s.cfg.Log.Warn().Str("name", c.Subject.CommonName).Str("expires", c.NotAfter.Format(time.DateOnly)).Msg(message)
		}
	}
	for _, authority := range append(s.authority.NodeCAs(), s.authority.BusCA()) {
		warn(authority, pki.Year, "an authority will expire, and with it every certificate that it signed")
	}
	if state, err := s.conn.TLSConnectionState(); err == nil {
		warn(state.PeerCertificates[0], 3*pki.Notice, "the bus's certificates will expire; `bunraku ca bus-files` makes new ones")
	}
	for _, h := range s.registry.all() {
		switch c := s.current(h); {
		case c == nil:
		case h.Kind == pki.KindCredentials:
			warn(c, pki.Notice, "credentials will expire; `bunraku ca credentials` makes new ones")
		default:
			warn(c, min(pki.Notice, s.cfg.NodeLifetime/4), "a node has not renewed its certificate")
		}
	}
}
