package events

import "time"

// Certificate describes a certificate that was issued or, after a revocation, the newest of the revoked certificates.
type Certificate struct {
	// Name is the name of the node, or of the credentials.
	Name string `json:"name"`
	// Role is one of node, watch, run, admin, query and service.
	Role string `json:"role"`
	// Serial is in hexadecimal.
	Serial string `json:"serial"`
	// Fingerprint is the SHA-256 digest of the public key, in hexadecimal.
	Fingerprint string    `json:"fingerprint"`
	Expires     time.Time `json:"expires"`
	// By is the operator who decided, or who made the token.
	By string `json:"by,omitempty"`
	// Via is how a node enrolled: token, sign or autosign.
	Via string `json:"via,omitempty"`
}
