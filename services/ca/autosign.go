package ca

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

func checkAutosign(setting string) error {
	if setting == "" || setting == "true" || setting == "false" {
		return nil
	}
	if _, err := os.Stat(setting); err != nil {
		return fmt.Errorf("autosign must be true, false or a file: %w", err)
	}
	return nil
}

// autosigns reports whether a request may be signed without an admin. If the policy fails, it may not.
func (s *Service) autosigns(ctx context.Context, request *x509.CertificateRequest) bool {
	switch s.cfg.Autosign {
	case "", "false":
		return false
	case "true":
		return true
	}
	approved, err := s.askPolicy(ctx, request)
	if err != nil {
		s.cfg.Log.Error().Err(err).Str("node", request.Subject.CommonName).Msg("autosign failed, so the request waits")
	}
	return approved
}

// askPolicy checks a request against the list of names, or runs the policy executable. It reads the file each time, so
// that a change needs no restart.
func (s *Service) askPolicy(ctx context.Context, request *x509.CertificateRequest) (bool, error) {
	name := request.Subject.CommonName
	path, err := filepath.Abs(s.cfg.Autosign)
	if err != nil {
		return false, err
	}
	if _, notExecutable := exec.LookPath(path); notExecutable != nil {
		list, err := os.ReadFile(path)
		return isListed(string(list), name), err
	}
	if strings.HasPrefix(name, "-") {
		return false, errors.New("the policy could take the name for an option")
	}
	requestPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request.Raw})
	result, err := command.Command{
		Args:    []string{path, name},
		Env:     os.Environ(),
		Timeout: s.cfg.AutosignTimeout,
		Stdin:   bytes.NewReader(requestPEM),
	}.Run(ctx)
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	s.cfg.Log.Debug().Str("node", name).Int("status", result.Status).Str("output", result.Output).Msg("ran the autosign policy")
	return result.Status == 0, nil
}

// isListed reports whether an autosign.conf allows a name. Each line has a name, "*", or "*." before a domain.
func isListed(list, name string) bool {
	for line := range strings.Lines(list) {
		entry := strings.ToLower(strings.TrimSpace(line))
		matchesDomain := strings.HasPrefix(entry, "*.") && strings.HasSuffix(name, entry[1:])
		if entry == name || entry == "*" || matchesDomain {
			return true
		}
	}
	return false
}
