package web

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

type backupList struct {
	page[backup]
	// Problem says why the backups that are only on nodes may be missing.
	Problem string `json:"problem,omitempty"`
}

// listBackups lists the backups on the server, and the replaced files whose backups can only be on their nodes.
func (s *site) listBackups(ctx context.Context, r request) (backupList, error) {
	query := backupindex.Query{Node: strings.TrimSpace(r.FormValue("node")), RunID: r.FormValue("run")}
	onServer, err := api.ListBackups.Call(ctx, s.caller, query)
	if err != nil {
		return backupList{}, err
	}
	backups, historyErr := s.replacedFiles(ctx, query, onServer)
	for _, entry := range slices.Backward(onServer) {
		backups = append(backups, backup{Entry: entry})
	}
	backups = slices.DeleteFunc(backups, func(b backup) bool { return !mentions(r.FormValue("q"), b.Path) })
	slices.SortStableFunc(backups, func(a, b backup) int { return b.Time.Compare(a.Time) })
	shown := pageOf(r, "offset", backups)
	reportErr := s.confirmLocalBackups(ctx, shown.Rows)
	return backupList{page: shown, Problem: explain(cmp.Or(historyErr, reportErr))}, nil
}

// sendBackup sends content as a download, so that no browser takes it for a page.
func (s *site) sendBackup(w http.ResponseWriter, r request) error {
	node := r.PathValue("node")
	digest := r.PathValue("digest")
	entries, err := api.ListBackups.Call(r.Context(), s.caller, backupindex.Query{Node: node, SHA256: digest})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(entries, func(e backupindex.Entry) bool { return e.SHA256 == digest && e.Omitted == "" })
	if i < 0 {
		return failf(http.StatusNotFound, "the server has no backup of %s with the digest %.80s", node, digest)
	}
	holdsSecret := func(e backupindex.Entry) bool { return e.SHA256 == digest && e.Secret }
	if slices.ContainsFunc(entries, holdsSecret) {
		return failf(http.StatusForbidden, "this backup holds a secret, so only `bunraku bucket get` reads it")
	}
	entry := entries[i]
	s.Service.Log.Info().Str("name", r.person.Name).Str("node", node).Str("sha256", digest).Msg("read a backup in the console")
	content := blob.Join(blob.Ref{SHA256: entry.SHA256, Size: entry.Size}, func(index int) ([]byte, error) {
		allowWrite(w)
		return api.ReadBackup.Call(r.Context(), s.caller, api.BackupReadRequest{Backup: entry, Index: index})
	})
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	if sent, err := io.Copy(w, content); err != nil && sent == 0 {
		return err
	} else if err != nil {
		// Only a broken connection tells the browser that the download is not whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}
