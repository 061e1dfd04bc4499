package gateway

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

// backupKey identifies a backup, as the path of a request names it. Its file may be empty.
type backupKey struct{ algorithm, digest, file string }

// backupKey parses the rest of the path, which is ALGORITHM/DIGEST and perhaps the name of the file.
func (r *request) backupKey() (k backupKey, err error) {
	var rest string
	k.algorithm, rest, _ = strings.Cut(r.key, "/")
	k.digest, k.file, _ = strings.Cut(rest, "/")
	sum := newHash(k.algorithm)
	if raw, err := hex.DecodeString(k.digest); err != nil || sum == nil || len(raw) != sum.Size() {
		return k, fail(http.StatusBadRequest, "%.200q does not start with an algorithm and a digest", r.key)
	}
	k.digest = strings.ToLower(k.digest)
	// Cutting the path took the file's first slash. A path that starts with a drive letter is absolute without one.
	if k.file != "" && k.file[0] != '/' && !strings.HasPrefix(k.file[1:], ":/") {
		k.file = "/" + k.file
	}
	return k, nil
}

// findBackup looks for a backup among the node's own. If the request names a file, only that file's latest backup counts, so
// that the agent sends a backup again when a file has gone back to earlier content.
func (s *Service) findBackup(r *request) (none backupindex.Entry, err error) {
	k, err := r.backupKey()
	if err != nil {
		return none, err
	}
	if k.algorithm != "sha256" {
		return none, fail(http.StatusNotFound, "backups are found by sha256, not %s", k.algorithm)
	}
	query := backupindex.Query{Exact: true}
	query.Path, query.RawPath = backupindex.SplitPath(k.file)
	if k.file == "" {
		query.SHA256 = k.digest
	}
	entries, err := api.ListOwnBackups.Call(r.ctx, r.caller, query)
	if err != nil {
		return none, err
	}
	if len(entries) > 0 {
		latest := entries[len(entries)-1]
		isSameFile := k.file == "" || latest.File() == k.file
		if isSameFile && latest.SHA256 == k.digest {
			return latest, nil
		}
	}
	return none, fail(http.StatusNotFound, "%s has no such backup", r.node)
}

func (s *Service) headBackup(r *request) error {
	entry, err := s.findBackup(r)
	if err == nil {
		r.begin(http.StatusOK, typeBinary, entry.Size)
	}
	return err
}

func (s *Service) getBackup(r *request) error {
	if r.query.Get("diff_with") != "" || r.query.Get("list_all") != "" {
		return fail(http.StatusBadRequest, "the gateway neither compares nor lists backups: use `bunraku bucket`")
	}
	entry, err := s.findBackup(r)
	if err != nil {
		return err
	}
	return s.send(r, blob.Ref{SHA256: entry.SHA256, Size: entry.Size}, func(ctx context.Context, index int) ([]byte, error) {
		return api.ReadOwnBackup.Call(ctx, r.caller, api.BackupReadRequest{Backup: entry, Index: index})
	})
}

func (s *Service) putBackup(r *request) error {
	k, err := r.backupKey()
	if err != nil {
		return err
	}
	body, err := s.openBody(r, rpc.MaxTransfer)
	if err != nil {
		return err
	}
	sum := newHash(k.algorithm)
	upload, err := api.StoreBackup.Upload(r.ctx, r.caller, io.TeeReader(body, sum))
	if err != nil {
		return err
	}
	defer api.StoreBackup.Drop(r.caller, upload)
	if hex.EncodeToString(sum.Sum(nil)) != k.digest {
		return fail(http.StatusBadRequest, "the content does not have the digest that the path gives")
	}
	// The node may have been revoked during the upload.
	if err := s.admit(r.ctx, r); err != nil {
		return err
	}
	latest, _, err := s.runs.Get(r.ctx, r.nodeKey())
	if err != nil {
		return err
	}
	// The request does not name a run, so the backup goes with the run that is under way, if there is one.
	runID := cmp.Or(latest.Open, uuid.NewString())
	stored := api.BackupRequest{Run: api.Run{RunID: runID}, Upload: upload}
	stored.Path, stored.Details.RawPath = backupindex.SplitPath(k.file)
	if _, err = api.StoreBackup.Call(r.ctx, r.caller, stored); err == nil {
		r.reply(http.StatusOK, typeBinary, nil)
	}
	return err
}
