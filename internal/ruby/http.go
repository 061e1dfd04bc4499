package ruby

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/ruby/webclient"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// requestHTTP answers the question "http!". Its arguments are the request and, if there is a limit, the seconds left.
// It returns the response, or the text "timeout".
func (a *attempt) requestHTTP(q *Question) (value.Value, error) {
	described, _ := q.Arg(0).(*value.Hash)
	request, err := httpRequest(described)
	if err != nil {
		return nil, Raise{Class: "ArgumentError", Err: err}
	}
	ctx := q.Context
	if seconds, limited := q.Arg(1).(value.Float); limited {
		var cancel context.CancelFunc
		limit := time.Duration(float64(seconds) * float64(time.Second))
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	warn := func(message string) {
		args := value.Array{value.String("warning"), value.String(message)}
		// No host fails to log.
		_, _ = a.request.Host.Answer(&Question{Context: q.Context, Operation: "log", Args: args})
	}
	client := webclient.Client{Identity: a.session.runtime.Identity, MostBytes: vm.MaxBytes, Warn: warn}
	response, err := client.Do(ctx, request)
	switch {
	case err == nil:
		return httpAnswer(request.Method, response), nil
	case ctx.Err() != nil && !value.IsUndef(q.Arg(1)):
		return value.String("timeout"), nil
	case ctx.Err() != nil, errors.Is(err, webclient.ErrTooLarge):
		return nil, Fatal{err}
	}
	return nil, Raise{Class: httpErrorClass(err), Err: err}
}

// httpRequest builds a request from the hash in which the API describes it.
func httpRequest(described *value.Hash) (webclient.Request, error) {
	field := func(name string) value.Value {
		v, _ := described.Lookup(name)
		return v
	}
	address, err := url.Parse(field("url").String())
	isWeb := err == nil && (address.Scheme == "http" || address.Scheme == "https")
	if !isWeb || address.Hostname() == "" {
		// The address is left out, since it may hold a password.
		return webclient.Request{}, errors.New("the address of a request needs http or https, and a host")
	}
	if pairs, given := field("query").(value.Array); given {
		address.RawQuery = httpQuery(pairs)
	}
	limit, _ := field("redirect_limit").(value.Integer)
	request := webclient.Request{
		Method: field("method").String(), URL: address, Header: http.Header{}, Body: field("body").String(),
		RedirectLimit: int(limit), SystemStore: value.Truthy(field("system_store")),
	}
	headers, _ := field("headers").(*value.Hash)
	for name, text := range headers.All() {
		request.Header.Set(name.String(), text.String())
	}
	user := address.User.Username()
	password, hasLogin := address.User.Password()
	if login, given := field("login").(value.Array); given {
		user = login[0].String()
		password = login[1].String()
		hasLogin = true
	}
	if hasLogin {
		encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		request.Header.Set("Authorization", "Basic "+encoded)
	}
	return request, nil
}

// httpQuery keeps the order of the pairs. As in Puppet, only the values are escaped, and a space becomes %20.
func httpQuery(pairs value.Array) string {
	parts := make([]string, len(pairs))
	for i, pair := range pairs {
		both := value.Flatten(pair)
		parts[i] = both[0].String() + "=" + url.QueryEscape(both[1].String())
		parts[i] = strings.NewReplacer("+", "%20", " ", "%20").Replace(parts[i])
	}
	return strings.Join(parts, "&")
}

func httpAnswer(method string, response *webclient.Response) value.Value {
	headers := value.NewHash(len(response.Header))
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		joined := strings.Join(response.Header[name], ", ")
		headers.Put(strings.ToLower(name), value.String(joined))
	}
	answer := value.NewHash(5).
		Put("url", value.String(response.URL.String())).
		Put("code", value.Integer(response.Code)).
		Put("reason", value.String(response.Reason)).
		Put("headers", headers)
	withoutBody := []int{http.StatusNoContent, http.StatusResetContent, http.StatusNotModified}
	if method != http.MethodHead && !slices.Contains(withoutBody, response.Code) {
		answer.Put("body", value.String(response.Body))
	}
	return answer
}

func httpErrorClass(err error) string {
	_, isOtherName := errors.AsType[x509.HostnameError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isOtherName:
		return "Puppet::SSL::CertMismatchError"
	case isUntrusted:
		return "Puppet::SSL::CertVerifyError"
	case errors.Is(err, webclient.ErrNoConnection):
		return "Puppet::HTTP::ConnectionError"
	case errors.Is(err, webclient.ErrProtocol):
		return "Puppet::HTTP::ProtocolError"
	case errors.Is(err, webclient.ErrTooManyRedirects):
		return "Puppet::HTTP::TooManyRedirects"
	case errors.Is(err, webclient.ErrTooManyRetries):
		return "Puppet::HTTP::TooManyRetryAfters"
	}
	return "Puppet::HTTP::HTTPError"
}
