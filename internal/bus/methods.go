package bus

import (
	"encoding/json"
	"io/fs"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

const (
	// nodeRoot holds the calls that every node may make, under its own name.
	nodeRoot = "bunraku.rpc"
	// adminRoot holds the calls of operators and services, which no node may make.
	adminRoot = "bunraku.admin"

	quickCall = 30 * time.Second
	slowCall  = 5 * time.Minute
)

// WakeSubject is where the dispatcher tells an agent to call [NextRun]. The
// message is empty, so a forged one costs only that call.
func WakeSubject(node string) string { return "bunraku.wake." + node }

// The calls. Each may be repeated without harm.
var (
	// NextRun asks the dispatcher for the node's oldest pending run.
	NextRun = Method[NextRunRequest, NextRunReply]{route{nodeRoot, "run"}, "next", quickCall}
	// CompileCatalog gives the compiler facts in return for a catalog.
	CompileCatalog = Method[CatalogRequest, CatalogReply]{route{nodeRoot, "catalog"}, "compile", slowCall}
	// ListPlugins asks the compiler for the files that a node needs before it gathers its facts.
	ListPlugins = Method[Empty, PluginsReply]{route{nodeRoot, "catalog"}, "plugins", slowCall}
	// IngestEvents has the reporter put a run's events on the record.
	IngestEvents = Method[[]events.Event, Empty]{route{nodeRoot, "event"}, "ingest", quickCall}
	// IngestReport has the reporter store a report and raise its alerts.
	IngestReport = Method[events.Report, Empty]{route{nodeRoot, "report"}, "ingest", slowCall}
	// ReadContent asks the bucket for one chunk of a module file.
	ReadContent = Method[ReadRequest, Chunk]{route{nodeRoot, "content"}, "read", quickCall}
	// StoreBackup has the bucket keep an upload as a file's former content.
	StoreBackup = Method[BackupRequest, Empty]{route{nodeRoot, "backup"}, "store", slowCall}
	// GrantContent has the bucket let a node read some content.
	GrantContent = Method[GrantRequest, GrantReply]{route{adminRoot, "content"}, "grant", quickCall}
	// StoreContent has the bucket keep an upload as a module file.
	StoreContent = Method[Staged, Empty]{route{adminRoot, "content"}, "store", slowCall}
)

// Empty is the reply of a call that only succeeds or fails.
type Empty struct{}

// Chunk is a reply that travels as bare bytes.
type Chunk []byte

// Run places a call in a run.
type Run struct {
	RunID string `json:"run_id"`
	JobID string `json:"job_id,omitempty"`
}

// NextRunRequest is the request of [NextRun].
type NextRunRequest struct {
	// Finished is the job that the node has just run, even if its report was refused.
	Finished string `json:"finished,omitempty"`
}

// NextRunReply is the reply of [NextRun].
type NextRunReply struct {
	// Pending is nil if there is nothing to do.
	Pending *PendingRun `json:"pending,omitempty"`
}

// PendingRun is one node's share of a run request.
type PendingRun struct {
	JobID   string    `json:"job_id"`
	Noop    bool      `json:"noop,omitempty"`
	Expires time.Time `json:"expires"`
}

// CatalogRequest is the request of [CompileCatalog].
type CatalogRequest struct {
	Run
	Facts json.RawMessage `json:"facts"`
}

// CatalogReply holds either a catalog or the reason that there is none.
type CatalogReply struct {
	Environment string `json:"environment"`
	// Catalog is in Puppet's JSON.
	Catalog json.RawMessage `json:"catalog,omitempty"`
	// Sources holds what each puppet:/// address in the catalog stood for at
	// compile time, by paths such as "modules/ntp/ntp.conf". One that is absent
	// names nothing.
	Sources map[string]Source `json:"sources,omitempty"`
	Error   *events.Problem   `json:"error,omitempty"`
}

// PluginsReply is the reply of [ListPlugins].
type PluginsReply struct {
	Environment string `json:"environment"`
	// Files are laid out as an environment, by paths such as "modules/ntp/lib/facter/ntp.rb".
	Files map[string]Source `json:"files,omitempty"`
}

// Source is a module file, or a folder of them.
type Source struct {
	// Link is where the path points, if it is a symbolic link. The other fields
	// then describe what it leads to.
	Link string `json:"link,omitempty"`
	// Error says why the path cannot be served. Mode is then 0.
	Error    string      `json:"error,omitempty"`
	Mode     fs.FileMode `json:"mode"`
	Modified time.Time   `json:"modified,omitzero"`
	UID      int         `json:"uid,omitempty"`
	GID      int         `json:"gid,omitempty"`
	// Content and Ticket are what [ReadContent] needs for a file.
	Content blob.Ref `json:"content,omitzero"`
	Ticket  string   `json:"ticket,omitempty"`
	// Entries are the names in a folder, sorted. Each has a Source of its own.
	Entries []string `json:"entries,omitempty"`
}

// ReadRequest is the request of [ReadContent].
type ReadRequest struct {
	SHA256 string `json:"sha256"`
	Ticket string `json:"ticket"`
	Index  int    `json:"index"`
}

// BackupRequest is the request of [StoreBackup].
type BackupRequest struct {
	Run
	Path   string `json:"path"`
	Upload Staged `json:"upload"`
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
	Missing []string `json:"missing,omitempty"`
}
