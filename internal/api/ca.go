package api

import (
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The certificate authority's calls.
var (
	// DescribeCertificate returns the details of a node's certificate. It is refused for a node that has no certificate.
	DescribeCertificate = rpc.AdminCall[NodeName, Certified]("certificate", "describe", rpc.QuickTimeout)
	// DescribeCredentials returns the certificates of an operator or a service, oldest first.
	DescribeCredentials = rpc.AdminCall[CredentialsName, []CertificateSummary]("certificate", "credentials", rpc.QuickTimeout)
	// PurgeCertificate revokes a node's certificates, disconnects it, and frees its name.
	// It succeeds for a node that has none.
	PurgeCertificate = rpc.AdminCall[NodeName, rpc.Empty]("certificate", "purge", rpc.QuickTimeout)
	// ListCertificates returns waiting requests, nodes' certificates and credentials.
	ListCertificates = rpc.AdminCall[rpc.Empty, []CertificateSummary]("certificate", "list", rpc.QuickTimeout)
	// SignRequest signs a waiting request.
	SignRequest = rpc.AdminCall[Signing, CertificateSummary]("certificate", "sign", rpc.QuickTimeout)
	// RejectRequest drops a waiting request.
	RejectRequest = rpc.AdminCall[NodeName, rpc.Empty]("certificate", "reject", rpc.QuickTimeout)
	// RevokeCertificates revokes all the certificates of a name, and disconnects their holder. A node's name stays taken.
	RevokeCertificates = rpc.AdminCall[Revocation, rpc.Empty]("certificate", "revoke", rpc.QuickTimeout)
	// IssueCredentials certifies an operator's or a service's key.
	IssueCredentials = rpc.AdminCall[CredentialsRequest, IssuedCredentials]("certificate", "issue", rpc.QuickTimeout)

	// CreateToken makes a token with which one node can enrol.
	CreateToken = rpc.AdminCall[TokenRequest, CreatedToken]("token", "create", rpc.QuickTimeout)
	// ListTokens returns the tokens that have not expired.
	ListTokens = rpc.AdminCall[rpc.Empty, []TokenSummary]("token", "list", rpc.QuickTimeout)
	// DeleteToken withdraws a token.
	DeleteToken = rpc.AdminCall[TokenID, rpc.Empty]("token", "delete", rpc.QuickTimeout)

	// RenewCertificate gives a node a later certificate with the same key and extensions.
	RenewCertificate = rpc.NodeCall[NodeCertificate, NodeCertificate]("identity", "renew", rpc.QuickTimeout)
)

// The types of the two events of an enrolment, which is no [rpc.Method] since its caller has no name yet.
const (
	TypeEnrolRequest events.Type = "bunraku.enrolment.requested.v1"
	TypeEnrolReply   events.Type = "bunraku.enrolment.answered.v1"
)

// EnrolRequest is the request that a client with no certificate sends, on its subject under [EnrolPrefix].
type EnrolRequest struct {
	// Request is a certificate request in DER.
	Request []byte `json:"request"`
	Token   string `json:"token,omitempty"`
	// Held, in place of Request, is the certificate that a node already has, in DER. The node then asks only whether
	// it is revoked, since the bus gives no reason when it refuses a connection.
	Held []byte `json:"held,omitempty"`
}

// EnrolReply has exactly one field set, or none if the request is waiting to be signed.
type EnrolReply struct {
	// Certificate is in DER.
	Certificate []byte `json:"certificate,omitempty"`
	Refused     string `json:"refused,omitempty"`
	// Later is why the request must be sent again.
	Later string `json:"later,omitempty"`
	// Revoked is the answer to a request that sets [EnrolRequest.Held].
	Revoked bool `json:"revoked,omitempty"`
}

// NodeCertificate is a certificate in DER.
type NodeCertificate struct {
	Certificate []byte `json:"certificate"`
}

// The states of a [CertificateSummary].
const (
	CertificateWaiting = "waiting"
	CertificateValid   = "valid"
	CertificateExpired = "expired"
	CertificateRevoked = "revoked"
)

// CertificateSummary is a line of `bunraku ca list`.
type CertificateSummary struct {
	Name  string `json:"name"`
	Role  Role   `json:"role"`
	State string `json:"state"`
	// Fingerprint is the fingerprint of the public key, which a request and its certificates share.
	Fingerprint string      `json:"fingerprint"`
	Serial      string      `json:"serial,omitempty"`
	Expires     time.Time   `json:"expires"`
	Extensions  []Extension `json:"extensions,omitempty"`
}

// CredentialsName is the request of [DescribeCredentials].
type CredentialsName struct {
	Name string `json:"name"`
}

// Signing is the request of [SignRequest].
type Signing struct {
	Node string `json:"node"`
	// Fingerprint, if given, must be the waiting key's.
	Fingerprint                  string `json:"fingerprint,omitempty"`
	AllowAuthorizationExtensions bool   `json:"allow_authorization_extensions,omitempty"`
}

// Revocation is the request of [RevokeCertificates].
type Revocation struct {
	Name string `json:"name"`
	// Credentials says that the name is an operator's or a service's, and not a node's.
	Credentials bool `json:"credentials,omitempty"`
}

// CredentialsRequest is the request of [IssueCredentials].
type CredentialsRequest struct {
	// Request is a certificate request in DER, which has the name.
	Request []byte `json:"request"`
	Role    Role   `json:"role"`
	// Lifetime is zero for the role's default.
	Lifetime time.Duration `json:"lifetime,omitempty"`
}

// IssuedCredentials is the reply of [IssueCredentials]. The certificates are in DER.
type IssuedCredentials struct {
	Certificate []byte `json:"certificate"`
	BusCA       []byte `json:"bus_ca"`
	// QueryServerCA is the authority of the servers that [RoleQuery] connects to.
	QueryServerCA []byte   `json:"query_server_ca,omitempty"`
	Servers       []string `json:"servers"`
}

// TokenRequest is the request of [CreateToken].
type TokenRequest struct {
	// Certname, if given, is the only name that the token enrols.
	Certname string `json:"certname,omitempty"`
	// Extensions go into the certificate. Each replaces any extension of the same name that the node asks for.
	Extensions []Extension `json:"extensions,omitempty"`
	// Environment, if given, is the node's default environment.
	Environment string `json:"environment,omitempty"`
	// Lifetime is zero for a day.
	Lifetime time.Duration `json:"lifetime,omitempty"`
}

// TokenID names a token without giving it away.
type TokenID struct {
	ID string `json:"id"`
}

// TokenSummary is a line of `bunraku ca token list`.
type TokenSummary struct {
	ID          string      `json:"id"`
	Certname    string      `json:"certname,omitempty"`
	Extensions  []Extension `json:"extensions,omitempty"`
	Environment string      `json:"environment,omitempty"`
	Expires     time.Time   `json:"expires"`
	CreatedBy   string      `json:"created_by"`
	// UsedBy is the node that has enrolled with it.
	UsedBy string `json:"used_by,omitempty"`
}

// CreatedToken is the reply of [CreateToken].
type CreatedToken struct {
	TokenSummary
	Token string `json:"token"`
	// Servers are the addresses at which nodes reach the bus.
	Servers []string `json:"servers"`
}

// Certified is the reply of [DescribeCertificate].
type Certified struct {
	// Extensions are the entries of $trusted['extensions'], in the certificate's order.
	Extensions []Extension `json:"extensions,omitempty"`
	// Environment is the environment that the node's token carried, if any.
	Environment string `json:"environment,omitempty"`
}

// Extension is a certificate's extension, by Puppet's short name or else its OID.
type Extension struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
