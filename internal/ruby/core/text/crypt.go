package text

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	saltCharacters = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// maxPasswordBytes is the longest password that the C library accepts.
	maxPasswordBytes = 511

	defaultRounds, minRounds, maxRounds = 5000, 1000, 1_000_000
	// maxBcryptCost bounds the time: a hash at this cost takes seconds, and each step beyond it doubles that.
	maxBcryptCost = 16
)

// hashPassword is String#crypt as on Linux. C libraries differ in what they do with an unusual salt, so such a salt is refused.
func hashPassword(c vm.Call, s *vm.String) vm.Value {
	setting := c.Text(c.Args[0])
	if len(setting) < 2 {
		c.Raise("ArgumentError", "salt too short (need >=2 bytes)")
	}
	if strings.Contains(s.Text(), "\x00") {
		c.Raise("ArgumentError", "string contains null byte")
	}
	scheme, rest, closed := strings.Cut(setting[1:], "$")
	if setting[0] != '$' || !closed || len(s.Text()) > maxPasswordBytes {
		c.Refuse("crypt with DES, or of a very long password")
	}
	password := []byte(s.Text())
	var hashed string
	switch scheme {
	case "1":
		const saltLength, rounds = 8, 1000
		salt := saltOf(c, rest, saltLength)
		c.Spend(rounds)
		hashed = salt + "$" + string(crypt.KeyMD5Crypt(password, []byte(salt)))
	case "5", "6":
		hashed = hashWithSHA(c, scheme, password, rest)
	case "2a", "2b", "2y":
		// The three differ only for a password with the byte 0xff, which UTF-8 never has.
		if scheme == "2a" && strings.Contains(s.Text(), "\xff") {
			c.Refuse("crypt with $2a$ of a password that is not UTF-8")
		}
		hashed = hashWithBcrypt(c, password, rest)
	default:
		c.Refuse("this scheme of crypt")
	}
	return vm.NewEncoded("$"+scheme+"$"+hashed, vm.Binary)
}

// saltOf reads a salt, which may be followed by an earlier result.
func saltOf(c vm.Call, setting string, most int) string {
	if strings.Trim(setting, saltCharacters+"$") != "" {
		c.Refuse("a salt with unusual characters")
	}
	salt, _, _ := strings.Cut(setting, "$")
	return salt[:min(len(salt), most)]
}

func hashWithSHA(c vm.Call, scheme string, password []byte, setting string) string {
	rounds := defaultRounds
	prefix := ""
	if rest, hasRounds := strings.CutPrefix(setting, "rounds="); hasRounds {
		digits, _, _ := strings.Cut(rest, "$")
		rounds, _ = strconv.Atoi(digits)
		prefix = fmt.Sprintf("rounds=%d$", rounds)
		if rounds < minRounds || rounds > maxRounds || !strings.HasPrefix(setting, prefix) {
			c.Refuse("this number of rounds for crypt")
		}
	}
	const saltLength = 16
	salt := saltOf(c, setting[len(prefix):], saltLength)
	c.Spend(4 * rounds)
	digest := sha512.New
	if scheme == "5" {
		digest = sha256.New
	}
	return prefix + salt + "$" + string(crypt.KeySHACrypt(digest, password, []byte(salt), rounds))
}

func hashWithBcrypt(c vm.Call, password []byte, setting string) string {
	const saltLength, keyBytes = 22, 72
	digits, rest, _ := strings.Cut(setting, "$")
	cost, _ := strconv.Atoi(digits)
	encoded := saltOf(c, rest, saltLength)
	isValidCost := digits == fmt.Sprintf("%02d", cost) && cost >= bcrypt.MinCost && cost <= maxBcryptCost
	if !isValidCost || len(encoded) < saltLength {
		c.Refuse("this cost or salt for bcrypt")
	}
	c.Spend(500 << cost)
	salt, err := bcrypt.Base64Decode([]byte(encoded))
	if err != nil {
		c.Refuse("this salt for bcrypt")
	}
	key, err := bcrypt.Key(password[:min(len(password), keyBytes)], salt, cost)
	if err != nil {
		c.Refuse("this password for bcrypt")
	}
	return fmt.Sprintf("%s$%s%s", digits, bcrypt.Base64Encode(salt), key)
}
