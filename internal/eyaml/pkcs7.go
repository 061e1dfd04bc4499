package eyaml

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"os"
	"slices"

	"github.com/smallstep/pkcs7"
)

// These are the paths at which hiera-eyaml looks for keys, from the current folder.
const (
	DefaultPublicKey  = "keys/public_key.pkcs7.pem"
	DefaultPrivateKey = "keys/private_key.pkcs7.pem"
)

// KeySource is a PEM file, or an environment variable that takes precedence over the file if it is set.
type KeySource struct {
	Path, Variable string
}

// read returns the PEM. option is the setting that errors name.
func (s KeySource) read(option string) ([]byte, error) {
	if key := os.Getenv(s.Variable); key != "" {
		return []byte(key), nil
	}
	key, err := os.ReadFile(s.Path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return key, nil
}

// KeyPair decrypts PKCS7 values.
type KeyPair struct {
	Certificate *x509.Certificate
	private     crypto.PrivateKey
}

// LoadKeyPair reads a certificate and its private key.
func LoadKeyPair(public, private KeySource) (KeyPair, error) {
	privatePEM, err := private.read("pkcs7_private_key")
	if err != nil {
		return KeyPair{}, err
	}
	publicPEM, err := public.read("pkcs7_public_key")
	if err != nil {
		return KeyPair{}, err
	}
	pair, err := tls.X509KeyPair(publicPEM, privatePEM)
	if err != nil {
		return KeyPair{}, fmt.Errorf("the PKCS7 keys are not a valid pair: %w", err)
	}
	return KeyPair{Certificate: pair.Leaf, private: pair.PrivateKey}, nil
}

// Decrypt returns the plain text of a PKCS7 message.
func (p KeyPair) Decrypt(der []byte) (string, error) {
	message, err := pkcs7.Parse(der)
	if err != nil {
		return "", err
	}
	plain, err := message.Decrypt(p.Certificate, p.private)
	return string(plain), err
}

// These are the structures of RFC 2315 for a message with one recipient. Package pkcs7 can write them too, but it takes its
// cipher, which is DES by default, from a global variable.
type (
	contentInfo struct {
		Type    asn1.ObjectIdentifier
		Content envelopedData `asn1:"explicit,tag:0"`
	}
	envelopedData struct {
		Version    int
		Recipients []recipientInfo `asn1:"set"`
		Content    encryptedContent
	}
	recipientInfo struct {
		Version      int
		Certificate  issuerAndSerial
		Algorithm    pkix.AlgorithmIdentifier
		EncryptedKey []byte
	}
	issuerAndSerial struct {
		Issuer asn1.RawValue
		Serial *big.Int
	}
	encryptedContent struct {
		Type      asn1.ObjectIdentifier
		Algorithm pkix.AlgorithmIdentifier
		Content   []byte `asn1:"tag:0"`
	}
)

const aes256KeySize = 32

// encryptPKCS7 encrypts with a new AES-256 key in CBC mode, and encrypts that key with the certificate's public key.
func encryptPKCS7(public KeySource, plain []byte) ([]byte, error) {
	certificate, rsaKey, err := loadCertificate(public)
	if err != nil {
		return nil, err
	}
	key := randomBytes(aes256KeySize)
	iv := randomBytes(aes.BlockSize)
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	// PKCS7 fills the last block with bytes whose value is their number.
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	content := slices.Concat(plain, bytes.Repeat([]byte{byte(padding)}, padding))
	encrypter := cipher.NewCBCEncrypter(block, iv)
	encrypter.CryptBlocks(content, content)
	encryptedKey, err := rsa.EncryptPKCS1v15(rand.Reader, rsaKey, key) //nolint:staticcheck // hiera-eyaml reads no other padding.
	if err != nil {
		return nil, err
	}
	recipient := recipientInfo{
		Certificate:  issuerAndSerial{Issuer: asn1.RawValue{FullBytes: certificate.RawIssuer}, Serial: certificate.SerialNumber},
		Algorithm:    pkix.AlgorithmIdentifier{Algorithm: pkcs7.OIDEncryptionAlgorithmRSA, Parameters: asn1.NullRawValue},
		EncryptedKey: encryptedKey,
	}
	algorithm := pkix.AlgorithmIdentifier{
		Algorithm:  pkcs7.OIDEncryptionAlgorithmAES256CBC,
		Parameters: asn1.RawValue{Tag: asn1.TagOctetString, Bytes: iv},
	}
	return asn1.Marshal(contentInfo{Type: pkcs7.OIDEnvelopedData, Content: envelopedData{
		Recipients: []recipientInfo{recipient},
		Content:    encryptedContent{Type: pkcs7.OIDData, Algorithm: algorithm, Content: content},
	}})
}

func randomBytes(size int) []byte {
	random := make([]byte, size)
	// Read never fails.
	_, _ = rand.Read(random)
	return random
}

func loadCertificate(public KeySource) (*x509.Certificate, *rsa.PublicKey, error) {
	text, err := public.read("pkcs7_public_key")
	if err != nil {
		return nil, nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE" {
		return nil, nil, errors.New("pkcs7_public_key is not a certificate in PEM")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, nil, fmt.Errorf("pkcs7_public_key: %w", err)
	}
	key, isRSA := certificate.PublicKey.(*rsa.PublicKey)
	if !isRSA {
		return nil, nil, errors.New("pkcs7_public_key is not an RSA key")
	}
	return certificate, key, nil
}
