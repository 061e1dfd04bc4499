package resource

import (
	"context"
	"io"
	"io/fs"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Host holds the services that a run gives its providers: the facts, the catalog, the log and more.
type Host struct {
	Facts   *value.Hash
	Catalog Catalog
	// Run is nil if resources are only being inspected, and not applied.
	Run Run
	Log Logger
	// Content serves puppet:/// addresses. It is nil if the run has no such source.
	Content ContentSource
	// FileServer serves the addresses that name a server. It is nil if the run can reach none.
	FileServer FileServer
	// Backups keeps the old content of files. It is nil if the run has nowhere to keep backups.
	Backups BackupSink
	// Ledger records the files that the run manages. It is nil if the run keeps no such record.
	Ledger Ledger
	// Secrets is nil if resources are only being inspected, and not applied.
	Secrets Secrets
	// StateDir is where a provider may keep a file from run to run. It is empty if the run keeps nothing.
	StateDir string
	// LibDirs are the lib folders of the environment and its modules.
	LibDirs []string
	// Changes is a counter that goes up before and after every change and refresh, of any type. A provider may cache the data that it has
	// read from the machine for as long as the counter stays the same.
	Changes int
	// Additions goes up whenever a resource joins the Catalog after the run has begun.
	Additions int
}

// Catalog is a provider's view of the run, generated resources included. The resources that it returns must not be modified.
type Catalog interface {
	// Find returns the resource that has ref's title as its title, an alias or its identity.
	Find(ref catalog.Ref) (*catalog.Resource, bool)
	// OfType returns the resources of a type, in the order of declaration.
	OfType(typeName string) []*catalog.Resource
	// Provider returns the schema of a type and this run's provider for it, or says why there is none.
	Provider(typeName string) (*Schema, Provider, error)
}

// Secrets knows of secrets that no Sensitive value marks.
type Secrets interface {
	// QuotedIn reports whether a text holds one of the run's secrets, such as a value that was decrypted for the catalog.
	QuotedIn(text string) bool
	// InFile reports whether a file holds something that a run wrote as a secret. Its path has no links in it.
	InFile(path string) bool
	// NoteInFile makes InFile true of a file that no resource manages, such as a copy of a secret one.
	NoteInFile(path string)
}

// Logger receives a provider's messages about the current resource. It is safe for concurrent use.
type Logger interface {
	// Log adds a message to the report. The resource's loglevel, if it has one, replaces Notice.
	Log(level Level, message string)
	// Output passes on a line that a command printed, for those who watch a slow resource. It is not kept,
	// and leaves the node only if the resource says logoutput => true.
	Output(line string)
}

// Level is how much a message matters, under Puppet's names.
type Level string

// The levels. The loglevel metaparameter can also give "alert", "emerg" and "crit", which rank as Err.
const (
	Debug   Level = "debug"
	Info    Level = "info"
	Notice  Level = "notice"
	Warning Level = "warning"
	Err     Level = "err"
)

// ContentSource serves the files behind puppet:/// addresses. A path is the part of the address that follows the server's name, cleaned and
// with no leading slash, as "modules/ntp/ntp.conf". A path that names nothing gives [fs.ErrNotExist].
type ContentSource interface {
	// Stat describes a path, or with follow, the target of a link at that path.
	Stat(ctx context.Context, path string, follow bool) (ContentInfo, error)
	// List returns the names in a directory, sorted.
	List(ctx context.Context, path string) ([]string, error)
	// Open reads a file, following links.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
}

// FileServer returns the files of puppet://HOST/ for one resource. The server is given as HOST:PORT, in lower case.
type FileServer func(server string, request FileRequest) ContentSource

// FileRequest holds the attributes of a file resource that another file server needs to describe its source.
type FileRequest struct {
	// Checksum and Permissions are the attributes checksum and source_permissions.
	Checksum, Permissions string
	// Follow is set for links => follow.
	Follow bool
	// Depth is how many levels of a folder are wanted, or [math.MaxInt] for all.
	Depth int
	// Ignore has patterns for the names that are not wanted.
	Ignore []string
}

// ContentAt returns the source of the puppet: addresses that name a server, or, if server is "", of the addresses that name none. It
// returns nil if the run has no such source.
func (h *Host) ContentAt(server string, request FileRequest) ContentSource {
	switch {
	case server == "":
		return h.Content
	case h.FileServer == nil:
		return nil
	}
	return h.FileServer(server, request)
}

// ContentInfo describes a file, directory or link of a [ContentSource].
type ContentInfo struct {
	// Mode gives the kind and the permissions.
	Mode fs.FileMode `json:"mode"`
	// SHA256 is a file's digest in hexadecimal. If it is empty, the file is read to compare it.
	SHA256 string `json:"sha256,omitempty"`
	// Digest is the digest that another file server gives in place of SHA256, and Checksum names its kind, such as "md5".
	Digest   string `json:"digest,omitempty"`
	Checksum string `json:"checksum,omitempty"`
	// Target is where a link points.
	Target   string    `json:"target,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	UID      int       `json:"uid,omitempty"`
	GID      int       `json:"gid,omitempty"`
}

// BackupSink keeps a file's content before the file is replaced or removed.
type BackupSink interface {
	// Store returns once the content is safe, with its SHA-256 in hexadecimal.
	Store(ctx context.Context, backup Backup) (digest string, err error)
}

// BackupLedger is a [BackupSink] that also notes the paths that a run changes with no backup, so that a restore of
// the run can account for it.
type BackupLedger interface {
	BackupSink
	Omit(ctx context.Context, omission Omission)
}

// Omission is a path that is about to change with no backup. Exactly one of the fields after Path says why.
type Omission struct {
	Path string
	// Absent says that nothing is there yet.
	Absent bool
	// Directory is set for a directory, whose files are backed up one by one.
	Directory *FileAccess
	Reason    string
}

// FileAccess is a file's owner, its group, and the twelve bits that chmod takes.
type FileAccess struct{ UID, GID, Mode int }

// Omit tells the run's backups of an omission, if they keep a ledger.
func (h *Host) Omit(ctx context.Context, omission Omission) {
	if ledger, ok := h.Backups.(BackupLedger); ok {
		ledger.Omit(ctx, omission)
	}
}

// Backup is the old content of one file.
type Backup struct {
	Path    string
	Size    int64
	Content io.ReadSeeker
	// Access is nil if it is not known.
	Access *FileAccess
	// Dir is set if the manifest names a bucket in another directory of the node.
	Dir string
	// Requested is set if the manifest asked for the backup. An error then keeps
	// the file from being replaced; otherwise it is a warning.
	Requested bool
	// Shareable is set if the content may leave the node: the manifest named a
	// remote bucket, or anyone could read the file and it is not sensitive.
	Shareable bool
	// Secret is set if the content is known to hold a secret, and so is never to be displayed.
	Secret bool
}
