package core

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyrand"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func digestFunctions() []function.Function {
	return []function.Function{
		digestFunction("md5", "Returns the MD5 digest of a string, in hexadecimal.", md5.New),
		digestFunction("sha1", "Returns the SHA-1 digest of a string, in hexadecimal.", sha1.New),
		digestFunction("sha256", "Returns the SHA-256 digest of a string, in hexadecimal.", sha256.New),
		digestFunction("digest", "Returns the digest of a string by the default algorithm, SHA-256.", sha256.New),
		function.Define("fqdn_rand", "Variant[Numeric, String] $limit, Any $seed?, Any $downcase?, Any *$ignored",
			"Returns an integer that is at least 0 and below a limit. It looks random, but is always the same for a node and a seed.",
			fqdnRand),
	}
}

func digestFunction(name, doc string, algorithm func() hash.Hash) function.Function {
	return function.Define(name, "Variant[String, Undef, Binary, Regexp, SemVer, SemVerRange, Timestamp, Timespan] $text", doc,
		func(c *function.Call) (value.Value, error) {
			digest := algorithm()
			digest.Write([]byte(c.Text(0)))
			sum := hex.EncodeToString(digest.Sum(nil))
			return value.String(sum), nil
		})
}

func fqdnRand(c *function.Call) (value.Value, error) {
	limit, _, err := rubytext.ScanInteger(c.Text(0), 10)
	if err != nil || limit < 1 {
		return nil, fmt.Errorf("the limit of fqdn_rand() must be at least 1, not %s", types.Describe(c.Args[0]))
	}
	facts, _ := c.Scope.Variable("facts")
	fqdn, err := dig(facts, value.Strings("networking", "fqdn"))
	if err != nil {
		return nil, fmt.Errorf("fqdn_rand() cannot read the fact networking.fqdn: %w", err)
	}
	name := fqdn.String()
	// Only false turns $downcase off. An undef that is passed arrives in Puppet as an empty string, which is true.
	downcase := len(c.Args) > 2 && c.Args[2] != value.Boolean(false)
	if downcase {
		name = rubytext.Downcase(name)
	}
	// The seed and the generator are the same as Puppet's, so that a node keeps the numbers that it had there.
	givenSeed := function.LegacyArguments(value.Array{c.Arg(1)})
	seedText := rubytext.Join(value.Array{value.String(name), value.Integer(limit), givenSeed}, ":")
	digest := md5.Sum([]byte(seedText))
	generator := rubyrand.New(new(big.Int).SetBytes(digest[:]))
	return value.Integer(generator.Below(limit)), nil
}
