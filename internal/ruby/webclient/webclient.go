// Package webclient makes the requests of Puppet's HTTP client for plugins. It follows redirects,
// and waits when a server asks for that. Credentials go only to the server that the plugin named.
package webclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// These limits are Puppet's defaults.
const (
	maxRetries  = 100
	longestWait = 30 * time.Minute
)

// The kinds of failure that Puppet has a class of exception for.
var (
	ErrNoConnection     = errors.New("cannot connect")
	ErrProtocol         = errors.New("the response is not valid")
	ErrTooManyRedirects = errors.New("there are too many redirects")
	ErrTooManyRetries   = errors.New("the server has asked too often to try again")
)

// ErrTooLarge is for a body beyond [Client.MostBytes].
var ErrTooLarge = errors.New("the response is too large")

// Client makes requests. It keeps no connection from one to the next.
type Client struct {
	// Identity is nil if the process does not run as an enrolled node, and so has no certificate.
	Identity Identity
	// MostBytes limits the body of a response.
	MostBytes int
	// Warn is told of each wait, and of headers that are kept from another host.
	Warn func(message string)
}

// Request is a plugin's HTTP request.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   string
	// RedirectLimit is how many redirects may be followed.
	RedirectLimit int
	// SystemStore trusts the system's authorities beside the node's.
	SystemStore bool
	// anonymous is set once a redirect has left the server that the plugin named.
	anonymous bool
}

// Response has been read to its end.
type Response struct {
	// URL is the address that answered, after any redirects.
	URL    *url.URL
	Code   int
	Reason string
	Header http.Header
	Body   string
}

// Do returns the last response, whatever its status. An error names the address without its password and its query.
func (c Client) Do(ctx context.Context, request Request) (*Response, error) {
	redirects := 0
	retries := 0
	for {
		response, err := c.exchange(ctx, request)
		switch {
		case err != nil:
		case isRedirect(response) && redirects >= request.RedirectLimit:
			err = ErrTooManyRedirects
		case isRedirect(response):
			redirects++
			err = c.redirect(&request, response)
		case asksToWait(response) && retries >= maxRetries:
			err = ErrTooManyRetries
		case asksToWait(response):
			retries++
			err = c.wait(ctx, response)
		default:
			return response, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", request.Method, redactedURL(request.URL), err)
		}
	}
}

func redactedURL(address *url.URL) string {
	return address.Scheme + "://" + address.Host + address.EscapedPath()
}

// isRedirect leaves out 303 and 308, which Puppet hands to the plugin.
func isRedirect(response *Response) bool {
	return slices.Contains([]int{http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect}, response.Code)
}

// redirect points a request at its next address. As in Puppet, it keeps its method.
func (c Client) redirect(request *Request, response *Response) error {
	location := response.Header.Get("Location")
	next, err := request.URL.Parse(location)
	if location == "" || err != nil {
		return fmt.Errorf("%w: it redirects to no valid address", ErrProtocol)
	}
	request.Header = request.Header.Clone()
	request.Header.Del("Host")
	if !isSameServer(request.URL, next) {
		if request.Body != "" {
			const message = "it redirects to %s, and a body is not sent to another server, since it may hold credentials"
			return fmt.Errorf(message, redactedURL(next))
		}
		request.anonymous = true
		withheld := removePrivateHeaders(request.Header)
		if len(withheld) > 0 {
			names := strings.Join(withheld, ", ")
			c.Warn(fmt.Sprintf("%s redirects to %s, which is not sent %s", redactedURL(request.URL), redactedURL(next), names))
		}
	}
	request.URL = next
	return nil
}

// isSameServer also accepts a step up from HTTP to HTTPS if both use their default ports.
func isSameServer(from, to *url.URL) bool {
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return false
	}
	before, after := service(from), service(to)
	return before == after || before == "http:80" && after == "https:443"
}

// service returns the scheme and the port of an address, as in "https:443".
func service(address *url.URL) string {
	switch {
	case address.Port() != "":
		return address.Scheme + ":" + address.Port()
	case address.Scheme == "https":
		return "https:443"
	}
	return address.Scheme + ":80"
}

// removePrivateHeaders keeps only the headers that are known to be harmless, since a token may have any name, such as X-Vault-Token.
func removePrivateHeaders(header http.Header) (removed []string) {
	harmless := []string{
		"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Content-Type",
		"If-Modified-Since", "If-None-Match", "Range", "User-Agent", "X-Puppet-Version",
	}
	for name := range header {
		if !slices.Contains(harmless, name) {
			removed = append(removed, name)
			header.Del(name)
		}
	}
	slices.Sort(removed)
	return removed
}

func asksToWait(response *Response) bool {
	isBusy := response.Code == http.StatusTooManyRequests || response.Code == http.StatusServiceUnavailable
	return isBusy && response.Header.Get("Retry-After") != ""
}

func (c Client) wait(ctx context.Context, response *Response) error {
	pause, err := parseRetryAfter(response.Header.Get("Retry-After"))
	if err != nil {
		return err
	}
	c.Warn(fmt.Sprintf("%s is busy, and will be asked again in %s", redactedURL(response.URL), pause))
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

func parseRetryAfter(text string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err == nil {
		return min(time.Duration(seconds)*time.Second, longestWait), nil
	}
	for _, layout := range []string{time.RFC1123Z, time.RFC1123} {
		when, err := time.Parse(layout, text)
		if err == nil {
			pause := max(time.Until(when), 0)
			return min(pause, longestWait).Round(time.Second), nil
		}
	}
	return 0, fmt.Errorf("%w: its Retry-After is neither seconds nor a date", ErrProtocol)
}
