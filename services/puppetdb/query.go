package puppetdb

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
)

// noRows is the answer to a query that finds nothing.
const noRows = "[]"

// answerQuery writes the reply to a query. It has the whole answer before it writes anything, so a failure never leaves
// the client with a part of one.
func (s *Service) answerQuery(ctx context.Context, w http.ResponseWriter, target route, asked parameters) error {
	query, err := target.complete(asked.query)
	if err != nil {
		return err
	}
	if asked.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, asked.timeout)
		defer cancel()
	}
	select {
	case s.querySlots <- struct{}{}:
		defer func() { <-s.querySlots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	answer, err := s.ask(ctx, query)
	if err != nil {
		return err
	}
	if string(answer.Rows) == noRows && target.subject != nil {
		if err := s.checkExists(ctx, *target.subject); err != nil {
			return err
		}
	}
	body, err := target.reshape(answer.Rows)
	if err != nil {
		return err
	}
	if asked.isPretty {
		var indented bytes.Buffer
		if err := json.Indent(&indented, body, "", "  "); err != nil {
			return err
		}
		body = indented.Bytes()
	}
	if query.IncludeTotal {
		w.Header().Set("X-Records", strconv.Itoa(answer.Total))
	}
	writeJSON(w, http.StatusOK, body)
	return nil
}

// complete adds to a query the entity and the conditions that the request's path implies.
func (r route) complete(query api.Query) (api.Query, error) {
	switch {
	case r.entity == "" && strings.TrimSpace(query.Text) == "":
		return query, badRequest("%s needs the parameter query", queryRoot)
	case r.shape == namesOnly && query.Text != "":
		return query, badRequest("fact-names takes no query")
	case r.shape == nestedData:
		hasPaging := query.Limit != nil || query.Offset != nil || query.OrderBy != nil || query.IncludeTotal
		if query.Text != "" || hasPaging {
			return query, badRequest("a report's %s take no query and no paging", r.nestedField)
		}
		query.Text = extract(r.nestedField)
	}
	query.Entity = r.entity
	query.Equal = r.equal
	return query, nil
}

// extract returns the query that selects one field. The name is one of this package's own, and needs no escaping.
func extract(field string) string { return `["extract", "` + field + `"]` }

// ask sends a query to a compiler, which runs it.
func (s *Service) ask(ctx context.Context, query api.Query) (api.QueryAnswer, error) {
	answer, err := api.AnswerQuery.Call(ctx, s.bus.Caller(), query)
	if err == nil && answer.Invalid != "" {
		err = badRequest("%s", answer.Invalid)
	}
	return answer, err
}

// checkExists fails with a 404 unless the subject of a path exists.
func (s *Service) checkExists(ctx context.Context, named subject) error {
	query := api.Query{Entity: named.entity, Text: extract(named.key.Field), Equal: []api.FieldValue{named.key}}
	answer, err := s.ask(ctx, query)
	if err == nil && string(answer.Rows) == noRows {
		return named.notFound()
	}
	return err
}

func (named subject) notFound() error {
	return refuse(http.StatusNotFound, "there is no %s %.300q", strings.TrimSuffix(named.entity, "s"), named.key.Value)
}

// reshape turns the rows of an answer into the reply that the route has.
func (r route) reshape(rows json.RawMessage) ([]byte, error) {
	if r.shape == allRows {
		return rows, nil
	}
	var parsed []map[string]json.RawMessage
	if err := json.Unmarshal(rows, &parsed); err != nil {
		return nil, err
	}
	switch {
	case r.shape == namesOnly:
		names := make([]json.RawMessage, len(parsed))
		for i, row := range parsed {
			names[i] = row["name"]
		}
		return json.Marshal(names)
	case len(parsed) == 0:
		return nil, r.subject.notFound()
	case len(parsed) > 1:
		// Nodes choose the IDs of their runs, so two nodes may use the same ID.
		return nil, refuse(http.StatusConflict, "%d %s have the %s %.300q: query them by certname too", len(parsed), r.entity, r.subject.key.Field, r.subject.key.Value)
	case r.shape == nestedData:
		var nested struct{ Data json.RawMessage }
		err := json.Unmarshal(parsed[0][r.nestedField], &nested)
		return nested.Data, err
	default:
		return json.Marshal(parsed[0])
	}
}
