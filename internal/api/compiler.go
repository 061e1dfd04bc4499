package api

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// The compiler's calls.
var (
	// ListPlugins asks for the files that a node needs before it gathers its facts.
	ListPlugins = rpc.NodeCall[PluginsRequest, PluginsReply]("catalog", "plugins", rpc.SlowTimeout)
	// CompileCatalog sends a node's facts, and returns its catalog.
	CompileCatalog = rpc.NodeCall[CatalogRequest, CatalogReply]("catalog", "compile", rpc.SlowTimeout)
	// ConfirmCatalog says that a run has applied its catalog, whatever became of the resources.
	ConfirmCatalog = rpc.NodeCall[Run, rpc.Empty]("catalog", "confirm", rpc.QuickTimeout)
	// CompareCatalogs says, for each of some nodes, whether its catalog is still the one that it last applied.
	CompareCatalogs = rpc.AdminCall[[]string, []Verdict]("delivery", "compare", rpc.SlowTimeout)
	// WithdrawExports drops the exports of a node that has been revoked, and returns how many there were.
	WithdrawExports = rpc.AdminCall[NodeName, int]("inventory", "withdraw", rpc.QuickTimeout)
	// ForgetNode drops the compiler's stored data about a node.
	ForgetNode = rpc.AdminCall[NodeName, rpc.Empty]("inventory", "forget", rpc.QuickTimeout)
)

// PluginsRequest is the request of [ListPlugins].
type PluginsRequest struct {
	// Run is set only by a caller that understands [PluginsReply.Held]. A caller that leaves it empty is refused if
	// the node is held.
	Run
	// Preview is as in [CatalogRequest].
	Preview bool `json:"preview,omitempty"`
	// Environment is the environment that the agent asks for, if any. A classifier's choice overrides it.
	Environment string `json:"environment,omitempty"`
	// Locales asks for the modules' translations in place of the plugins. Only Puppet's agent uses them.
	Locales bool `json:"locales,omitempty"`
	// Cached is the [PluginsReply.Digest] of plugins that the node has, with their list.
	Cached string `json:"cached,omitempty"`
}

// CatalogRequest is the request of [CompileCatalog].
type CatalogRequest struct {
	Run
	// Environment is the environment that the agent asks for, as in [PluginsRequest].
	Environment string `json:"environment,omitempty"`
	// MayRedirect says that the node understands [CatalogReply.Redirect]. Only Puppet's agent does.
	MayRedirect bool `json:"may_redirect,omitempty"`
	// ConfiguredEnvironment is the environment in the settings of a node that sets MayRedirect. If Environment does not
	// exist, this one is tried first.
	ConfiguredEnvironment string `json:"configured_environment,omitempty"`
	// Noop says that the catalog will not really be applied.
	Noop bool `json:"noop,omitempty"`
	// Preview says that the run only shows what the code would do, and so may be given code that a job holds back.
	Preview bool `json:"preview,omitempty"`
	// Trial says that the node is trying Environment for this run alone, so other nodes must see nothing of it.
	Trial bool `json:"trial,omitempty"`
	// Partial says that tags will keep some of the catalog's resources from being applied.
	Partial bool `json:"partial,omitempty"`
	// Plugins is the [PluginsReply.Digest] with which the facts were gathered.
	Plugins string `json:"plugins,omitempty"`
	// Cached is the [CatalogReply.Digest] of a catalog that the node has, with its sources.
	Cached string `json:"cached,omitempty"`
	// CanConfirm says that the node understands [CatalogReply.Confirm]. Otherwise a catalog counts as applied once it
	// is sent.
	CanConfirm bool            `json:"can_confirm,omitempty"`
	Facts      json.RawMessage `json:"facts"`
}

// CatalogReply holds either a catalog or the reason that there is none.
type CatalogReply struct {
	Environment string `json:"environment"`
	// Redirect says that nothing was compiled, because the environment that the node asked for does not exist. The node
	// should ask again for Environment.
	Redirect bool `json:"redirect,omitempty"`
	// Plugins is the [PluginsReply.Digest] of the code that was compiled. If the node has synced different plugins, it syncs
	// again and repeats the call. With an Error, Plugins may be empty.
	Plugins string `json:"plugins,omitempty"`
	// Catalog is in Puppet's JSON.
	Catalog Compressed `json:"catalog,omitempty"`
	// Sources holds the files that the catalog's puppet:/// addresses named at compile time, by paths such as
	// "modules/ntp/ntp.conf". A path that is not in Sources names no file.
	Sources Sources `json:"sources,omitempty"`
	// Absent lists the catalog's addresses that name no file, for a reader that does not parse the catalog.
	Absent []string `json:"absent,omitempty"`
	// Digest is a digest of the Catalog without its [CatalogStamp], of the Sources and of the Plugins.
	Digest string `json:"digest,omitempty"`
	// Unchanged takes the place of Catalog and Sources if Digest is the one that the node has cached.
	Unchanged *CatalogStamp `json:"unchanged,omitempty"`
	// Confirm asks the node to call [ConfirmCatalog] once it has applied the catalog.
	Confirm bool            `json:"confirm,omitempty"`
	Error   *events.Problem `json:"error,omitempty"`
	// Held is set along with an Error if the reason is that a job keeps its code from the node.
	Held *events.HeldBy `json:"held,omitempty"`
	// ReadsUnknowns says that the compiler can tell an unknown fact from a hash, and reads facts that are not UTF-8. Older ones can do neither.
	ReadsUnknowns bool `json:"reads_unknowns,omitempty"`
}

// CatalogStamp holds the fields that differ between two compiles even when they give the same catalog.
type CatalogStamp struct {
	Version string `json:"version"`
	UUID    string `json:"uuid"`
}

// Verdict is the result of [CompareCatalogs] for one node.
type Verdict string

// The verdicts.
const (
	VerdictSame    Verdict = "same"
	VerdictDiffers Verdict = "differs"
	// VerdictFails is for a node whose catalog does not compile.
	VerdictFails Verdict = "fails"
	// VerdictUnknown is for a node that is not known to have applied the whole of any catalog.
	VerdictUnknown Verdict = "unknown"
)

// Compressed is text that travels compressed with S2. That keeps most catalogs, and so
// their secrets, out of the staging bucket, and spares each layer of JSON a scan of them.
type Compressed []byte

// MarshalText implements [encoding.TextMarshaler].
func (c Compressed) MarshalText() ([]byte, error) {
	packed := s2.Encode(nil, c)
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Compressed) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	// The size is checked before anything is allocated. If the header is damaged, Decode says so.
	if size, _ := s2.DecodedLen(packed); size > rpc.MaxTransfer {
		return rpc.TooLarge()
	}
	*c, err = s2.Decode(nil, packed)
	return err
}

// PluginsReply is the reply of [ListPlugins].
type PluginsReply struct {
	// Held takes the place of the plugins if a job keeps its code from the node.
	Held        *events.HeldBy `json:"held,omitempty"`
	Environment string         `json:"environment"`
	// Digest changes when the environment's name or any of the files does.
	Digest string `json:"digest,omitempty"`
	// Files are laid out as an environment, by paths such as "modules/ntp/lib/facter/ntp.rb".
	// They are left out if Digest is the one that the node has cached.
	Files Sources `json:"files,omitempty"`
}

// Source is a module file, or a folder of them.
type Source struct {
	// Link is where the path points, if it is a symbolic link. The other fields then describe the link's target.
	Link string `json:"link,omitempty"`
	// Error says why the path cannot be served. Mode is then 0.
	Error    string      `json:"error,omitempty"`
	Mode     fs.FileMode `json:"mode"`
	Modified time.Time   `json:"modified,omitzero"`
	UID      int         `json:"uid,omitempty"`
	GID      int         `json:"gid,omitempty"`
	// Content and Ticket are the arguments that [ReadContent] needs to read a file.
	Content blob.Ref `json:"content,omitzero"`
	Ticket  string   `json:"ticket,omitempty"`
	// Entries are the names in a folder, sorted. Each has a Source of its own.
	Entries []string `json:"entries,omitempty"`
}
