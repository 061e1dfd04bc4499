package ruby

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"path"
	"strings"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// libraryMethod holds the functions of the standard library's smaller modules.
func (c *call) libraryMethod() object {
	switch c.title() {
	case "YAML.dump":
		return c.toYAML(c.arg(0))
	case "YAML.load", "YAML.safe_load":
		v, err := rubyyaml.Load(&diag.Source{Name: "YAML", Text: c.text(0)}, rubyyaml.Options{})
		if err != nil || value.IsUndef(v) {
			c.refuse("loading this YAML, which is empty or has an error (%v)", err)
		}
		return c.fromPuppet(v, nil)
	case "Base64.encode64":
		return c.pack([]object{c.arg(0)}, "m")
	case "Base64.strict_encode64":
		return c.pack([]object{c.arg(0)}, "m0")
	case "Base64.urlsafe_encode64":
		return c.str(base64.URLEncoding.EncodeToString([]byte(c.text(0))))
	case "Base64.decode64":
		return c.unpack(c.text(0), "m").items[0]
	case "Base64.strict_decode64":
		return c.unpack(c.text(0), "m0").items[0]
	case "Shellwords.escape", "Shellwords.shellescape":
		return c.str(shellEscape(c.toS(c.arg(0))))
	case "Shellwords.join", "Shellwords.shelljoin":
		return c.send(c.arg(0), "shelljoin", nil, nil)
	case "ERB::Util.url_encode", "ERB::Util.u":
		return c.str(percentEncode(c.toS(c.arg(0)), "_-.~", "%20"))
	case "CGI.escape":
		return c.str(percentEncode(c.text(0), "_-.~", "+"))
	case "URI.encode_www_form_component":
		return c.str(percentEncode(c.toS(c.arg(0)), "_-.*", "+"))
	case "ERB::Util.html_escape", "ERB::Util.h", "CGI.escapeHTML":
		return c.str(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;").Replace(c.toS(c.arg(0))))
	case "Puppet::Util::Package.versioncmp":
		return c.callFunction("versioncmp", c.rest(0), nil)
	case "Puppet::Parser::Functions.function":
		// Old templates load a function this way before they call it.
		if name := c.word(0); c.scope.HasFunction(name) {
			return c.str("function_" + name)
		}
		return false
	case "Zlib.crc32":
		c.spend(len(c.text(0)) / bytesPerStep)
		return c.integer(big.NewInt(int64(crc32.ChecksumIEEE([]byte(c.text(0))))))
	case "Puppet.debug", "Puppet.info", "Puppet.notice", "Puppet.warning", "Puppet.err":
		c.log(c.name, c.toS(c.arg(0)))
		return nil
	}
	return missing
}

func percentEncode(text, safe, space string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		switch {
		case b == ' ':
			out.WriteString(space)
		case isAlphanumeric(rune(b)) || strings.IndexByte(safe, b) >= 0:
			out.WriteByte(b)
		default:
			fmt.Fprintf(&out, "%%%02X", b)
		}
	}
	return out.String()
}

func (c *call) digestMethod(of class) object {
	if c.name != "digest" && c.name != "hexdigest" && c.name != "base64digest" {
		return missing
	}
	digest := md5.New()
	switch of {
	case "Digest::SHA1":
		digest = sha1.New()
	case "Digest::SHA256":
		digest = sha256.New()
	case "Digest::SHA384":
		digest = sha512.New384()
	case "Digest::SHA512":
		digest = sha512.New()
	}
	c.spend(len(c.text(0)) / bytesPerStep)
	digest.Write([]byte(c.text(0)))
	switch sum := digest.Sum(nil); c.name {
	case "hexdigest":
		return c.str(hex.EncodeToString(sum))
	case "base64digest":
		return c.str(base64.StdEncoding.EncodeToString(sum))
	default:
		return c.binary(string(sum))
	}
}

func (c *call) mathMethod() object {
	var f func(float64) float64
	switch c.name {
	case "sqrt":
		f = math.Sqrt
	case "log", "log2", "log10":
		f = func(x float64) float64 { return logarithm(x, c.name) }
	default:
		return missing
	}
	of := func(i int) float64 {
		if c.toFloat(c.arg(i)) < 0 {
			c.raise("Math::DomainError", "%s cannot take a negative number", c.title())
		}
		c.spend(logarithmTerms)
		return f(c.toFloat(c.arg(i)))
	}
	if c.name == "log" && c.has(1) {
		return of(0) / of(1)
	}
	return of(0)
}

// fileMethod holds the functions of File that work on names alone.
func (c *call) fileMethod() object {
	switch c.name {
	case "basename":
		base, suffix := basename(c.text(0)), c.textOr(1, "")
		if suffix == ".*" {
			suffix = extension(base)
		}
		if base != suffix {
			base = strings.TrimSuffix(base, suffix)
		}
		return c.str(base)
	case "dirname":
		return c.str(dirname(c.text(0)))
	case "extname":
		return c.str(extension(basename(c.text(0))))
	case "split":
		return c.strings([]string{dirname(c.text(0)), basename(c.text(0))})
	case "join":
		joined := ""
		for i, part := range c.flatten(c.rest(0), -1) {
			text := need[*str](c.interp, part).text
			if strings.HasPrefix(text, "/") {
				joined = strings.TrimRight(joined, "/")
			} else if i > 0 && !strings.HasSuffix(joined, "/") {
				joined += "/"
			}
			joined = c.str(joined + text).text
		}
		return c.str(joined)
	case "expand_path", "absolute_path":
		name, folder := c.text(0), c.textOr(1, "")
		if !path.IsAbs(name) && !strings.HasPrefix(name, "~") && folder != "" {
			name = folder + "/" + name
		}
		if !path.IsAbs(name) || strings.HasPrefix(name, "//") {
			c.refuse("%s of a path that is not absolute", c.title())
		}
		return c.str(path.Clean(name))
	}
	return missing
}

func basename(name string) string {
	if name == "" {
		return ""
	}
	return path.Base(name)
}

func extension(base string) string { return path.Ext(strings.TrimLeft(base, ".")) }

func dirname(name string) string {
	root, rest := "", strings.Trim(name, "/")
	if strings.HasPrefix(name, "/") {
		root = "/"
	}
	folder, _ := path.Split(rest)
	if folder = root + strings.TrimRight(folder, "/"); folder == "" {
		return "."
	}
	return folder
}
