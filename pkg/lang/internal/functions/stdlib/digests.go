package stdlib

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"
	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// maxPasswordBytes is the most that the C library's crypt takes.
	maxPasswordBytes = 511
	// maxBcryptCost takes seconds, and each step beyond it doubles the time.
	maxBcryptCost = 16
	shaRounds     = 5000
)

func digestFunctions(r release) []function.Function {
	const (
		secret   = "Variant[String, Sensitive[String]]"
		digested = "Variant[ScalarData, Binary, Sensitive[Variant[ScalarData, Binary]]] $data"
	)
	return slices.Concat([]function.Function{
		legacy("pw_hash", "Variant[String, Sensitive[Optional[String]]] $password, "+secret+" $algorithm, "+secret+" $salt", "Hashes a password as crypt does, with MD5, SHA-256, SHA-512 or bcrypt.",
			func(c *function.Call) (value.Value, error) {
				hashed, err := hashPassword(c)
				if text, ok := hashed.(value.String); ok {
					function.State[function.ByteStrings](c.Scope).Add(text)
				}
				return hashed, err
			}),
		legacy("str2saltedsha512", "String $password", "Hashes a password with a random salt, as OS X 10.7 did.",
			func(c *function.Call) (value.Value, error) {
				salt := binary.LittleEndian.AppendUint32(nil, rand.Uint32N(math.MaxInt32))
				return value.String(fmt.Sprintf("%x%x", salt, sha512.Sum512(append(salt, c.Text(0)...)))), nil
			}),
		legacy("fqdn_uuid", "String $name", "Returns the version 5 UUID of a domain name.",
			eachString(func(name string) string { return uuid.NewSHA1(uuid.NameSpaceDNS, []byte(name)).String() })),
	},
		r.since(6, 3, legacy("str2saltedpbkdf2", secret+" $password, "+secret+" $salt, Variant[Integer[40001, 69999], Sensitive[Integer[40001, 69999]]] $iterations",
			"Hashes a password with PBKDF2, as macOS does.", derivePassword)),
		r.since(8, 6,
			function.Define("stdlib::sha256", digested, "Returns the SHA-256 digest of a value's text, in hexadecimal.",
				func(c *function.Call) (value.Value, error) {
					return value.String(fmt.Sprintf("%x", sha256.Sum256([]byte(reveal(c.Args[0]).String())))), nil
				}),
			function.Define("stdlib::crc32", digested, "Returns the CRC-32 of a value's text, in hexadecimal.",
				func(c *function.Call) (value.Value, error) {
					return value.String(fmt.Sprintf("%x", crc32.ChecksumIEEE([]byte(reveal(c.Args[0]).String())))), nil
				})),
	)
}

func reveal(v value.Value) value.Value {
	if secret, ok := v.(value.Sensitive); ok {
		return secret.Unwrap()
	}
	return v
}

var (
	isCryptSalt  = pattern(`^[./0-9A-Za-z]+$`)
	isBcryptSalt = pattern(`^\d\d\$[./0-9A-Za-z]{22}`)
)

// hashPassword repeats none of its arguments in an error, since any may be a secret.
func hashPassword(c *function.Call) (value.Value, error) {
	password, salt := []byte(reveal(c.Args[0]).String()), reveal(c.Args[2]).String()
	scheme := map[string]string{
		"md5": "1", "sha-256": "5", "sha-512": "6", "bcrypt": "2b", "bcrypt-a": "2a", "bcrypt-x": "2x", "bcrypt-y": "2y",
	}[strings.ToLower(reveal(c.Args[1]).String())]
	switch isBcrypt := strings.HasPrefix(scheme, "2"); {
	case scheme == "":
		return nil, failf(c, "knows only the algorithms MD5, SHA-256, SHA-512, bcrypt, bcrypt-a, bcrypt-x and bcrypt-y")
	case isBcrypt && !isBcryptSalt(salt):
		return nil, failf(c, "needs a salt for bcrypt of two digits, a '$', and 22 letters, digits, dots or slashes")
	case !isBcrypt && !isCryptSalt(salt):
		return nil, failf(c, "needs a salt of letters, digits, dots and slashes")
	case len(password) == 0:
		return value.Undef{}, nil
	case len(password) > maxPasswordBytes || bytes.IndexByte(password, 0) >= 0:
		return nil, failf(c, "needs a password of at most %d bytes, none of them zero", maxPasswordBytes)
	case isBcrypt:
		return hashWithBcrypt(c, scheme, password, salt)
	}
	var key []byte
	switch salt = salt[:min(len(salt), 16)]; scheme {
	case "1":
		salt = salt[:min(len(salt), 8)]
		key = crypt.KeyMD5Crypt(password, []byte(salt))
	case "5":
		key = crypt.KeySHACrypt(sha256.New, password, []byte(salt), shaRounds)
	default:
		key = crypt.KeySHACrypt(sha512.New, password, []byte(salt), shaRounds)
	}
	return value.String(fmt.Sprintf("$%s$%s$%s", scheme, salt, key)), nil
}

func hashWithBcrypt(c *function.Call, scheme string, password []byte, setting string) (value.Value, error) {
	const keyBytes = 72
	cost, err := strconv.Atoi(setting[:2])
	if err != nil || cost < bcrypt.MinCost || cost > maxBcryptCost {
		return nil, failf(c, "needs a cost for bcrypt from %02d to %d", bcrypt.MinCost, maxBcryptCost)
	}
	// The variant 2x preserves an old bug with such bytes.
	if scheme == "2x" && slices.Max(password) >= utf8.RuneSelf {
		return nil, failf(c, "with bcrypt-x is not implemented for passwords outside ASCII")
	}
	salt, err := bcrypt.Base64Decode([]byte(setting[3:25]))
	if err != nil {
		return nil, err
	}
	key, err := bcrypt.Key(password[:min(len(password), keyBytes)], salt, cost)
	return value.String(fmt.Sprintf("$%s$%02d$%s%s", scheme, cost, bcrypt.Base64Encode(salt), key)), err
}

func derivePassword(c *function.Call) (value.Value, error) {
	const leastSaltBytes, keyBytes = 8, 128
	salt, iterations := []byte(reveal(c.Args[1]).String()), reveal(c.Args[2]).(value.Integer)
	if len(salt) < leastSaltBytes {
		return nil, failf(c, "needs a salt of at least %d bytes", leastSaltBytes)
	}
	key, err := pbkdf2.Key(sha512.New, reveal(c.Args[0]).String(), salt, int(iterations), keyBytes)
	return value.NewHash(3).Put("password_hex", value.String(hex.EncodeToString(key))).
		Put("salt_hex", value.String(hex.EncodeToString(salt))).Put("iterations", iterations), err
}
