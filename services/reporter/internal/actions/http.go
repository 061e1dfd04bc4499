package actions

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
)

// endpoint is where an action posts. Its address may be a secret, and so appears in no error.
type endpoint struct{ url, urlFile, caFile, certFile, keyFile string }

func parseEndpoint(s *settings) endpoint {
	e := endpoint{
		url:      s.text("url"),
		urlFile:  s.path("url_file", s.text("url_file")),
		caFile:   s.path("ca_file", s.text("ca_file")),
		certFile: s.path("cert_file", s.text("cert_file")),
		keyFile:  s.path("key_file", s.text("key_file")),
	}
	if (e.certFile == "") != (e.keyFile == "") {
		s.fail("cert_file", "and 'key_file' go together")
	}
	if (e.url == "") == (e.urlFile == "") {
		s.fail("url", "or 'url_file' is needed, and not both")
	} else if e.url != "" && !isHTTP(e.url) {
		s.fail("url", "must start with https:// or http://")
	}
	return e
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}

// tlsConfigFor returns a TLS configuration that trusts the CAs in a file, or the system's if there is no file.
func tlsConfigFor(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(caFile)
	config.RootCAs = x509.NewCertPool()
	if err == nil && !config.RootCAs.AppendCertsFromPEM(authorities) {
		err = fmt.Errorf("%s holds no certificate", caFile)
	}
	return config, err
}

// tlsConfig returns the TLS configuration for a post, with the client's certificate if there is one.
func (e endpoint) tlsConfig() (*tls.Config, error) {
	config, err := tlsConfigFor(e.caFile)
	if err != nil || e.certFile == "" {
		return config, err
	}
	certificate, err := tls.LoadX509KeyPair(e.certFile, e.keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading cert_file and key_file: %w", err)
	}
	config.Certificates = []tls.Certificate{certificate}
	return config, nil
}

// post makes one attempt at a post. Its error says whether another attempt could help.
func (e endpoint) post(ctx context.Context, header http.Header, body []byte) (err error) {
	if e.urlFile != "" {
		if e.url, err = readSecret(e.urlFile); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil || !isHTTP(e.url) {
		return fmt.Errorf("%s holds no address that starts with https:// or http://", e.urlFile)
	}
	request.Header = header
	request.Header.Set("User-Agent", "bunraku")
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if transport.TLSClientConfig, err = e.tlsConfig(); err != nil {
		return err
	}
	// A redirect would turn the post into a get, or carry the report elsewhere.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := http.Client{Transport: transport, CheckRedirect: noRedirects}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The outer error would quote the address.
		return failed.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	err = fmt.Errorf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code/100 == 5, code == http.StatusRequestTimeout, code == http.StatusTooManyRequests:
		return retryError{message: err.Error(), after: parseRetryAfter(response.Header, time.Now())}
	default:
		return markPermanent(err)
	}
}

func contentTypeHeader(contentType string) http.Header {
	return http.Header{"Content-Type": {contentType}}
}

// parseWebhook returns an action that posts the CloudEvent, signed as the Standard Webhooks specification says.
func parseWebhook(s *settings) deliverer {
	to := parseEndpoint(s)
	secretFile := s.path("secret_file", s.required("secret_file"))
	return func(ctx context.Context, d *delivery) error {
		secret, err := readSecret(secretFile)
		if err != nil {
			return err
		}
		key := []byte(secret)
		if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
			if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
				return fmt.Errorf("%s has no Base64 after whsec_", secretFile)
			}
		}
		e := d.Event
		if e.Type == events.TypeReportStored {
			report, err := d.requireReport(ctx)
			if err != nil {
				return err
			}
			if e.Data, err = json.Marshal(report); err != nil {
				return err
			}
		}
		body, err := e.MarshalJSON()
		if err != nil {
			return err
		}
		now := strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(e.ID + "." + now + "."))
		mac.Write(body)
		header := contentTypeHeader(events.ContentType)
		header.Set("Webhook-Id", e.ID)
		header.Set("Webhook-Timestamp", now)
		signature := base64.StdEncoding.EncodeToString(mac.Sum(nil))
		header.Set("Webhook-Signature", "v1,"+signature)
		return to.post(ctx, header, body)
	}
}

// parseSlack returns an action that posts a line of text, in the format of Slack's incoming webhooks.
func parseSlack(s *settings) deliverer {
	to := parseEndpoint(s)
	return func(ctx context.Context, d *delivery) error {
		headline, detail := d.summary()
		// Text from a node goes in a code block, where it cannot become a link or a mention.
		quote := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")
		const maxDetail = 2000
		detail = bus.ClipTo(detail, maxDetail)
		text := quote.Replace(headline) + "\n```\n" + quote.Replace(detail) + "\n```"
		body, err := json.Marshal(map[string]string{"text": text})
		if err != nil {
			return err
		}
		return to.post(ctx, contentTypeHeader("application/json"), body)
	}
}

// parsePuppetHTTP returns an action that posts the report as Puppet's processor "http" does.
func parsePuppetHTTP(s *settings) deliverer {
	to := parseEndpoint(s)
	return withReport(func(ctx context.Context, report *apply.Report) error {
		return to.post(ctx, contentTypeHeader("application/x-yaml"), report.PuppetReport())
	})
}
