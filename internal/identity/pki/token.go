package pki

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// tokenFormat is the first part of a token. The other two are the fingerprint of the bus's authority, and a secret.
const tokenFormat = "bk1"

// Fingerprint returns the SHA-256 digest of a certificate or public key, in hexadecimal.
func Fingerprint(der []byte) string {
	digest := sha256.Sum256(der)
	return hex.EncodeToString(digest[:])
}

// ParseFingerprint also takes the capitals and colons that other tools print.
func ParseFingerprint(text string) (string, error) {
	plain := strings.ToLower(strings.ReplaceAll(text, ":", ""))
	if digest, err := hex.DecodeString(plain); err != nil || len(digest) != sha256.Size {
		return "", fmt.Errorf("%.100q is not a SHA-256 fingerprint of 64 hexadecimal digits", text)
	}
	return plain, nil
}

// NewToken returns a token that carries the authority's pin.
func (a *Authority) NewToken() string { return tokenFormat + "." + a.Pin() + "." + rand.Text() }

// TokenDigest is all that is stored of a token.
func TokenDigest(token string) string { return Fingerprint([]byte(token)) }

// TokenPin returns the fingerprint of the authority that made a token. Its errors do not quote the token.
func TokenPin(token string) (string, error) {
	if parts := strings.Split(token, "."); len(parts) == 3 && parts[0] == tokenFormat && parts[2] != "" {
		if pin, err := ParseFingerprint(parts[1]); err == nil {
			return pin, nil
		}
	}
	return "", errors.New("the token is incomplete, or from a newer version of Bunraku; `bunraku ca token create` makes one")
}
