package eyaml

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	// MinKeySize is the least number of bits in a new key, and the default.
	MinKeySize = 2048
	// maxKeySize is the most that OpenSSL, and so hiera-eyaml, works with.
	maxKeySize = 16384
	validYears = 50
)

// NewKeys describes a key pair to create.
type NewKeys struct {
	PublicPath, PrivatePath string
	// Subject is in OpenSSL's form, as "/O=Example/CN=eyaml".
	Subject string
	// Digest is SHA256, SHA384 or SHA512.
	Digest string
	Size   int
}

// Create writes a private key and its certificate. It replaces no file, since that would lose every value that an old key encrypted.
func (n NewKeys) Create() error {
	template, err := n.template()
	if err != nil {
		return err
	}
	for _, path := range []string{n.PrivatePath, n.PublicPath} {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists already; move it away if you want new keys", path)
		}
	}
	key, err := rsa.GenerateKey(rand.Reader, n.Size)
	if err != nil {
		return err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	if err := writeNewPEM(n.PrivatePath, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key), 0o600); err != nil {
		return err
	}
	if err := writeNewPEM(n.PublicPath, "CERTIFICATE", certificate, 0o644); err != nil {
		return errors.Join(err, os.Remove(n.PrivatePath))
	}
	return nil
}

func (n NewKeys) template() (*x509.Certificate, error) {
	if n.Size < MinKeySize || n.Size > maxKeySize {
		return nil, fmt.Errorf("a key has %d to %d bits, not %d", MinKeySize, maxKeySize, n.Size)
	}
	algorithms := map[string]x509.SignatureAlgorithm{
		"SHA256": x509.SHA256WithRSA,
		"SHA384": x509.SHA384WithRSA,
		"SHA512": x509.SHA512WithRSA,
	}
	algorithm, isKnown := algorithms[strings.ToUpper(n.Digest)]
	if !isKnown {
		return nil, fmt.Errorf("the digest is SHA256, SHA384 or SHA512, not '%s'", n.Digest)
	}
	subject, err := parseSubject(n.Subject)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	return &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               subject,
		NotBefore:             now,
		NotAfter:              now.AddDate(validYears, 0, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		SignatureAlgorithm:    algorithm,
	}, nil
}

func parseSubject(text string) (pkix.Name, error) {
	var name pkix.Name
	lists := map[string]*[]string{
		"C":  &name.Country,
		"ST": &name.Province,
		"L":  &name.Locality,
		"O":  &name.Organization,
		"OU": &name.OrganizationalUnit,
	}
	for part := range strings.SplitSeq(text, "/") {
		key, value, _ := strings.Cut(part, "=")
		switch list := lists[key]; {
		case part == "":
		case key == "CN":
			name.CommonName = value
		case list != nil:
			*list = append(*list, value)
		default:
			return name, fmt.Errorf("a subject has the parts C, ST, L, O, OU and CN, as in /O=Example/CN=eyaml, and not '%s'", key)
		}
	}
	return name, nil
}

func writeNewPEM(path, kind string, der []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	err = pem.Encode(file, &pem.Block{Type: kind, Bytes: der})
	syncErr := file.Sync()
	err = errors.Join(err, syncErr, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}
