// Package certificates holds just enough of OpenSSL's certificates and RSA keys to check that a certificate was signed with a given key.
package certificates

import (
	"crypto"
	_ "crypto/md5" // Old certificates are signed over this digest.
	"crypto/rsa"
	_ "crypto/sha1" // Old certificates are signed over this digest too.
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	certificateError = "OpenSSL::X509::CertificateError"
	keyError         = "OpenSSL::PKey::RSAError"
	// largestKey, in bits, bounds the work of checking a signature.
	largestKey = 16384
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	allocate := func(class *vm.Class) vm.Value { return vm.NewObject(class, nil) }
	return []vm.Definition{
		{Name: "OpenSSL::X509", IsModule: true},
		{Name: certificateError, Superclass: "OpenSSL::OpenSSLError"},
		{Name: "OpenSSL::X509::Certificate", Allocate: allocate, Methods: vm.Methods{
			"initialize": vm.Func(0, 1, initializeCertificate),
			"verify":     vm.Method(1, 1, verify),
		}},
		{Name: "OpenSSL::PKey", IsModule: true},
		{Name: "OpenSSL::PKey::PKey"},
		{Name: "OpenSSL::PKey::PKeyError", Superclass: "OpenSSL::OpenSSLError"},
		{Name: keyError, Superclass: "OpenSSL::PKey::PKeyError"},
		{Name: "OpenSSL::PKey::RSA", Superclass: "OpenSSL::PKey::PKey", ClassMethods: vm.Methods{"new": vm.Method(0, 2, newKey)}},
	}
}

// findBlock returns the first block of PEM in the argument whose label ends as given, or nil if there is no such block that is complete.
func findBlock(c vm.Call, label string) *pem.Block {
	text, ok := c.Arg(0).(*vm.String)
	if !ok || len(c.Args) > 1 || startsWithSequence([]byte(text.Text())) {
		c.Refuse("a certificate or a key from anything but a text in PEM")
	}
	c.Spend(len(text.Text()))
	for block, rest := pem.Decode([]byte(text.Text())); block != nil; block, rest = pem.Decode(rest) {
		if !strings.HasSuffix(block.Type, label) {
			continue
		}
		if len(block.Headers) > 0 {
			c.Refuse("an encrypted key")
		}
		if startsWithSequence(block.Bytes) {
			return block
		}
	}
	return nil
}

// startsWithSequence reports whether data starts with a complete ASN.1 sequence in DER. If it does and Go cannot parse
// it, OpenSSL still might.
func startsWithSequence(data []byte) bool {
	var outer asn1.RawValue
	_, err := asn1.Unmarshal(data, &outer)
	return err == nil && outer.Class == asn1.ClassUniversal && outer.Tag == asn1.TagSequence
}

func initializeCertificate(c vm.Call) vm.Value {
	block := findBlock(c, "CERTIFICATE")
	if block == nil {
		c.Raise(certificateError, "PEM_read_bio_X509: no start line")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		c.Refuse("this certificate: %v", err)
	}
	c.Self.(*vm.Object).Native = certificate
	return nil
}

func newKey(c vm.Call, class *vm.Class) vm.Value {
	block := findBlock(c, " KEY")
	if block == nil {
		c.Raise(keyError, "Neither PUB key nor PRIV key: unsupported")
	}
	key, err := parseKey(block)
	if err != nil {
		c.Refuse("this key: %v", err)
	}
	if private, ok := key.(*rsa.PrivateKey); ok {
		key = &private.PublicKey
	}
	if _, isRSA := key.(*rsa.PublicKey); !isRSA {
		c.Raise(keyError, "incorrect pkey type")
	}
	return vm.NewObject(class, key)
}

func parseKey(block *pem.Block) (any, error) {
	if len(block.Bytes) > largestKey {
		return nil, errors.New("it is too large")
	}
	switch block.Type {
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	}
	return x509.ParsePKCS8PrivateKey(block.Bytes)
}

// verify checks the signature itself, since x509 rejects the old digests that OpenSSL accepts here.
func verify(c vm.Call, certificate *x509.Certificate) vm.Value {
	key, isKey := vm.As[*rsa.PublicKey](c.Args[0])
	hash, isKnown := map[x509.SignatureAlgorithm]crypto.Hash{
		x509.MD5WithRSA: crypto.MD5, x509.SHA1WithRSA: crypto.SHA1,
		x509.SHA256WithRSA: crypto.SHA256, x509.SHA384WithRSA: crypto.SHA384, x509.SHA512WithRSA: crypto.SHA512,
	}[certificate.SignatureAlgorithm]
	if !isKey || !isKnown || key.N.BitLen() > largestKey {
		c.Refuse("checking such a signature")
	}
	c.Spend(key.N.BitLen())
	digest := hash.New()
	digest.Write(certificate.RawTBSCertificate)
	err := rsa.VerifyPKCS1v15(key, hash, digest.Sum(nil), certificate.Signature)
	if err != nil && !errors.Is(err, rsa.ErrVerification) {
		c.Refuse("checking a signature with this key: %v", err)
	}
	return err == nil
}
