package api

import (
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

// The bucket's calls.
var (
	// ReadContent asks for one chunk of a module file.
	ReadContent = rpc.NodeCall[ReadRequest, rpc.Chunk]("content", "read", rpc.QuickTimeout)
	// StoreBackup keeps an upload as a file's former content.
	StoreBackup = rpc.NodeCall[BackupRequest, rpc.Empty]("backup", "store", rpc.SlowTimeout)
	// ListOwnBackups returns the caller's backups that match, oldest first.
	ListOwnBackups = rpc.NodeCall[backupindex.Query, []backupindex.Entry]("backup", "list", rpc.SlowTimeout)
	// ReadOwnBackup asks for one chunk of one of the caller's backups.
	ReadOwnBackup = rpc.NodeCall[BackupReadRequest, rpc.Chunk]("backup", "read", rpc.QuickTimeout)
	// ListBackups returns any node's backups that match. It does not share the noun "backup", since a role that may make a call may
	// also use the large transfers of that call's noun.
	ListBackups = rpc.AdminCall[backupindex.Query, []backupindex.Entry]("backupindex", "list", rpc.SlowTimeout)
	// ReadBackup asks for one chunk of any node's backup.
	ReadBackup = rpc.AdminCall[BackupReadRequest, rpc.Chunk]("backup", "read", rpc.QuickTimeout)
	// PruneBackups applies the bucket's limits at once.
	PruneBackups = rpc.AdminCall[PruneRequest, backupindex.Pruning]("backup", "prune", rpc.SlowTimeout)
	// GrantContent lets a node read some content.
	GrantContent = rpc.AdminCall[GrantRequest, GrantReply]("content", "grant", rpc.QuickTimeout)
	// StoreContent keeps an upload as a module file.
	StoreContent = rpc.AdminCall[rpc.Staged, rpc.Empty]("content", "store", rpc.SlowTimeout)
	// StoreLargeContent is [StoreContent] for an upload that was sent with [rpc.Method.UploadLarge].
	StoreLargeContent = rpc.AdminCall[rpc.Staged, rpc.Empty]("content", "commit", rpc.SlowTimeout)
)

// ReadRequest is the request of [ReadContent].
type ReadRequest struct {
	SHA256 string `json:"sha256"`
	Ticket string `json:"ticket"`
	Index  int    `json:"index"`
}

// BackupRequest is the request of [StoreBackup].
type BackupRequest struct {
	Run
	Path   string     `json:"path"`
	Upload rpc.Staged `json:"upload"`
	// Details is the node's own entry. Its node, path, run, digest and size are not read.
	Details backupindex.Entry `json:"details,omitzero"`
}

// BackupReadRequest is the request of [ReadOwnBackup] and [ReadBackup].
type BackupReadRequest struct {
	// Backup is the entry exactly as a listing of backups returned it.
	Backup backupindex.Entry `json:"backup"`
	Index  int               `json:"index"`
}

// PruneRequest is the request of [PruneBackups].
type PruneRequest struct {
	Noop bool `json:"noop,omitempty"`
}

// GrantRequest is the request of [GrantContent].
type GrantRequest struct {
	Node    string   `json:"node"`
	Digests []string `json:"digests"`
}

// GrantReply is the reply of [GrantContent].
type GrantReply struct {
	// Tickets holds, by digest, the proof that the node may read the content.
	Tickets map[string]string `json:"tickets"`
	// Missing are the digests that the bucket has yet to be given.
	Missing []string      `json:"missing,omitempty"`
	Limits  ContentLimits `json:"limits"`
}

// ContentLimits say where the bucket keeps content of each size.
type ContentLimits struct {
	// MaxReplicated is the largest size for JetStream.
	MaxReplicated int64 `json:"max_replicated"`
	// HasFolder says that there is a place for larger content.
	HasFolder bool `json:"has_folder"`
}

// Check refuses a size for which the bucket has no place.
func (l ContentLimits) Check(size int64) error {
	if size > l.MaxReplicated && !l.HasFolder {
		return rpc.Refuse("it has %d bytes, and content over %d bytes needs a folder that the bucket's instances share (--content-dir)", size, l.MaxReplicated)
	}
	return nil
}
