package bus

// The certificate authority's calls.
var (
	// DescribeCertificate asks what a node's certificate says. It is refused for a node that has none.
	DescribeCertificate = adminCall[NodeName, Certified]("certificate", "describe", quickCall)
	// PurgeCertificate revokes a node's certificates, disconnects it, and frees its name.
	// It succeeds for a node that has none.
	PurgeCertificate = adminCall[NodeName, Empty]("certificate", "purge", quickCall)
)

// Certified is the reply of [DescribeCertificate].
type Certified struct {
	// Extensions are those of $trusted['extensions'], in the certificate's order.
	Extensions []Extension `json:"extensions,omitempty"`
}

// Extension is a certificate's extension, by Puppet's short name or else its OID.
type Extension struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
