package puppetdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// apiVersion is the release of PuppetDB whose answers the tests compare. Clients choose their queries by it.
	apiVersion = "7.12.1"
	jsonType   = "application/json;charset=utf-8"
	statusName = "puppetdb-status"
)

// requestError is a fault of the request, with the status that tells the client so.
type requestError struct {
	status  int
	message string
}

func (e *requestError) Error() string { return e.message }

func refuse(status int, format string, args ...any) error {
	return &requestError{status: status, message: fmt.Sprintf(format, args...)}
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), api.QueryTimeout)
	defer cancel()
	status := http.StatusOK
	client, err := s.admit(ctx, r)
	if err == nil {
		err = s.answer(ctx, w, r)
	}
	if err != nil {
		status = writeError(w, err)
		s.cfg.Log.Info().Str("client", client).Str("path", bus.Clip(r.URL.Path)).
			Int("status", status).Str("reason", bus.Clip(err.Error())).Msg("did not answer a request")
	}
	s.requests.WithLabelValues(strconv.Itoa(status)).Inc()
}

// admit has the CA judge the client's certificate. It does so at every request, so a revocation holds on open connections too.
func (s *Service) admit(ctx context.Context, r *http.Request) (client string, err error) {
	presented := api.QueryClientCertificate{Certificate: r.TLS.PeerCertificates[0].Raw}
	client, err = api.AdmitQueryClient.Call(ctx, s.bus.Caller(), presented)
	if refusal, isRefusal := errors.AsType[*rpc.Refusal](err); isRefusal {
		return "", refuse(http.StatusForbidden, "%s", refusal.Reason)
	}
	return client, err
}

// answer writes the reply to a request. If it returns an error, it has written nothing.
func (s *Service) answer(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	path := strings.TrimSuffix(r.URL.EscapedPath(), "/")
	rest, isQuery := strings.CutPrefix(path+"/", queryRoot+"/")
	if !isQuery {
		return s.describe(ctx, w, r, path)
	}
	if r.Method != http.MethodGet && r.Method != http.MethodPost {
		w.Header().Set("Allow", "GET, POST")
		return refuse(http.StatusMethodNotAllowed, "the method %.20s is not supported: this API only reads, by GET or POST", r.Method)
	}
	target, err := parseRoute(strings.TrimSuffix(rest, "/"))
	if err != nil {
		return err
	}
	asked, err := readParameters(w, r)
	if err != nil {
		return err
	}
	return s.answerQuery(ctx, w, target, asked)
}

// describe answers the endpoints that give information about the server itself, and refuses every endpoint that is not implemented.
func (s *Service) describe(ctx context.Context, w http.ResponseWriter, r *http.Request, path string) error {
	var reply any
	var err error
	switch path {
	case "/pdb/meta/v1/version":
		reply = map[string]string{"version": apiVersion}
	case "/pdb/meta/v1/server-time":
		reply = map[string]string{"server_time": time.Now().UTC().Format("2006-01-02T15:04:05.000Z")}
	case "/status/v1/services":
		reply = map[string]any{statusName: runningStatus()}
		err = s.checkAnswering(ctx)
	case "/status/v1/services/" + statusName:
		reply = runningStatus()
		err = s.checkAnswering(ctx)
	default:
		return refuse(http.StatusNotFound, "%.200s is not implemented: this server has only PuppetDB's queries, under %s, and takes no commands", path, queryRoot)
	}
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		return refuse(http.StatusMethodNotAllowed, "%s takes only GET", path)
	}
	if err != nil {
		return err
	}
	body, err := json.Marshal(reply)
	if err == nil {
		writeJSON(w, http.StatusOK, body)
	}
	return err
}

// checkAnswering runs a query that finds nothing, which fails if no compiler answers or the list of nodes is damaged.
func (s *Service) checkAnswering(ctx context.Context) error {
	_, err := s.ask(ctx, api.Query{Text: "nodes[certname] { certname in [] }"})
	return err
}

func runningStatus() map[string]any {
	return map[string]any{
		"service_name":           statusName,
		"service_version":        apiVersion,
		"service_status_version": 1,
		"detail_level":           "info",
		"state":                  "running",
		"active_alerts":          []string{},
		"status":                 map[string]bool{"maintenance_mode?": false, "read_db_up?": true},
	}
}

// writeJSON states the body's length, so that a client can tell when a reply is cut short.
func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // It fails only if the client has gone.
}

// writeError tells the client of an error, and returns the status. As in PuppetDB, a 404 is JSON and the rest are text.
func writeError(w http.ResponseWriter, err error) (status int) {
	message := err.Error()
	fault, isFault := errors.AsType[*requestError](err)
	refusal, isRefusal := errors.AsType[*rpc.Refusal](err)
	switch {
	case isFault:
		status = fault.status
	case isRefusal:
		// A store is damaged, or a node could not gather a fact that the query needs.
		status = http.StatusInternalServerError
		message = refusal.Reason
	case errors.Is(err, context.DeadlineExceeded):
		status = http.StatusServiceUnavailable
		message = fmt.Sprintf("the query was not answered in the time allowed, which is at most %s", api.QueryTimeout)
	default:
		status = http.StatusServiceUnavailable
	}
	if status == http.StatusNotFound {
		body, _ := json.Marshal(map[string]string{"error": message}) // A map of strings always encodes.
		writeJSON(w, status, body)
		return status
	}
	w.Header().Set("Content-Type", "text/plain;charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, message+"\n") // It fails only if the client has gone.
	return status
}
