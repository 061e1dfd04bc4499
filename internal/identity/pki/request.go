package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

const (
	// MaxRequest is the size of the largest certificate request, in DER.
	MaxRequest = 8 << 10
	minRSABits = 2048
	maxRSABits = 8192
)

// Attributes are the attributes and extensions that csr_attributes.yaml adds to a request.
type Attributes struct {
	// Custom are for an autosign policy to read, and stay out of the certificate.
	Custom     []api.Extension
	Extensions []api.Extension
}

// NewRequest returns a certificate request in DER. The key is one from [credentials.NewKey].
func NewRequest(name string, key crypto.Signer, attributes Attributes) ([]byte, error) {
	extensions, err := SetExtensions(nil, attributes.Extensions)
	if err != nil {
		return nil, err
	}
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: name}, ExtraExtensions: extensions}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	if err != nil || len(attributes.Custom) == 0 {
		return der, err
	}
	return addAttributes(der, key, attributes.Custom)
}

type attribute struct {
	Type   asn1.ObjectIdentifier
	Values []asn1.RawValue `asn1:"set"`
}

// signedRequest is a certificate request with all of its attributes.
type signedRequest struct {
	Info struct {
		Version      int
		Subject, Key asn1.RawValue
		Attributes   []attribute `asn1:"tag:0,set"`
	}
	Algorithm asn1.RawValue
	Signature asn1.BitString
}

// addAttributes signs a request anew, since crypto/x509 cannot write attributes that are plain strings.
func addAttributes(der []byte, key crypto.Signer, custom []api.Extension) ([]byte, error) {
	var request signedRequest
	if _, err := asn1.Unmarshal(der, &request); err != nil {
		return nil, err
	}
	for _, a := range custom {
		oid, err := parseOID(a.Name)
		if err != nil {
			return nil, err
		}
		if oid.String() == oidExtensionRequest {
			return nil, fmt.Errorf("the attribute %s holds the extensions: use extension_requests", oid)
		}
		// Policies expect the type that Puppet writes, whatever the characters.
		value := asn1.RawValue{Tag: asn1.TagPrintableString, Bytes: []byte(a.Value)}
		request.Info.Attributes = append(request.Info.Attributes, attribute{Type: oid, Values: []asn1.RawValue{value}})
	}
	info, err := asn1.Marshal(request.Info)
	if err != nil {
		return nil, err
	}
	signature, err := crypto.SignMessage(key, rand.Reader, info, crypto.SHA256)
	if err != nil {
		return nil, err
	}
	request.Signature = asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}
	return asn1.Marshal(request)
}

// ParseRequest reads a request, and fails unless a node's certificate could be made of it.
func ParseRequest(der []byte) (*x509.CertificateRequest, error) {
	if len(der) > MaxRequest {
		return nil, fmt.Errorf("the certificate request is over the limit of %d KiB", MaxRequest>>10)
	}
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, fmt.Errorf("the certificate request is malformed: %w", err)
	}
	if err := events.CheckNode(request.Subject.CommonName); err != nil {
		return nil, err
	}
	if !isAcceptableKey(request.PublicKey) {
		return nil, errors.New("the key must be ECDSA on P-256 or a larger curve, or RSA of 2048 to 8192 bits")
	}
	if err := request.CheckSignature(); err != nil {
		return nil, fmt.Errorf("the certificate request is not signed by its own key: %w", err)
	}
	for _, e := range request.Extensions {
		if !isPuppetOID(e.Id) {
			return nil, errForeignExtension(e.Id)
		}
		if e.Critical {
			return nil, fmt.Errorf("the extension %s is marked critical, which no TLS server would accept", nameOf(e.Id))
		}
	}
	return request, nil
}

func isAcceptableKey(key crypto.PublicKey) bool {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= minRSABits && key.N.BitLen() <= maxRSABits
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= 256
	}
	return false
}
