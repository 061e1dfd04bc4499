package pki

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// Kind keeps apart holders that have the same name.
type Kind string

// The kinds of holder.
const (
	KindNode Kind = "node"
	// KindCredentials is an operator or a service.
	KindCredentials Kind = "credentials"
	// KindInternal is the kind for the credentials that [Authority.Internal] returns. Such a holder has no record.
	KindInternal Kind = "internal"
)

// ID names a holder of certificates.
type ID struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// String is also the holder's key in a bucket, and its user name on the bus.
func (id ID) String() string { return string(id.Kind) + "." + id.Name }

// Holder is the record of the certificates and revocations of one name. Copies of it can be merged in any order with
// the same result, and no merge undoes a revocation.
type Holder struct {
	ID
	// Certificates lists the oldest certificate first. For a node, only the newest is kept.
	Certificates []Certificate `json:"certificates,omitempty"`
	// RevokedThrough revokes every certificate with this stamp or an earlier one.
	RevokedThrough Stamp `json:"revoked_through,omitempty"`
	// FreedThrough is the stamp up to which certificates no longer reserve the name, so that another key may enrol
	// under it.
	FreedThrough Stamp `json:"freed_through,omitempty"`
	// Assigned lasts until the name is freed. It is not kept in a certificate extension, since a node can request any
	// extension for itself.
	Assigned Assignment `json:"assigned,omitzero"`
}

// Assignment is the environment that a token gave a node.
type Assignment struct {
	Environment string `json:"environment"`
	// Since is the stamp of the certificate that the token was used for.
	Since Stamp `json:"since"`
}

// Certificate is a certificate that JSON holds as DER.
type Certificate struct{ *x509.Certificate }

// MarshalJSON implements [json.Marshaler].
func (c Certificate) MarshalJSON() ([]byte, error) { return json.Marshal(c.Raw) }

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Certificate) UnmarshalJSON(text []byte) (err error) {
	var der []byte
	if err = json.Unmarshal(text, &der); err == nil {
		c.Certificate, err = x509.ParseCertificate(der)
	}
	return err
}

// Newest returns the latest certificate, or nil if the name is free.
func (h *Holder) Newest() *x509.Certificate {
	if len(h.Certificates) == 0 {
		return nil
	}
	return h.Certificates[len(h.Certificates)-1].Certificate
}

// Merge adds the contents of another copy of the record, and reports whether that changed the record.
func (h *Holder) Merge(other Holder) bool {
	before := *h
	h.ID = other.ID
	h.RevokedThrough = max(h.RevokedThrough, other.RevokedThrough)
	h.FreedThrough = max(h.FreedThrough, other.FreedThrough)
	// The later assignment wins. The names break a tie, so that the order of merging makes no difference.
	order := cmp.Or(
		cmp.Compare(other.Assigned.Since, h.Assigned.Since),
		cmp.Compare(other.Assigned.Environment, h.Assigned.Environment),
	)
	if order > 0 {
		h.Assigned = other.Assigned
	}
	if h.Assigned.Since <= h.FreedThrough {
		h.Assigned = Assignment{}
	}
	all := slices.DeleteFunc(slices.Concat(h.Certificates, other.Certificates), func(c Certificate) bool {
		return StampOf(c.SerialNumber) <= h.FreedThrough
	})
	slices.SortFunc(all, func(a, b Certificate) int {
		return cmp.Or(
			cmp.Compare(StampOf(a.SerialNumber), StampOf(b.SerialNumber)),
			a.NotBefore.Compare(b.NotBefore),
			a.SerialNumber.Cmp(b.SerialNumber),
			bytes.Compare(a.Raw, b.Raw),
		)
	})
	same := func(a, b Certificate) bool { return a.Equal(b.Certificate) }
	h.Certificates = slices.CompactFunc(all, same)
	if h.Kind == KindNode && len(h.Certificates) > 1 {
		h.Certificates = h.Certificates[len(h.Certificates)-1:]
	}
	stampsChanged := h.RevokedThrough != before.RevokedThrough || h.FreedThrough != before.FreedThrough
	certificatesChanged := !slices.EqualFunc(h.Certificates, before.Certificates, same)
	return stampsChanged || h.Assigned != before.Assigned || certificatesChanged
}

// Add merges one certificate, and reports whether that changed the record.
func (h *Holder) Add(c *x509.Certificate) bool {
	return h.Merge(Holder{ID: h.ID, Certificates: []Certificate{{c}}})
}

// Revoke revokes every certificate issued so far. With free, it also frees the name.
func (h *Holder) Revoke(free bool) {
	change := Holder{ID: h.ID, RevokedThrough: h.nextStamp()}
	if free {
		change.FreedThrough = change.RevokedThrough
	}
	h.Merge(change)
}

// nextStamp returns a stamp that is later than all in this record, even if this machine's clock is behind another's.
func (h *Holder) nextStamp() Stamp {
	stamp := max(Stamp(time.Now().UnixNano()), h.RevokedThrough+1)
	if newest := h.Newest(); newest != nil {
		stamp = max(stamp, StampOf(newest.SerialNumber)+1)
	}
	return stamp
}

// issue signs a client's certificate with the holder's name and next stamp, and adds it to the record.
func (h *Holder) issue(signer issuer, template *x509.Certificate, key crypto.PublicKey, lifetime time.Duration) (*x509.Certificate, error) {
	template.Subject.CommonName = h.Name
	template.SerialNumber = h.nextStamp().serial()
	certificate, err := signer.issue(template, key, lifetime, x509.ExtKeyUsageClientAuth)
	if err == nil {
		h.Add(certificate)
	}
	return certificate, err
}

// Revoked reports whether a holder's certificate has been revoked, here or by an adopted CA.
func (a *Authority) Revoked(h Holder, serial *big.Int) bool {
	return StampOf(serial) <= h.RevokedThrough || h.Kind == KindNode && a.adoptedRevoked[serial.Text(16)]
}

// Holders reads the folder's records of one kind.
func (a *Authority) Holders(kind Kind) ([]Holder, error) {
	dir := filepath.Join(a.dir, string(kind))
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var holders []Holder
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			h, err := readStored[Holder](filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			holders = append(holders, h)
		}
	}
	return holders, nil
}

// Keep merges a record into the folder's copy.
func (a *Authority) Keep(update Holder) error {
	return a.editHolder(update.ID, func(h *Holder) (bool, error) { return h.Merge(update), nil })
}

// holderPath returns a record's file. It uses a digest of the name, since the name may be too long for a file name.
func (a *Authority) holderPath(id ID) string {
	return filepath.Join(a.dir, string(id.Kind), rpc.Token(id.Name)+".json")
}

func (a *Authority) holder(id ID) (Holder, error) {
	h, err := readStored[Holder](a.holderPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return Holder{ID: id}, nil
	}
	return h, err
}

// editHolder changes a record under the folder's lock, and writes it if edit reports a change.
func (a *Authority) editHolder(id ID, edit func(*Holder) (changed bool, err error)) error {
	path := a.holderPath(id)
	return Locked(filepath.Dir(path), func() error {
		h, err := a.holder(id)
		if err != nil {
			return err
		}
		if changed, err := edit(&h); err != nil || !changed {
			return err
		}
		return writeStored(path, h)
	})
}
