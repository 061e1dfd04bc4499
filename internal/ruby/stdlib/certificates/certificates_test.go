package certificates_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"slices"
	"strconv"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// literal returns a block of PEM as a string of Ruby.
func literal(label string, data []byte) string {
	return strconv.Quote(string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: data})))
}

func TestSignaturesAgreeWithRuby(t *testing.T) {
	key, other := must(rsa.GenerateKey(rand.Reader, 1024)), must(rsa.GenerateKey(rand.Reader, 1024))
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	private := x509.MarshalPKCS1PrivateKey(key)
	var snippets []string
	for _, certificate := range []string{literal("CERTIFICATE", signed), literal("CERTIFICATE", signed[:99]), `"text"`, `""`} {
		snippets = append(snippets, "OpenSSL::X509::Certificate.new("+certificate+").class")
	}
	for _, text := range []string{
		literal("RSA PRIVATE KEY", private), literal("RSA PRIVATE KEY", private[:99]), `"text"`, `""`,
		literal("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(other))), literal("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public()))),
	} {
		snippets = append(snippets, "OpenSSL::X509::Certificate.new("+literal("CERTIFICATE", signed)+").verify(OpenSSL::PKey::RSA.new("+text+"))")
	}
	rubytest.Compare(t, library(), snippets, 0)
}
