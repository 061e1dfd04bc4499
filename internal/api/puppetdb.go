package api

import (
	"encoding/json"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// QueryTimeout is how long one query of PuppetDB's API may take.
const QueryTimeout = time.Minute

// The calls that the puppetdb service makes for its clients, which are not on the bus.
var (
	// AnswerQuery has a compiler run a query, on the index that it also keeps for puppetdb_query.
	AnswerQuery = rpc.AdminCall[Query, QueryAnswer]("query", "answer", QueryTimeout)
	// AdmitQueryClient names the holder of a certificate. It is refused unless the certificate has [RoleQuery] and is not revoked.
	AdmitQueryClient = rpc.AdminCall[QueryClientCertificate, string]("puppetdb", "admit", rpc.QuickTimeout)
	// CertifyQueryServer certifies a key for a server of the API.
	CertifyQueryServer = rpc.AdminCall[QueryServerKey, QueryServerCertificate]("puppetdb", "certify", rpc.QuickTimeout)
)

// Query is the request of [AnswerQuery].
type Query struct {
	// Entity is empty if Text is a whole query, in PQL or as a JSON array that starts with "from".
	// Otherwise Text is empty, or a JSON array that is a filter or an "extract".
	Entity string `json:"entity,omitempty"`
	Text   string `json:"text,omitempty"`
	// Equal holds conditions that rows must meet as well as those of Text.
	Equal []FieldValue `json:"equal,omitempty"`
	// OrderBy, Limit and Offset replace those of Text, if they are set.
	OrderBy []Ordering `json:"order_by,omitempty"`
	Limit   *int       `json:"limit,omitempty"`
	Offset  *int       `json:"offset,omitempty"`
	// IncludeTotal asks for [QueryAnswer.Total].
	IncludeTotal bool `json:"include_total,omitempty"`
}

// FieldValue requires a field to equal a string.
type FieldValue struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// Ordering is one field by which rows are sorted.
type Ordering struct {
	Field      string `json:"field"`
	Descending bool   `json:"descending,omitempty"`
}

// QueryAnswer is the reply of [AnswerQuery].
type QueryAnswer struct {
	// Rows is a JSON array.
	Rows json.RawMessage `json:"rows,omitempty"`
	// Total is how many rows there would be with no limit and no offset.
	Total int `json:"total,omitempty"`
	// Invalid says what is wrong with the query. Nothing else is then set.
	Invalid string `json:"invalid,omitempty"`
}

// QueryClientCertificate is the request of [AdmitQueryClient].
type QueryClientCertificate struct {
	// Certificate is in DER.
	Certificate []byte `json:"certificate"`
}

// QueryServerKey is the request of [CertifyQueryServer].
type QueryServerKey struct {
	// PublicKey is in DER.
	PublicKey []byte `json:"public_key"`
	// Hosts are the names and addresses by which clients know the server.
	Hosts []string `json:"hosts"`
}

// QueryServerCertificate is the reply of [CertifyQueryServer]. The certificates are in DER.
type QueryServerCertificate struct {
	Certificate []byte `json:"certificate"`
	// ClientCA is the authority that signs credentials.
	ClientCA []byte `json:"client_ca"`
}
