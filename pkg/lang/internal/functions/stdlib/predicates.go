package stdlib

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func predicateFunctions(r release) []function.Function {
	if r.atLeast(9, 0) {
		return r.since(9, 3, function.Define("stdlib::has_function", "String[1] $name", "Tells whether a function exists.",
			func(c *function.Call) (value.Value, error) { return value.Boolean(c.Scope.HasFunction(c.Text(0))), nil }))
	}
	const one = "Any $value"
	tests := func(test func(value.Value) bool) run {
		return func(c *function.Call) (value.Value, error) { return value.Boolean(test(c.Args[0])), nil }
	}
	outdated := func(name, signature, what string, test func(value.Value) bool) function.Function {
		return deprecated(function.Define(name, signature, "Tells whether a value is "+what+".", tests(test)), "=~ with a data type", true)
	}
	// The patterns of these two were different before.
	return slices.Concat(
		r.since(5, 2, legacy("is_mac_address", "String $value", "Tells whether a string is a MAC address, of 6 or 20 bytes.", tests(isMACAddress))),
		r.since(7, 0, legacy("is_email_address", one, "Tells whether a value is an email address.", tests(isEmailAddress))),
		[]function.Function{
			outdated("is_absolute_path", one, "an absolute path of Unix or Windows", isAbsolutePath),
			outdated("is_array", one+ignored, "an array", is[value.Array]),
			outdated("is_bool", one, "a Boolean", is[value.Boolean]),
			outdated("is_float", one, "a float, or a string that spells one", isFloat),
			outdated("is_numeric", one, "a number, or a string that spells one", isNumeric),
			outdated("is_string", one+ignored, "undef, or a string that spells no number", isWords),
			outdated("is_ip_address", one, "an IP address or network", isIPAddress),
			outdated("is_ipv4_address", one, "an IPv4 address or network", isIPv4Address),
			outdated("is_ipv6_address", one, "an IPv6 address or network", isIPv6Address),
			legacy("is_integer", one, "Tells whether a value is an integer, or a string that spells one.", tests(isInteger)),
			legacy("is_hash", one, "Tells whether a value is a hash.", tests(is[*value.Hash])),
			legacy("is_domain_name", one, "Tells whether a value is a domain name.", tests(isDomainName)),
			legacy("is_function_available", "Any $name", "Tells whether a function of Puppet's oldest API exists.", isLegacyFunction),
		})
}

var (
	spellsAbsolutePath = pattern(`(?m)^(/|[A-Za-z]:[/\\]|[/\\]{2}[^/\\]+[/\\][^/\\])`)
	spellsInteger      = pattern(`^-?(0|[1-9]\d*)$`)
	spellsNumber       = pattern(`^-?(0|[1-9]\d*)(\.\d+)?([Ee]-?\d+)?$`)
	spellsMACAddress   = pattern(`^([[:xdigit:]]{1,2}:){5}(([[:xdigit:]]{1,2}:){14})?[[:xdigit:]]{1,2}$`)
	spellsEmailAddress = pattern(`^([-+\w].?)+@[-0-9a-z]+(\.[a-z]+)+$`)
	spellsLabel        = pattern(`^[[:alnum:]]([-[:alnum:]]{0,61}[[:alnum:]])?$`)
)

func isAbsolutePath(v value.Value) bool { return is[value.String](v) && spellsAbsolutePath(v.String()) }
func isEmailAddress(v value.Value) bool { return is[value.String](v) && spellsEmailAddress(v.String()) }
func isMACAddress(v value.Value) bool   { return anyLine(v.String(), spellsMACAddress) }

func isInteger(v value.Value) bool {
	return is[value.Integer](v) || is[value.String](v) && anyLine(v.String(), spellsInteger)
}

func isFloat(v value.Value) bool {
	return is[value.Float](v) || is[value.String](v) && isPlainFloat(v.String())
}

func isNumeric(v value.Value) bool {
	return is[value.Integer](v) || is[value.Float](v) || is[value.String](v) && anyLine(v.String(), spellsNumber)
}

func isStringOrUndef(v value.Value) bool { return is[value.String](v) || value.IsUndef(v) }

func isWords(v value.Value) bool {
	return isStringOrUndef(v) && !isPlainInteger(v.String()) && !isPlainFloat(v.String())
}

func isIPAddress(v value.Value) bool { return isIPv4Address(v) || isIPv6Address(v) }

func isIPv4Address(v value.Value) bool {
	parsed, ok := parseNetwork(v)
	return ok && parsed.Addr().Is4()
}

func isIPv6Address(v value.Value) bool {
	parsed, ok := parseNetwork(v)
	return ok && parsed.Addr().Is6()
}

func isDomainName(v value.Value) bool {
	const maxLength = 255
	text, ok := v.(value.String)
	name := strings.TrimSuffix(string(text), ".")
	if !ok || name == "" || len(name) > maxLength {
		return text == "."
	}
	labels := strings.Split(name, ".")
	if len(labels) > 1 && strings.Trim(labels[len(labels)-1], lowerLetters+upperLetters+"\n") != "" {
		return false
	}
	return !slices.ContainsFunc(labels, func(label string) bool { return !anyLine(label, spellsLabel) })
}

// coreLegacyFunctions are those of Puppet's own that its oldest API knows by name.
const coreLegacyFunctions = `alert assert_type binary_file break contain create_resources crit debug defined dig digest each emerg epp err fail file
filter find_file fqdn_rand generate hiera hiera_array hiera_hash hiera_include include info inline_epp inline_template
lest lookup map match md5 new next notice realize reduce regsubst require return reverse_each scanf sha1 sha256
shellquote slice split sprintf step strftime tag tagged template then type versioncmp warning with`

func isLegacyFunction(c *function.Call) (value.Value, error) {
	name := string(arg[value.String](c, 0))
	return value.Boolean(slices.Contains(strings.Fields(coreLegacyFunctions), name) ||
		isWord(name) && slices.ContainsFunc(c.Scope.Environment().Modules(), func(module *environment.Module) bool {
			return environment.Exists(filepath.Join(module.Dir, "lib/puppet/parser/functions", name+".rb"))
		})), nil
}
