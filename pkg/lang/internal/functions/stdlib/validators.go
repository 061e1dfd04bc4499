package stdlib

import (
	"cmp"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/command"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const validatorTimeLimit = 5 * time.Minute

func validatorFunctions(r release) []function.Function {
	const legacySignature = "Variant[Type, String] $type, String $validator, Any $value, Any *$arguments"
	functions := []function.Function{
		legacy("validate_cmd", "Any $content, String $command, String $message?", "Fails unless a command accepts a file with the content; % stands for the file's path.", validateByCommand),
		legacy("validate_x509_rsa_key_pair", "String $certificate, String $key", "Fails unless a certificate was signed with an RSA key.", validateKeyPair),
	}
	if r.atLeast(9, 0) {
		return slices.Concat(functions,
			r.namespaced(
				typeValidator("validate_domain_name", "a domain name", "Variant[Stdlib::Fqdn, Stdlib::Dns::Zone]"),
				typeValidator("validate_email_address", "an email address", "Stdlib::Email")),
			[]function.Function{deprecated(function.Define("validate_legacy", legacySignature, "Fails unless a value is of a type.",
				func(c *function.Call) (value.Value, error) {
					dataType, err := typeArgument(c)
					if err == nil && !dataType.IsInstance(c.Args[2]) {
						err = failf(c, "%s", types.DescribeMismatch(dataType, c.Args[2]))
					}
					return value.Undef{}, err
				}), "a typed parameter", true)})
	}
	outdated := outdatedValidators()
	for _, f := range outdated {
		functions = append(functions, deprecated(f, "a typed parameter", true))
	}
	functions = append(functions, r.since(7, 0, validator("validate_email_address", "an email address", isEmailAddress))...)
	return append(functions,
		validator("validate_domain_name", "a domain name", isDomainName),
		function.Define("validate_legacy", legacySignature, "Fails if both a type and an old validating function refuse a value, and warns if only the type does.",
			func(c *function.Call) (value.Value, error) { return value.Undef{}, validateLegacy(c, outdated) }))
}

func outdatedValidators() []function.Function {
	const bounded = "Any $numbers, Any $maximum?, Any $minimum?"
	return []function.Function{
		validator("validate_absolute_path", "an absolute path, or an array of them", func(v value.Value) bool {
			return !slices.ContainsFunc(listOf(v), func(path value.Value) bool { return !isAbsolutePath(path) })
		}),
		validator("validate_array", "an array", is[value.Array]),
		validator("validate_bool", "a Boolean", is[value.Boolean]),
		validator("validate_hash", "a hash", is[*value.Hash]),
		validator("validate_string", "a string or undef", isStringOrUndef),
		validator("validate_ip_address", "an IP address", isIPAddress),
		validator("validate_ipv4_address", "an IPv4 address", isIPv4Address),
		validator("validate_ipv6_address", "an IPv6 address", isIPv6Address),
		function.Define("validate_integer", bounded, "Fails unless a value, or each of an array, spells an integer within bounds.",
			numberValidator("an integer", func(text string) (int64, error) { return rubytext.ParseInteger(text, 0) })),
		function.Define("validate_numeric", bounded, "Fails unless a value, or each of an array, spells a number within bounds.",
			numberValidator("a number", rubytext.ParseFloat)),
		function.Define("validate_re", "Any $text, Any $patterns, Any $message?", "Fails unless a string matches one of some patterns.", validatePattern),
		function.Define("validate_slength", "Any $texts, Any $maximum, Any $minimum?", "Fails unless a string, or each of an array, has a length within bounds.", validateLength),
	}
}

func validateEach(c *function.Call, what string, test func(value.Value) bool) (value.Value, error) {
	for _, v := range c.Args {
		if !test(v) {
			return nil, needs(c, what, v)
		}
	}
	return value.Undef{}, nil
}

func validator(name, what string, test func(value.Value) bool) function.Function {
	return function.Define(name, "Any +$values", "Fails unless each argument is "+what+".",
		func(c *function.Call) (value.Value, error) { return validateEach(c, what, test) })
}

// typeValidator tests against a type that names the module's own aliases.
func typeValidator(name, what, typeText string) function.Function {
	return function.Define(name, "Any +$values", "Fails unless each argument is "+what+".", func(c *function.Call) (value.Value, error) {
		dataType, err := types.Parse(typeText, c.Scope.ResolveType)
		if err != nil {
			return nil, err
		}
		return validateEach(c, what, dataType.IsInstance)
	})
}

func numberValidator[N int64 | float64](what string, parse func(string) (N, error)) run {
	return func(c *function.Call) (_ value.Value, err error) {
		// A maximum may be left blank, but only to reach the minimum.
		hasMaximum, hasMinimum := len(c.Args) == 2 || !isBlank(c.Arg(1)), len(c.Args) == 3
		maximum, err := parse(c.Text(1))
		if hasMaximum && err != nil {
			return nil, needs(c, what+" as its maximum", c.Args[1])
		}
		minimum, err := parse(c.Text(2))
		if hasMinimum && (err != nil || hasMaximum && minimum > maximum) {
			return nil, needs(c, what+" no greater than the maximum as its minimum", c.Args[2])
		}
		for _, v := range listOf(c.Args[0]) {
			switch n, err := parse(v.String()); {
			case err != nil:
				return nil, needs(c, what, v)
			case hasMaximum && n > maximum:
				return nil, needs(c, what+" of at most "+c.Text(1), v)
			case hasMinimum && n < minimum:
				return nil, needs(c, what+" of at least "+c.Text(2), v)
			}
		}
		return value.Undef{}, nil
	}
}

func validatePattern(c *function.Call) (value.Value, error) {
	if !is[value.String](c.Args[0]) {
		return nil, needs(c, "a String", c.Args[0])
	}
	for _, given := range value.Flatten(c.Args[1]) {
		re, isRegexp := given.(value.Regexp)
		if !isRegexp {
			var err error
			if re, err = value.NewRegexp(given.String()); err != nil || !is[value.String](given) {
				return nil, needs(c, "a regular expression", given)
			}
		}
		if matches, err := re.MatchString(c.Text(0)); matches || err != nil {
			return value.Undef{}, err
		}
	}
	if c.Text(2) != "" {
		return nil, errors.New(c.Text(2))
	}
	return nil, needs(c, "a string that matches "+c.Text(1), c.Args[0])
}

func validateLength(c *function.Call) (value.Value, error) {
	maximum, ok := strictInteger(c.Args[1])
	if !ok || maximum < 1 {
		return nil, needs(c, "a maximum of at least 1", c.Args[1])
	}
	minimum, ok := strictInteger(c.Arg(2))
	if value.Truthy(c.Arg(2)) && (!ok || minimum < 0 || minimum > maximum) {
		return nil, needs(c, "a minimum from 0 to the maximum", c.Args[2])
	}
	for _, v := range listOf(c.Args[0]) {
		if length := int64(utf8.RuneCountInString(v.String())); !is[value.String](v) || length < minimum || length > maximum {
			return nil, needs(c, fmt.Sprintf("a string of %d to %d characters", minimum, maximum), v)
		}
	}
	return value.Undef{}, nil
}

// typeArgument reads the first argument, a type that may be written as a string.
func typeArgument(c *function.Call) (value.Type, error) {
	if dataType, ok := c.Args[0].(value.Type); ok {
		return dataType, nil
	}
	return types.Parse(c.Text(0), c.Scope.ResolveType)
}

func validateLegacy(c *function.Call, validators []function.Function) error {
	dataType, err := typeArgument(c)
	if err != nil {
		return err
	}
	name, v := c.Text(1), c.Args[2]
	if !c.Scope.HasFunction(name) {
		return failf(c, "was given the name of %s(), and there is no such function", name)
	}
	if dataType.IsInstance(v) {
		return nil
	}
	var refusal error
	// Called from here, stdlib's own validators do not warn that they are deprecated.
	if i := slices.IndexFunc(validators, func(f function.Function) bool { return f.Name == name }); i >= 0 {
		_, refusal = function.NewDispatcher(validators[i]).Call(&function.Call{Name: name, Args: c.Args[2:], Scope: c.Scope, Pos: c.Pos})
	} else {
		_, refusal = c.Scope.Call(c.Pos, name, c.Args[2:], nil)
	}
	mismatch := failf(c, "%s", types.DescribeMismatch(dataType, v))
	if refusal != nil {
		return mismatch
	}
	return deprecate(c, c.Name, mismatch.Error()+", which only "+name+"() accepts", true)
}

var hasPlaceholder = pattern(`\s%(\s|$)`)

func validateByCommand(c *function.Call) (value.Value, error) {
	file, err := os.CreateTemp("", "validate_cmd")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(rubytext.ToS(c.Args[0]))
	if err = cmp.Or(err, file.Close()); err != nil {
		return nil, err
	}
	line := c.Text(1) + " " + file.Name()
	if hasPlaceholder(c.Text(1)) {
		line = strings.ReplaceAll(c.Text(1), "%", file.Name())
	}
	result, err := command.Command{Args: command.Shell(line), Timeout: validatorTimeLimit}.Run(c.Scope.Context())
	if err != nil {
		return nil, failf(c, "could not run '%s': %w", c.Text(1), err)
	}
	if result.Status != 0 {
		return nil, fmt.Errorf("%s: '%s' ended with status %d\n%.2000s", cmp.Or(c.Text(2), "the content is not valid"), c.Text(1), result.Status, strings.TrimSpace(result.Output))
	}
	return value.Undef{}, nil
}

// pemBytes returns the first block whose type ends in the given words, or nil.
func pemBytes(text, kind string) []byte {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			return block.Bytes
		}
	}
	return nil
}

func rsaPublicKey(text string) (*rsa.PublicKey, bool) {
	der := pemBytes(text, " KEY")
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return &key.PublicKey, true
	}
	if key, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return key, true
	}
	key, _ := x509.ParsePKCS8PrivateKey(der)
	if private, ok := key.(*rsa.PrivateKey); ok {
		return &private.PublicKey, true
	}
	key, _ = x509.ParsePKIXPublicKey(der)
	public, ok := key.(*rsa.PublicKey)
	return public, ok
}

func validateKeyPair(c *function.Call) (value.Value, error) {
	certificate, err := x509.ParseCertificate(pemBytes(c.Text(0), "CERTIFICATE"))
	if err != nil {
		return nil, failf(c, "cannot read the certificate: %w", err)
	}
	key, ok := rsaPublicKey(c.Text(1))
	if !ok {
		return nil, failf(c, "needs an RSA key in PEM form")
	}
	signer := x509.Certificate{PublicKey: key}
	if err := signer.CheckSignature(certificate.SignatureAlgorithm, certificate.RawTBSCertificate, certificate.Signature); err != nil {
		return nil, failf(c, "finds that the certificate was not signed with the key: %w", err)
	}
	return value.Undef{}, nil
}
