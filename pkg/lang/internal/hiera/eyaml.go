package hiera

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/smallstep/pkcs7"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type decryptedKey struct{}

// OnDecrypt returns a context for a compile. The compile calls notify with each plaintext that it decrypts with eyaml.
func OnDecrypt(ctx context.Context, notify func(plaintext string)) context.Context {
	return context.WithValue(ctx, decryptedKey{}, notify)
}

func eyamlLookupKey(c *function.Call) (value.Value, error) {
	options := c.Arg(1).(*value.Hash)
	context, ok := c.Arg(2).(*lookupContext)
	if !ok {
		return nil, errors.New("eyaml_lookup_key() needs the context that Hiera gives a back end")
	}
	data, err := dataFile(c, options, "YAML")
	if err != nil {
		return nil, err
	}
	v, found := data.Get(c.Arg(0))
	if !found {
		return nil, errNotFound
	}
	in := context.interpolator()
	return mapStrings(v, in.string, func(text string) (value.Value, error) {
		plain, err := decryptAll(c.Scope.Context(), c.Scope.Environment(), options, text)
		if err != nil {
			return nil, fmt.Errorf("the data for '%s' in %s cannot be decrypted: %w", c.Arg(0), context.source.location, err)
		}
		return in.string(plain)
	})
}

// decryptAll replaces each ENC[...] in text with its plaintext. If it replaced any, it also drops a final line break.
func decryptAll(ctx context.Context, env *environment.Environment, options *value.Hash, text string) (string, error) {
	var result strings.Builder
	for rest := text; ; {
		before, after, opened := strings.Cut(rest, "ENC[")
		token, after, closed := strings.Cut(after, "]")
		switch {
		case (!opened || !closed) && len(rest) == len(text):
			return text, nil
		case !opened || !closed:
			return strings.TrimSuffix(strings.TrimSuffix(result.String()+rest, "\n"), "\r"), nil
		}
		plain, err := decrypt(env, options, token)
		if err != nil {
			return "", err
		}
		if notify, wanted := ctx.Value(decryptedKey{}).(func(string)); wanted {
			notify(plain)
		}
		result.WriteString(before + plain)
		rest = after
	}
}

func decrypt(env *environment.Environment, options *value.Hash, token string) (string, error) {
	method, encoded, named := strings.Cut(token, ",")
	if !named {
		method, encoded = "PKCS7", token
	}
	if !strings.EqualFold(method, "PKCS7") {
		return "", fmt.Errorf("the encryption method %.20s is not implemented; there is PKCS7", method)
	}
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		return "", fmt.Errorf("it is not valid Base64: %w", err)
	}
	keys, err := loadKeys(env, options)
	if err != nil {
		return "", err
	}
	// Each decryption takes a millisecond or more, and every node asks for the same ones.
	type plaintext string
	plain, err := environment.Cached(env, string(keys.certificate.Raw)+encoded, func() (plaintext, error) {
		message, err := pkcs7.Parse(der)
		if err != nil {
			return "", err
		}
		plain, err := message.Decrypt(keys.certificate, keys.private)
		return plaintext(plain), err
	})
	return string(plain), err
}

type keyPair struct {
	certificate *x509.Certificate
	private     crypto.PrivateKey
}

func loadKeys(env *environment.Environment, options *value.Hash) (keyPair, error) {
	names := []string{"pkcs7_public_key", "pkcs7_private_key", "pkcs7_public_key_env_var", "pkcs7_private_key_env_var"}
	for i, name := range names {
		names[i] = text(options, name)
	}
	return environment.Cached(env, strings.Join(names, "\n"), func() (keyPair, error) {
		public, publicErr := readKey(env, options, "public")
		private, privateErr := readKey(env, options, "private")
		if err := cmp.Or(privateErr, publicErr); err != nil {
			return keyPair{}, err
		}
		pair, err := tls.X509KeyPair(public, private)
		if err != nil {
			return keyPair{}, fmt.Errorf("the PKCS7 keys are not a valid pair: %w", err)
		}
		return keyPair{certificate: pair.Leaf, private: pair.PrivateKey}, nil
	})
}

func readKey(env *environment.Environment, options *value.Hash, half string) ([]byte, error) {
	option := "pkcs7_" + half + "_key"
	if key := os.Getenv(text(options, option+"_env_var")); key != "" {
		return []byte(key), nil
	}
	path := cmp.Or(text(options, option), "keys/"+half+"_key.pkcs7.pem")
	env.WillRead(path)
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return key, nil
}
