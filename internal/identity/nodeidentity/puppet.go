package nodeidentity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// puppetIdentity returns the Puppet agent's certificate and key, if there are any and the bus admits them.
func (e *enrolment) puppetIdentity() *credentials.Credentials {
	if e.PuppetSSLDir == "" {
		return nil
	}
	identity, err := e.tryPuppetIdentity()
	if err == nil {
		return identity
	}
	if !errors.Is(err, fs.ErrNotExist) {
		e.Log.Warn().Err(err).Msg("Puppet's certificate is of no use here (is it revoked, or its CA not adopted?), so the node enrols")
	}
	return nil
}

func (e *enrolment) tryPuppetIdentity() (*credentials.Credentials, error) {
	certificates, err := pki.ReadPEM(filepath.Join(e.PuppetSSLDir, "certs", e.Certname+".pem"), credentials.ParseCertificates)
	if err != nil {
		return nil, err
	}
	if name := certificates[0].Subject.CommonName; name != e.Certname {
		return nil, fmt.Errorf("it is for %q", name)
	}
	key, err := pki.ReadPEM(filepath.Join(e.PuppetSSLDir, "private_keys", e.Certname+".pem"), credentials.ParseKey)
	if err != nil {
		return nil, err
	}
	identity, err := credentials.New(certificates[0], key, e.busCA.Load(), e.Servers)
	if err != nil {
		return nil, err
	}
	conn, err := e.connect(e.Certname, identity.Options()...)
	if err != nil {
		return nil, err
	}
	conn.Close()
	return identity, nil
}

// readAttributes reads csr_attributes.yaml, if there is one.
func readAttributes(path string) (attributes pki.Attributes, err error) {
	text, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return attributes, nil
	}
	if err != nil {
		return attributes, err
	}
	document, err := rubyyaml.Load(&diag.Source{Name: path, Text: string(text)}, rubyyaml.Options{Lenient: true})
	if err != nil {
		return attributes, err
	}
	err = eachEntry(document, func(section string, entries value.Value) error {
		list := &attributes.Custom
		if section == "extension_requests" {
			list = &attributes.Extensions
		} else if section != "custom_attributes" {
			return errors.New("only custom_attributes and extension_requests belong here")
		}
		return eachEntry(entries, func(name string, v value.Value) error {
			switch v.(type) {
			case *value.Hash, value.Array:
				return errors.New("the value must be a string, a number or a boolean")
			}
			*list = append(*list, api.Extension{Name: name, Value: v.String()})
			return nil
		})
	})
	if err != nil {
		return attributes, fmt.Errorf("%s: %w", path, err)
	}
	return attributes, nil
}

// eachEntry visits a mapping, or nothing for undef.
func eachEntry(mapping value.Value, visit func(key string, v value.Value) error) error {
	if value.IsUndef(mapping) {
		return nil
	}
	hash, ok := mapping.(*value.Hash)
	if !ok {
		return errors.New("this must be a mapping of names to values")
	}
	for key, v := range hash.All() {
		if err := visit(key.String(), v); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
