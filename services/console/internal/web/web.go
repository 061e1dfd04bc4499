// Package web is the console's HTTP side: its pages, and the routes from which they get their data.
// The pages only draw: how a result is counted and worded, and what a request would do, is decided here or by a service.
// The table in [New] is the one place that says which role a route needs.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/services/console/internal/live"
	"github.com/bunraku-project/bunraku/services/console/internal/login"
)

//go:embed static
var static embed.FS

const (
	// contentSecurityPolicy allows no inline code and nothing from elsewhere, and has the browser refuse to parse any text as HTML.
	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	// requestTimeout bounds the reading of a request, the work on it, and each write of its answer.
	requestTimeout = time.Minute
	maxBody        = 64 << 10
	pageSize       = 50
)

// Config holds the dependencies of the routes.
type Config struct {
	Service *bus.Service
	Conn    *nats.Conn
	Logins  *login.Store
	// NoCertificates is for a bus that has no ca.
	NoCertificates bool
	// Serves reports whether a host name, without its port, is the console's.
	Serves func(host string) bool
}

type site struct {
	Config
	caller     rpc.Caller
	inventory  *inventory.Inventory
	client     *events.Client
	feed       *live.Feed
	viewers    prometheus.Gauge
	streams    streamCounts
	nodes      sharedCache[struct{}, []node]
	charts     sharedCache[chartQuery, chart]
	openAlerts sharedCache[struct{}, int]
	recent     sharedCache[struct{}, record]
}

// request is a request from a person who has the role that its route needs.
type request struct {
	*http.Request
	person login.Person
}

// handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, request) error

// New returns the handler of every route. The context covers only the opening of stores.
func New(ctx context.Context, cfg Config) (http.Handler, error) {
	inv, err := inventory.Open(ctx, cfg.Service.JetStream)
	if err != nil {
		return nil, err
	}
	metric := cfg.Service.NewMetric()
	s := &site{Config: cfg, caller: cfg.Service.Caller(), inventory: inv}
	s.client = events.NewClient(cfg.Conn)
	s.feed = live.NewFeed(s.client)
	s.viewers = metric.NewGauge(prometheus.GaugeOpts{Name: "console_viewers", Help: "Browsers that are following runs live."})
	requests := metric.NewCounterVec(
		prometheus.CounterOpts{Name: "console_requests_total", Help: "HTTP requests answered, by status."}, []string{"code"})

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", serveAsset)
	mux.HandleFunc("GET /static/{name}", serveAsset)
	mux.HandleFunc("GET /api/session", s.showSession)
	mux.HandleFunc("POST /api/session", s.logIn)
	for _, route := range []struct {
		pattern string
		role    api.Role
		serve   handler
	}{
		{pattern: "DELETE /api/session", role: api.RoleWatch, serve: s.logOut},
		{pattern: "GET /api/notices", role: api.RoleWatch, serve: answer(s.showNotices)},
		{pattern: "GET /api/chart", role: api.RoleWatch, serve: answer(s.showChart)},
		{pattern: "GET /api/nodes", role: api.RoleWatch, serve: answer(s.listNodes)},
		{pattern: "GET /api/nodes/{node}", role: api.RoleWatch, serve: answer(s.showNode)},
		{pattern: "GET /api/nodes/{node}/graph", role: api.RoleWatch, serve: answer(s.showGraph)},
		{pattern: "GET /api/nodes/{node}/reports/{run}", role: api.RoleWatch, serve: answer(s.showReport)},
		{pattern: "GET /api/runs", role: api.RoleWatch, serve: answer(s.listRuns)},
		{pattern: "GET /api/live", role: api.RoleWatch, serve: s.streamRuns},
		{pattern: "GET /api/alerts", role: api.RoleWatch, serve: answer(s.listAlerts)},
		{pattern: "GET /api/backups", role: api.RoleWatch, serve: answer(s.listBackups)},
		{pattern: "GET /api/jobs/{job}", role: api.RoleWatch, serve: answer(s.findJob)},
		{pattern: "GET /api/jobs/{job}/live", role: api.RoleWatch, serve: s.streamJob},
		{pattern: "GET /api/jobs", role: api.RoleWatch, serve: answer(s.listJobs)},
		{pattern: "GET /api/holds", role: api.RoleWatch, serve: answer(s.listHolds)},
		{pattern: "GET /api/changes", role: api.RoleWatch, serve: answer(s.listChanges)},
		{pattern: "POST /api/holds/release", role: api.RoleRun, serve: answer(s.releaseHolds)},
		{pattern: "POST /api/pause", role: api.RoleRun, serve: answer(s.pauseFleet)},
		{pattern: "POST /api/resume", role: api.RoleRun, serve: answer(s.resumeFleet)},
		{pattern: "POST /api/plans", role: api.RoleRun, serve: answer(s.planJob)},
		{pattern: "POST /api/jobs", role: api.RoleRun, serve: answer(s.startJob)},
		{pattern: "POST /api/jobs/{job}/cancel", role: api.RoleRun, serve: answer(s.cancelJob)},
		{pattern: "GET /api/nodes/{node}/facts", role: api.RoleAdmin, serve: answer(s.showFacts)},
		{pattern: "GET /api/nodes/{node}/parameters", role: api.RoleAdmin, serve: answer(s.showParameters)},
		{pattern: "GET /api/nodes/{node}/backups/{digest}", role: api.RoleAdmin, serve: s.sendBackup},
	} {
		mux.Handle(route.pattern, s.require(route.role, route.serve))
	}
	sameOriginOnly := http.NewCrossOriginProtection().Handler(mux)
	counted := promhttp.InstrumentHandlerCounter(requests, sameOriginOnly)
	return s.guard(counted), nil
}

// guard sets the headers that every answer has, and rejects requests that another site may have made a browser send.
func (s *site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		allowWrite(w)
		if r.ContentLength != 0 {
			// This fails only on a connection that has closed.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout))
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		onlyReads := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case !s.Serves(hostOf(r).Hostname()):
			s.fail(w, r, failf(http.StatusMisdirectedRequest, "the console does not answer to this host name"))
		case !onlyReads && r.Header.Get("Content-Type") != "application/json":
			// No form can send this type, and no other site's script may.
			s.fail(w, r, failf(http.StatusUnsupportedMediaType, "the request must be application/json"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hostOf(r *http.Request) *url.URL { return &url.URL{Host: r.Host} }

// allowWrite sets the deadline for the next write, so that a browser which stops reading is disconnected.
func allowWrite(w http.ResponseWriter) {
	// The deadline covers the work on a request and then the write.
	deadline := time.Now().Add(2 * requestTimeout)
	// This fails only on a connection that has closed.
	_ = http.NewResponseController(w).SetWriteDeadline(deadline)
}

// serveAsset serves a static file. It has its own table of content types, since the system's may be wrong.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if name == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(static, "static/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	types := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	// This fails only if the browser has gone.
	_, _ = w.Write(content)
}

// answer makes a handler of a function whose result is sent as JSON.
func answer[T any](get func(context.Context, request) (T, error)) handler {
	return func(w http.ResponseWriter, r request) error {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		result, err := get(ctx, r)
		if err != nil {
			return err
		}
		return send(w, http.StatusOK, result)
	}
}

func send[T any](w http.ResponseWriter, status int, result T) error {
	body, err := json.Marshal(result)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// This fails only if the browser has gone.
	_, _ = w.Write(body)
	return nil
}

func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, failf(http.StatusBadRequest, "the console could not read what the page sent: it may be too long, or the page may need reloading")
	}
	return body, nil
}

// page is one page of a list.
type page[T any] struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Size   int `json:"size"`
	Rows   []T `json:"rows"`
}

// pageOf returns the page that a parameter asks for, or the last one if the list has shrunk.
func pageOf[T any](r request, parameter string, all []T) page[T] {
	// An offset that is not a number means the first page.
	offset, _ := strconv.Atoi(r.FormValue(parameter))
	offset = max(0, min(offset, len(all)-1))
	offset -= offset % pageSize
	end := min(offset+pageSize, len(all))
	return page[T]{
		Total:  len(all),
		Offset: offset,
		Size:   pageSize,
		// An empty page must encode as [], and not as null.
		Rows: append([]T{}, all[offset:end]...),
	}
}
