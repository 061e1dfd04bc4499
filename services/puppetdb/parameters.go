package puppetdb

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
)

// parameters are the parameters of a request, apart from its path.
type parameters struct {
	query    api.Query
	isPretty bool
	// timeout is zero unless the client wants less time than it would get.
	timeout time.Duration
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

// readParameters reads the parameters in the URL, and for a POST also those in the body.
func readParameters(w http.ResponseWriter, r *http.Request) (p parameters, err error) {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return p, badRequest("the URL's parameters are malformed: %v", err)
	}
	if r.Method == http.MethodPost {
		if err := addBody(given, http.MaxBytesReader(w, r.Body, maxRequest)); err != nil {
			return p, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if len(given[name]) > 1 {
			return p, badRequest("the parameter %.40q is given more than once", name)
		}
		if err := p.set(name, given.Get(name)); err != nil {
			return p, err
		}
	}
	return p, nil
}

// addBody adds the members of a JSON object, as a URL would have them. Clients send a query both as an array and as a
// string that holds one, and likewise the other parameters.
func addBody(given url.Values, body io.Reader) error {
	text, err := io.ReadAll(body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxRequest>>20)
	}
	if err != nil {
		return badRequest("the body could not be read: %v", err)
	}
	var members map[string]json.RawMessage
	if len(text) > 0 && json.Unmarshal(text, &members) != nil {
		return badRequest(`the body must be a JSON object, such as {"query": "nodes {}"}`)
	}
	for name, member := range members {
		if string(member) == "null" {
			continue
		}
		var value string
		// A member that is not a string is kept as its JSON.
		if json.Unmarshal(member, &value) != nil {
			value = string(member)
		}
		given.Add(name, value)
	}
	return nil
}

func (p *parameters) set(name, value string) (err error) {
	switch name {
	case "query":
		p.query.Text = value
	case "limit":
		p.query.Limit, err = parseCount(name, value, 1)
	case "offset":
		p.query.Offset, err = parseCount(name, value, 0)
	case "order_by":
		p.query.OrderBy, err = parseOrderBy(value)
	case "include_total":
		p.query.IncludeTotal, err = parseFlag(name, value)
	case "pretty":
		p.isPretty, err = parseFlag(name, value)
	case "timeout":
		p.timeout, err = parseTimeout(value)
	case "origin":
		// It only labels the query in PuppetDB's log.
	default:
		err = badRequest("the parameter %.40q is not supported", name)
	}
	return err
}

func parseCount(name, value string, least int) (*int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least {
		return nil, badRequest("%s must be a whole number of %d or more, not %.40q", name, least, value)
	}
	return &n, nil
}

func parseFlag(name, value string) (bool, error) {
	flag, err := strconv.ParseBool(value)
	if err != nil {
		return false, badRequest("%s must be true or false, not %.40q", name, value)
	}
	return flag, nil
}

func parseTimeout(value string) (time.Duration, error) {
	seconds, err := strconv.ParseFloat(value, 64)
	// The comparison is negated so that NaN is refused too.
	if err != nil || !(seconds >= 0) {
		return 0, badRequest("timeout must be a number of seconds, not %.40q", value)
	}
	seconds = min(seconds, api.QueryTimeout.Seconds())
	return time.Duration(seconds * float64(time.Second)), nil
}

func parseOrderBy(value string) (orderBy []api.Ordering, err error) {
	var written []struct{ Field, Order string }
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&written) != nil {
		return nil, badRequest(`order_by must be a JSON array such as [{"field": "certname", "order": "desc"}], not %.80q`, value)
	}
	for _, by := range written {
		order := strings.ToLower(by.Order)
		if order != "" && order != "asc" && order != "desc" {
			return nil, badRequest("an order in order_by must be asc or desc, not %.40q", by.Order)
		}
		orderBy = append(orderBy, api.Ordering{Field: by.Field, Descending: order == "desc"})
	}
	return orderBy, nil
}
