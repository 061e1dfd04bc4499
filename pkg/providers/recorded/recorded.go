// Package recorded replaces and removes managed files for providers. It first tells the run's
// ledger, which is the record by which a later run recognises hand edits.
package recorded

import (
	"crypto/sha256"
	"encoding/hex"
	"io"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// Replace is [safefs.Entry.Replace]. The ledger may be nil. If r.Write makes sure
// that the content has a certain SHA-256, giving that as sum saves computing it.
func Replace(ledger resource.Ledger, entry *safefs.Entry, r safefs.Replacement, sum string) error {
	if ledger == nil {
		return entry.Replace(r)
	}
	write := r.Write
	approve := r.Approve
	if sum == "" {
		r.Write = func(w io.Writer) error {
			digest := sha256.New()
			err := write(io.MultiWriter(w, digest))
			sum = hex.EncodeToString(digest.Sum(nil))
			return err
		}
	}
	var done func(replaced bool)
	r.Approve = func(temporary string) (err error) {
		if approve != nil {
			err = approve(temporary)
		}
		if err == nil {
			done, err = ledger.Replacing(entry.Path(), temporary, sum)
		}
		return err
	}
	err := entry.Replace(r)
	if done != nil {
		done(err == nil)
	}
	return err
}

// Removing is [resource.Ledger.Removing] for a ledger that may be nil.
func Removing(ledger resource.Ledger, entry *safefs.Entry) error {
	if ledger == nil {
		return nil
	}
	return ledger.Removing(entry.Path())
}
