package gateway

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/services/gateway/internal/mounts"
)

// maxCatalogRequest has room for the largest facts, which an agent escapes twice.
const maxCatalogRequest = 40 << 20

// getNode answers with the node's environment, which is the only part of the node object that an agent reads.
func (s *Service) getNode(r *request) error {
	plugins, err := api.ListPlugins.Call(r.ctx, r.caller, api.PluginsRequest{Environment: r.query.Get("environment")})
	if err != nil {
		return err
	}
	if plugins.Environment == "" {
		return fail(http.StatusInternalServerError, "%s could not be classified; the request for its catalog will say why", r.node)
	}
	return r.replyJSON(map[string]string{"name": r.node, "environment": plugins.Environment})
}

func (s *Service) postCatalog(r *request) error {
	body, err := s.readBody(r, maxCatalogRequest)
	if err != nil {
		return err
	}
	compileRequest, err := r.parseCatalogRequest(body)
	if err != nil {
		return err
	}
	// As with Bunraku's agent, the fleet does not count as paused if the dispatcher cannot be reached.
	next, err := api.NextRun.Call(r.ctx, r.caller, api.NextRunRequest{Leaving: true})
	isPaused := err == nil && next.Paused != ""
	if isPaused && !compileRequest.Noop {
		return fail(http.StatusServiceUnavailable, "the fleet is paused (%s), so only a noop run gets a catalog", next.Paused)
	}
	reply, err := api.CompileCatalog.Call(r.ctx, r.caller, compileRequest)
	if err != nil {
		return err
	}
	if reply.Error != nil {
		return fail(http.StatusInternalServerError, "%s", reply.Error.Message)
	}
	if reply.Redirect {
		s.cfg.Log.Warn().Str("node", r.node).Str("missing", compileRequest.Environment).Str("environment", reply.Environment).
			Msg("sent a node to another environment, because the one that it asked for does not exist")
		// An agent never applies a catalog of another environment than it asked for. It syncs that environment's plugins and asks again.
		return r.replyJSON(map[string]string{"name": r.node, "environment": reply.Environment})
	}
	contentType := typeRichJSON
	if !strings.Contains(r.Header.Get("Accept"), typeRichJSON) {
		contentType = typeJSON
		// In Puppet's rich data, this key marks a value that plain JSON cannot hold.
		if bytes.Contains(reply.Catalog, []byte(`{"__ptype":`)) {
			return fail(http.StatusNotAcceptable, "the catalog has values, such as Deferred, that need rich_data = true on the agent")
		}
	}
	// The agent asks for the catalog's files in later requests, which are answered from this listing.
	listing := mounts.Modules(reply.Sources, reply.Absent)
	if err := s.listings.Put(r.ctx, r.modulesKey(reply.Environment), listing); err != nil {
		return err
	}
	if err := s.noteDecrypted(r.node, reply.Catalog); err != nil {
		return err
	}
	s.noteRun(r, "", func(latest *latestRuns) { latest.Open = compileRequest.RunID })
	// The node may have been revoked during the compile.
	if err := s.admit(r.ctx, r); err != nil {
		return err
	}
	r.reply(http.StatusOK, contentType, reply.Catalog)
	return nil
}

func (r *request) parseCatalogRequest(body []byte) (compileRequest api.CatalogRequest, err error) {
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return compileRequest, fail(http.StatusBadRequest, "the body is not a form: %v", err)
	}
	if format := form.Get("facts_format"); format != typeJSON {
		return compileRequest, fail(http.StatusUnsupportedMediaType, "facts are read only as JSON, not %.40q: leave preferred_serialization_format at json", format)
	}
	var facts struct {
		Name   string          `json:"name"`
		Values json.RawMessage `json:"values"`
	}
	var known struct {
		Noop json.RawMessage `json:"clientnoop"`
	}
	// An agent escapes its facts twice, and parsing the form has undone that once.
	text, err := url.QueryUnescape(form.Get("facts"))
	if err == nil {
		err = json.Unmarshal([]byte(text), &facts)
	}
	if err == nil {
		err = json.Unmarshal(facts.Values, &known)
	}
	if err != nil {
		return compileRequest, fail(http.StatusBadRequest, "the facts are malformed: %v", err)
	}
	id, err := uuid.Parse(form.Get("transaction_uuid"))
	if err != nil {
		id = uuid.New() // Only `puppet agent` sends a transaction UUID.
	}
	compileRequest = api.CatalogRequest{
		Run:         api.Run{RunID: id.String()},
		Environment: r.query.Get("environment"),
		Noop:        string(known.Noop) == "true",
		Facts:       facts.Values,

		MayRedirect:           form.Get("check_environment") == "true",
		ConfiguredEnvironment: form.Get("configured_environment"),
	}
	if form.Has("environment") {
		compileRequest.Environment = form.Get("environment")
	}
	return compileRequest, r.checkName("set of facts", facts.Name)
}
