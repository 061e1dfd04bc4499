package gateway

import (
	"bytes"
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// noteDecrypted remembers the values that were decrypted for a node's catalog, since Puppet's agent does not know to hide them
// in its report. They are kept only in memory, so that they reach no store.
func (s *Service) noteDecrypted(node string, encoded []byte) error {
	var c catalog.Catalog
	// Most catalogs have nothing decrypted, and so need not be read.
	if bytes.Contains(encoded, []byte(`"decrypted":[`)) {
		if err := c.UnmarshalJSON(encoded); err != nil {
			return err
		}
	}
	kept := &catalog.Catalog{Decrypted: c.Decrypted}
	for i, held := range secrets.HeldByEach(c.Decrypted, c.Resources) {
		if len(held) > 0 {
			kept.Resources = append(kept.Resources, &catalog.Resource{Ref: c.Resources[i].Ref})
		}
	}
	s.decrypted.Add(node, kept)
	return nil
}

// maskDecrypted hides in a report the values that [Service.noteDecrypted] has remembered for the node.
func (s *Service) maskDecrypted(node string, report *apply.Report) {
	holders, known := s.decrypted.Get(node)
	if !known || len(holders.Decrypted) == 0 {
		return
	}
	for _, status := range report.Resources {
		isThisResource := func(r *catalog.Resource) bool { return r.Ref == status.Ref() }
		if slices.ContainsFunc(holders.Resources, isThisResource) {
			hideOldValues(status)
		}
	}
	report.Mask(holders)
}

// hideOldValues removes the previous values and diffs of a resource that holds a secret. They may show an earlier secret, which
// the gateway does not know and so cannot mask.
func hideOldValues(status *apply.Status) {
	for i := range status.Events {
		event := &status.Events[i]
		event.Previous = secrets.Mark
		event.Diff = ""
		if event.Property != "" && event.Status != apply.EventFailure {
			event.Message = "changed " + secrets.Mark
		}
	}
}
