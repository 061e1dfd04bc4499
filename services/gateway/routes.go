package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// puppetVersion is the version that the gateway claims. From it an agent concludes that it may send JSON, and ask for locales.
const puppetVersion = "7.23.0"

// access is who may use an endpoint.
type access int

const (
	anyone access = iota
	anyNode
	// namedNode is the node that the path names.
	namedNode
)

// route is an endpoint. The rest of a path, after the prefix, is the request's key.
type route struct {
	method, prefix, name string
	access               access
	handle               func(*Service, *request) error
}

// routes are not in a ServeMux, which would redirect the double slash in the path of a backup.
var routes = []route{
	{"GET", "/puppet/v3/file_metadata/", "file_metadata", anyNode, (*Service).getMetadata},
	{"GET", "/puppet/v3/file_metadatas/", "file_metadatas", anyNode, (*Service).searchMetadata},
	{"GET", "/puppet/v3/file_content/", "file_content", anyNode, (*Service).getContent},
	{"GET", "/puppet/v3/node/", "node", namedNode, (*Service).getNode},
	{"POST", "/puppet/v3/catalog/", "catalog", namedNode, (*Service).postCatalog},
	{"PUT", "/puppet/v3/report/", "report", namedNode, (*Service).putReport},
	{"HEAD", "/puppet/v3/file_bucket_file/", "file_bucket_file", anyNode, (*Service).headBackup},
	{"GET", "/puppet/v3/file_bucket_file/", "file_bucket_file", anyNode, (*Service).getBackup},
	{"PUT", "/puppet/v3/file_bucket_file/", "file_bucket_file", anyNode, (*Service).putBackup},
	{"GET", "/puppet-ca/v1/certificate/", "certificate", anyone, (*Service).getCertificate},
	{"GET", "/puppet-ca/v1/certificate_revocation_list/", "certificate_revocation_list", anyone, (*Service).getRevocations},
	{"PUT", "/puppet-ca/v1/certificate_request/", "certificate_request", anyone, (*Service).putRequest},
	{"POST", "/puppet-ca/v1/certificate_renewal", "certificate_renewal", anyNode, (*Service).renew},
	{"GET", "/status/v1/simple", "status", anyone, (*Service).getStatus},
}

func findRoute(r *http.Request) route {
	for _, candidate := range routes {
		if candidate.method == r.Method && strings.HasPrefix(r.URL.Path, candidate.prefix) {
			return candidate
		}
	}
	return route{name: "other", handle: func(*Service, *request) error {
		return fail(http.StatusNotFound, "Bunraku's gateway does not serve %.20s %.200q", r.Method, r.URL.Path)
	}}
}

// httpError is an error with its HTTP status.
type httpError struct {
	status  int
	message string
}

func (failure httpError) Error() string { return failure.message }

func fail(status int, format string, args ...any) error {
	return httpError{status: status, message: fmt.Sprintf(format, args...)}
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	found := findRoute(r)
	ctx, cancel := context.WithTimeout(r.Context(), requestTime)
	defer cancel()
	req := &request{Request: r, ctx: ctx, w: w, key: strings.TrimPrefix(r.URL.Path, found.prefix), query: r.URL.Query()}
	defer func() { s.requests.WithLabelValues(found.name, strconv.Itoa(req.status)).Inc() }()
	w.Header().Set("X-Puppet-Version", puppetVersion)
	err := s.authorize(req, found.access)
	if err == nil {
		err = found.handle(s, req)
	}
	if err != nil {
		s.replyError(req, found.name, err)
	}
}

// authorize applies the rate limits, and checks that the client may use an endpoint.
func (s *Service) authorize(r *request, needs access) error {
	if needs == anyone || len(r.TLS.VerifiedChains) == 0 {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		if !s.anonymous.Allow(host, 1) {
			return fail(http.StatusTooManyRequests, "one address may make %d such requests a second", anonymousPerSecond)
		}
		if needs == anyone {
			return nil
		}
		return fail(http.StatusForbidden, "this needs the certificate of a node")
	}
	r.certificate = r.TLS.VerifiedChains[0][0]
	if !s.nodes.Allow(r.certificate.Subject.CommonName, 1) {
		return fail(http.StatusTooManyRequests, "a node may make %d requests a second", requestsPerSecond)
	}
	if err := s.admit(r.ctx, r); err != nil {
		return err
	}
	if !r.connection().assignToNode(r.node) {
		r.w.Header().Set("Connection", "close")
		return fail(http.StatusTooManyRequests, "%s has too many connections open", r.node)
	}
	if needs == namedNode {
		return r.checkName("path", r.key)
	}
	return nil
}

// admit asks the CA which node the client's certificate belongs to. A long request calls it again, so that a revocation ends
// that request too.
func (s *Service) admit(ctx context.Context, r *request) error {
	admitted, err := api.AdmitNode.Call(ctx, s.bus.Caller(), api.NodeCertificate{Certificate: r.certificate.Raw})
	if refusal, refused := errors.AsType[*rpc.Refusal](err); refused {
		return fail(http.StatusForbidden, "%v", refusal)
	} else if err != nil {
		return err
	}
	r.node = admitted.Node
	r.caller = rpc.NodeCaller(s.cfg.Conn, admitted.Node)
	return nil
}

// replyError logs an error, and answers with it in the form that an agent prints.
func (s *Service) replyError(r *request, endpoint string, err error) {
	failure, known := errors.AsType[httpError](err)
	entry := s.cfg.Log.Warn()
	tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case known:
	// The error already has its status.
	case isTooLarge:
		failure = httpError{status: http.StatusRequestEntityTooLarge, message: fmt.Sprintf("the body is over the limit of %d KiB", tooLarge.Limit>>10)}
	case rpc.IsRefusal(err):
		failure = httpError{status: http.StatusBadRequest, message: err.Error()}
	default:
		failure = httpError{status: http.StatusServiceUnavailable, message: "the server could not finish; see its log"}
		entry = s.cfg.Log.Error()
	}
	if failure.status != http.StatusNotFound && failure.status != http.StatusTooManyRequests {
		entry.Err(err).Str("endpoint", endpoint).Str("node", r.node).Str("address", r.RemoteAddr).Msg("could not serve a request")
	}
	if r.status != 0 {
		// Only a broken connection can now tell the client that the content is not whole.
		panic(http.ErrAbortHandler)
	}
	kind := "RUNTIME_ERROR"
	switch failure.status {
	case http.StatusNotFound:
		kind = "RESOURCE_NOT_FOUND"
	case http.StatusTooManyRequests:
		r.w.Header().Set("Retry-After", "2")
	case http.StatusForbidden:
		r.w.Header().Set("Connection", "close")
	}
	// The rest of a body is not worth waiting for.
	_ = http.NewResponseController(r.w).SetReadDeadline(time.Now().Add(headerTime))
	// A map of strings always encodes.
	body, _ := json.Marshal(map[string]string{"message": rawtext.Show(failure.message), "issue_kind": kind})
	r.reply(failure.status, typeJSON, body)
}

// getStatus answers the health check by which an agent chooses from its server_list.
func (s *Service) getStatus(r *request) error {
	// A damaged store does not count. It stops only the requests that need it, and every other gateway has the same stores.
	if err := s.Healthy(r.ctx); err != nil && !errors.Is(err, store.ErrDamaged) {
		return err
	}
	r.reply(http.StatusOK, typeText, []byte("running"))
	return nil
}
