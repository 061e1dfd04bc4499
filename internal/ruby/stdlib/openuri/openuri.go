// Package openuri holds OpenURI.open_uri, for reading over HTTP and HTTPS.
package openuri

import (
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/system"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	// networkTimeout is how long Ruby waits for a connection, and for each read.
	networkTimeout = time.Minute
	// A larger body comes as a Tempfile, and not as a StringIO.
	largestString = 10240
	// stepsPerRequest also ends a chain of redirections that never repeats.
	stepsPerRequest = 100_000
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	reader := vm.Func(0, 0, func(c vm.Call) vm.Value {
		v, _ := c.InstanceVariable(c.Self, "@"+c.Name)
		return v
	})
	return []vm.Definition{
		{Name: "OpenURI", IsModule: true, ClassMethods: vm.Methods{"open_uri": vm.Func(1, 4, open)}},
		{Name: "OpenURI::Meta", IsModule: true, Methods: vm.Methods{"status base_uri": reader}},
		{Name: "OpenURI::HTTPError", Superclass: "StandardError", Methods: vm.Methods{"io": reader}},
		{Name: "OpenSSL::SSL", IsModule: true},
		{Name: "OpenSSL::SSL::SSLError", Superclass: "OpenSSL::OpenSSLError"},
	}
}

func open(c vm.Call) (result vm.Value) {
	credentials := c.Options("http_basic_authentication")["http_basic_authentication"]
	if len(c.Args) != 1 {
		c.Refuse("OpenURI.open_uri with a mode")
	}
	address := c.Args[0]
	if !c.IsA(address, c.Class("URI::Generic")) {
		address = c.Send(c.Class("URI"), "parse", address)
	}
	body := follow(c, c.ToS(address), credentials)
	if c.Block == nil {
		return body
	}
	c.Ensure(func() { result = c.Yield(c.Block, body) }, func() { c.Send(body, "close") })
	return result
}

// follow requests an address, and follows any redirects.
func follow(c vm.Call, address string, credentials vm.Value) vm.Value {
	visited := map[string]bool{}
	for {
		target := checkAddress(c, address)
		response, content := get(c, target, credentials)
		redirections := []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect}
		if !slices.Contains(redirections, response.StatusCode) {
			return answer(c, address, response, content)
		}
		next, err := response.Location()
		if err != nil {
			c.Refuse("a redirection without a valid address")
		}
		if target.Scheme == "https" && next.Scheme != "https" {
			c.Raise("RuntimeError", "redirection forbidden: %s -> %s", target, next)
		}
		// The password is only for the server that the script named.
		address = next.String()
		credentials = nil
		if visited[address] {
			c.Raise("RuntimeError", "HTTP redirection loop: %s", address)
		}
		visited[address] = true
	}
}

func checkAddress(c vm.Call, address string) *url.URL {
	target, err := url.Parse(address)
	isWeb := err == nil && (target.Scheme == "http" || target.Scheme == "https")
	if !isWeb || target.Hostname() == "" {
		c.Refuse("OpenURI for anything but HTTP and HTTPS")
	}
	if target.User != nil {
		c.Raise("ArgumentError", "userinfo not supported.  [RFC3986]")
	}
	isLoopback := target.Hostname() == "localhost" || net.ParseIP(target.Hostname()).IsLoopback()
	for _, name := range []string{target.Scheme + "_proxy", strings.ToUpper(target.Scheme) + "_PROXY"} {
		if proxy, _ := system.Environment(c.Machine).Lookup(name); proxy != "" && !isLoopback {
			c.Refuse("OpenURI through a proxy")
		}
	}
	return target
}

// exchange is a response whose body has been read and closed.
type exchange struct{ *http.Response }

func get(c vm.Call, target *url.URL, credentials vm.Value) (exchange, string) {
	c.BeforeEffect("a request over HTTP")
	c.Spend(stepsPerRequest)
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, target.String(), nil)
	raiseFailure(c, target, err)
	request.Header.Set("Accept", "*/*")
	request.Header.Set("User-Agent", "Ruby")
	if credentials != nil {
		pair := vm.Arguments{Args: c.WrapInArray(credentials).Items}
		request.SetBasicAuth(c.ToS(pair.Arg(0)), c.ToS(pair.Arg(1)))
	}
	transport := &http.Transport{DialContext: dial, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	raiseFailure(c, target, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(response.Body, vm.MaxBytes+1))
	raiseFailure(c, target, err)
	c.CheckBytes(len(content))
	c.SpendBytes(len(content))
	return exchange{response}, string(content)
}

func raiseFailure(c vm.Call, target *url.URL, err error) {
	if err == nil {
		return
	}
	c.CheckTime()
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		c.Raise("SocketError", "Failed to open TCP connection to %s (getaddrinfo: %s)", target.Host, lookup.Err)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		c.Raise("OpenSSL::SSL::SSLError", "certificate verify failed (%v)", untrusted.Err)
	}
	c.RaiseSystemError(err, "- "+target.Host)
}

// answer returns the body as a stream, or raises an exception that carries the body if the status is not a success.
func answer(c vm.Call, address string, response exchange, content string) vm.Value {
	text := vm.NewEncoded(content, encodingOf(c, response.Header.Get("Content-Type"), content))
	var body vm.Value
	if len(content) <= largestString {
		body = c.Send(c.Class("StringIO"), "new", text)
	} else {
		body = c.Send(c.Class("Tempfile"), "new", vm.NewString("open-uri"))
		c.Send(body, "binmode")
		c.Send(body, "write", text)
		c.Send(body, "rewind")
		c.Send(body, "set_encoding", c.Send(text, "encoding"))
	}
	c.Send(body, "extend", c.Class("OpenURI::Meta"))
	code := strconv.Itoa(response.StatusCode)
	reason := strings.TrimSpace(strings.TrimPrefix(response.Status, code))
	status := vm.NewArray(vm.NewEncoded(code, vm.Binary), vm.NewEncoded(reason, vm.Binary))
	c.SetInstanceVariable(body, "@status", status)
	if response.StatusCode/100 != 2 {
		exception := c.NewException("OpenURI::HTTPError", code+" "+reason)
		c.SetInstanceVariable(exception, "@io", body)
		c.RaiseException(exception)
	}
	baseURI := c.Send(c.Class("URI"), "parse", vm.NewString(address))
	c.SetInstanceVariable(body, "@base_uri", baseURI)
	return body
}

func encodingOf(c vm.Call, contentType, content string) vm.Encoding {
	// A type that cannot be read says nothing of the encoding.
	kind, parameters, _ := mime.ParseMediaType(contentType)
	charset := strings.ToLower(parameters["charset"])
	switch {
	case charset == "utf-8" || charset == "" && strings.HasPrefix(kind, "text/"):
		return vm.UTF8
	case charset == "":
		return vm.Binary
	case !vm.IsASCII(content) || charset != "us-ascii" && !strings.HasPrefix(charset, "iso-8859-"):
		c.Refuse("a document in %s", charset)
	}
	// Servers often label their error pages as US-ASCII or ISO-8859, and ASCII text reads the same in all of those encodings.
	return vm.ASCII
}
