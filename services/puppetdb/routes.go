package puppetdb

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
)

const queryRoot = "/pdb/query/v4"

// replyShape says how the rows of an answer become a reply.
type replyShape int

const (
	allRows replyShape = iota
	// oneRow is the only row, as an object.
	oneRow
	// namesOnly is the field "name" of each row.
	namesOnly
	// nestedData is the content of one nested field of the only row.
	nestedData
)

// route is the meaning of a path under [queryRoot].
type route struct {
	// entity is empty for the root, whose query names one.
	entity string
	// equal holds the conditions that the path adds to the query.
	equal []api.FieldValue
	// subject is the node, environment or report that the path is about, if any. Unless the subject exists, the reply is a 404.
	subject *subject
	shape   replyShape
	// nestedField is the field of the shape nestedData.
	nestedField string
}

// subject is one row that a path names, such as the node in /nodes/web1/facts.
type subject struct {
	entity string
	key    api.FieldValue
}

// parseRoute reads the part of a path that follows [queryRoot], which is still escaped.
func parseRoute(path string) (route, error) {
	if path == "" {
		return route{}, nil
	}
	parts := strings.Split(path, "/")
	for i, part := range parts {
		unescaped, err := url.PathUnescape(part)
		if err != nil {
			return route{}, refuse(http.StatusBadRequest, "the path is malformed: %v", err)
		}
		parts[i] = unescaped
	}
	found, isKnown := routeOf(parts[0], parts[1:])
	if !isKnown {
		return route{}, refuse(http.StatusNotFound, "the endpoint %s/%.200s is not implemented", queryRoot, path)
	}
	return found, nil
}

// routeOf returns the route of a path, given its first part and the parts after that.
func routeOf(endpoint string, rest []string) (found route, isKnown bool) {
	switch endpoint {
	case "facts":
		return routeByFields(endpoint, rest, "name", "value"), true
	case "resources":
		return routeByFields(endpoint, rest, "type", "title"), true
	case "inventory", "edges", "events":
		return route{entity: endpoint}, len(rest) == 0
	case "fact-names":
		return route{entity: endpoint, shape: namesOnly}, len(rest) == 0
	case "nodes", "factsets", "catalogs", "environments", "reports":
		if len(rest) == 0 {
			return route{entity: endpoint}, true
		}
		return routeOfSubject(endpoint, rest[0], rest[1:])
	}
	return route{}, false
}

// routeByFields returns the route of a path such as /resources/TYPE/TITLE. first and second name the fields that its
// values must equal. The second value may hold slashes.
func routeByFields(entity string, values []string, first, second string) route {
	found := route{entity: entity}
	if len(values) > 0 {
		found.equal = append(found.equal, api.FieldValue{Field: first, Value: values[0]})
	}
	if len(values) > 1 {
		found.equal = append(found.equal, api.FieldValue{Field: second, Value: strings.Join(values[1:], "/")})
	}
	return found
}

// routeOfSubject returns the route of a path that names one row, and perhaps something that belongs to it.
func routeOfSubject(entity, name string, rest []string) (found route, isKnown bool) {
	// keyField names the row, childField is the field by which its children refer to it, and children are their endpoints.
	keyField := "certname"
	childField := "certname"
	var children []string
	switch entity {
	case "nodes":
		children = []string{"facts", "resources"}
	case "catalogs":
		children = []string{"edges", "resources"}
	case "environments":
		keyField = "name"
		childField = "environment"
		children = []string{"facts", "resources", "reports", "events"}
	case "reports":
		keyField = "hash"
		childField = "report"
		children = []string{"events"}
	}
	named := &subject{entity: entity, key: api.FieldValue{Field: keyField, Value: name}}
	found = route{entity: entity, equal: []api.FieldValue{named.key}, subject: named}
	switch tail := strings.Join(rest, "/"); {
	case len(rest) == 0:
		found.shape = oneRow
		return found, true
	case entity == "factsets":
		// PuppetDB answers this with a list of the one factset, and not with its facts.
		return found, tail == "facts"
	case entity == "reports" && (tail == "logs" || tail == "metrics"):
		found.shape = nestedData
		found.nestedField = tail
		return found, true
	case !slices.Contains(children, rest[0]):
		return found, false
	}
	found, isKnown = routeOf(rest[0], rest[1:])
	found.equal = append(found.equal, api.FieldValue{Field: childField, Value: name})
	if found.subject == nil {
		found.subject = named
	}
	return found, isKnown
}
