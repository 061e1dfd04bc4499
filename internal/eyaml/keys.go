// Package eyaml encrypts and decrypts values as hiera-eyaml and its GPG plugin do.
//
// In a data file a value stands as ENC[METHOD,base64]. For editing it stands as DEC::METHOD[plain text]!, and text.go turns
// one form into the other. pkcs7.go and gpg.go have the two methods. No error of this package holds plain text.
package eyaml

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
)

// The methods of encryption, as files spell them.
const (
	MethodPKCS7 = "PKCS7"
	MethodGPG   = "GPG"
)

// Keys say where the keys of each method are.
type Keys struct {
	Public, Private KeySource
	GPG             GPG
	// DefaultMethod is the method for a value that names no method. If it is empty, PKCS7 is used.
	DefaultMethod string
}

// ParseMethod returns the method with the given name, ignoring case. The empty name means PKCS7.
func ParseMethod(name string) (string, error) {
	switch method := strings.ToUpper(name); method {
	case "":
		return MethodPKCS7, nil
	case MethodPKCS7, MethodGPG:
		return method, nil
	}
	return "", fmt.Errorf("the encryption method %.20s is not implemented; there are PKCS7 and GPG", name)
}

// DecodeCipherText reads the Base64 of a value, which may be spread over several lines.
func DecodeCipherText(encoded string) ([]byte, error) {
	message, err := base64.StdEncoding.DecodeString(withoutSpace(encoded))
	if err != nil {
		return nil, fmt.Errorf("it is not valid Base64: %w", err)
	}
	return message, nil
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// Encrypt returns a value as ENC[...], on one line.
func (k Keys) Encrypt(ctx context.Context, method, plain string) (string, error) {
	method, err := ParseMethod(method)
	if err != nil {
		return "", err
	}
	var message []byte
	if method == MethodGPG {
		message, err = k.GPG.Encrypt(ctx, []byte(plain))
	} else {
		message, err = encryptPKCS7(k.Public, []byte(plain))
	}
	if err != nil {
		return "", err
	}
	return "ENC[" + method + "," + base64.StdEncoding.EncodeToString(message) + "]", nil
}

// decrypt returns the plain text of some Base64. The method is from [ParseMethod].
func (k Keys) decrypt(ctx context.Context, method, encoded string) (string, error) {
	message, err := DecodeCipherText(encoded)
	if err != nil {
		return "", err
	}
	if method == MethodGPG {
		return k.GPG.Decrypt(ctx, message)
	}
	pair, err := LoadKeyPair(k.Public, k.Private)
	if err != nil {
		return "", err
	}
	return pair.Decrypt(message)
}
