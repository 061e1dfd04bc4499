package api

import "github.com/bunraku-project/bunraku/internal/bus/rpc"

// The calls that the gateway makes of the certificate authority, for clients that are not on the bus.
var (
	// AdmitNode names the node that holds a certificate. The call is refused in every case in which the bus would not accept
	// the certificate as a node's.
	AdmitNode = rpc.AdminCall[NodeCertificate, NodeName]("gateway", "admit", rpc.QuickTimeout)
	// RelayEnrolment is an enrolment under the same policy and limits as on the bus.
	RelayEnrolment = rpc.AdminCall[EnrolRequest, EnrolReply]("gateway", "enrol", rpc.QuickTimeout)
	// FindCertificate returns a node's certificate, which is empty if it has none or it is revoked.
	FindCertificate = rpc.AdminCall[NodeName, NodeCertificate]("gateway", "find", rpc.QuickTimeout)
	// CertifyGateway certifies a key for a server that Puppet's agents trust.
	CertifyGateway = rpc.AdminCall[GatewayKey, GatewayCertificate]("gateway", "certify", rpc.QuickTimeout)
	// DescribeTrust returns the authorities and revocation lists that a Puppet agent needs to verify the gateway and itself.
	DescribeTrust = rpc.AdminCall[rpc.Empty, Trust]("gateway", "trust", rpc.QuickTimeout)
)

// PuppetAgent starts the [Presence.Version] of a node that runs Puppet's agent.
const PuppetAgent = "puppet "

// GatewayKey is the request of [CertifyGateway].
type GatewayKey struct {
	// PublicKey is in DER.
	PublicKey []byte `json:"public_key"`
	// Hosts are the names and addresses by which agents know the gateway.
	Hosts []string `json:"hosts"`
}

// GatewayCertificate is the reply of [CertifyGateway].
type GatewayCertificate struct {
	// Certificate is in DER.
	Certificate []byte `json:"certificate"`
	// NodeCAs are the authorities of nodes, in PEM.
	NodeCAs []byte `json:"node_cas"`
}

// Trust is the reply of [DescribeTrust], in PEM.
type Trust struct {
	// Authorities are the CA certificates for nodes, with any parent CAs above them.
	Authorities []byte `json:"authorities"`
	// RevocationLists has one for each of the authorities.
	RevocationLists []byte `json:"revocation_lists"`
}
