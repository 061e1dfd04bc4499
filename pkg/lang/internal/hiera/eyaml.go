package hiera

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/internal/eyaml"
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
		return nil, function.ErrNotFound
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
		if !opened || !closed {
			if nothingReplaced := len(rest) == len(text); nothingReplaced {
				return text, nil
			}
			whole := result.String() + rest
			whole = strings.TrimSuffix(whole, "\n")
			return strings.TrimSuffix(whole, "\r"), nil
		}
		plain, err := decrypt(ctx, env, options, token)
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

// decrypt returns the plaintext of a token, which is the text between "ENC[" and "]".
func decrypt(ctx context.Context, env *environment.Environment, options *value.Hash, token string) (string, error) {
	named, encoded, hasMethod := strings.Cut(token, ",")
	if !hasMethod {
		named = text(options, "encrypt_method")
		encoded = token
	}
	method, err := eyaml.ParseMethod(named)
	if err != nil {
		return "", err
	}
	message, err := eyaml.DecodeCipherText(encoded)
	if err != nil {
		return "", err
	}
	if method == eyaml.MethodGPG {
		return decryptGPG(ctx, env, text(options, "gpg_gnupghome"), message)
	}
	keys, err := loadKeys(env, options)
	if err != nil {
		return "", err
	}
	// Each decryption takes a millisecond or more, and every node asks for the same ones.
	type plaintext string
	plain, err := environment.Cached(env, string(keys.Certificate.Raw)+encoded, func() (plaintext, error) {
		plain, err := keys.Decrypt(message)
		return plaintext(plain), err
	})
	return string(plain), err
}

// gpgResult is the plaintext of one GPG message, once a compile has decrypted it.
type gpgResult struct {
	mutex sync.Mutex
	plain *string
}

// decryptGPG runs gpg once for each message. A failure is not remembered, since the keyring is not watched and may be mended.
func decryptGPG(ctx context.Context, env *environment.Environment, home string, message []byte) (string, error) {
	result, _ := environment.Cached(env, home+"\n"+string(message), func() (*gpgResult, error) { return &gpgResult{}, nil })
	result.mutex.Lock()
	defer result.mutex.Unlock()
	if result.plain == nil {
		plain, err := eyaml.GPG{Home: home}.Decrypt(ctx, message)
		if err != nil {
			return "", err
		}
		result.plain = &plain
	}
	return *result.plain, nil
}

func loadKeys(env *environment.Environment, options *value.Hash) (eyaml.KeyPair, error) {
	public := keySource(options, "pkcs7_public_key", eyaml.DefaultPublicKey)
	private := keySource(options, "pkcs7_private_key", eyaml.DefaultPrivateKey)
	name := strings.Join([]string{public.Path, public.Variable, private.Path, private.Variable}, "\n")
	return environment.Cached(env, name, func() (eyaml.KeyPair, error) {
		for _, source := range []eyaml.KeySource{public, private} {
			if os.Getenv(source.Variable) == "" {
				env.WillRead(source.Path)
			}
		}
		return eyaml.LoadKeyPair(public, private)
	})
}

func keySource(options *value.Hash, option, defaultPath string) eyaml.KeySource {
	return eyaml.KeySource{Path: cmp.Or(text(options, option), defaultPath), Variable: text(options, option+"_env_var")}
}
