package events

import (
	"errors"
	"fmt"
	"strings"
)

// Type is the type of an event: bunraku.<noun>.<verb>.v1.
type Type string

// The event types. Each comment names the payload.
const (
	// TypeRunRequested asks for runs, and records that one is pending: [RunRequest].
	TypeRunRequested Type = "bunraku.run.requested.v1"
	// TypeRunStarted opens a run that has a catalog to apply: [RunStarted].
	TypeRunStarted Type = "bunraku.run.started.v1"
	// TypeRunFinished closes every run, even one that could not start: [RunFinished].
	TypeRunFinished Type = "bunraku.run.finished.v1"
	// TypeRunHalted says that hand edits keep a run from starting: [RunHalted].
	TypeRunHalted Type = "bunraku.run.halted.v1"
	// TypeDriftDetected says that managed files were edited by hand: [DriftDetected].
	TypeDriftDetected Type = "bunraku.drift.detected.v1"

	// TypeJobAccepted answers and records a run request that is now stored: [JobAccepted].
	TypeJobAccepted Type = "bunraku.job.accepted.v1"
	// TypeJobRefused answers a request that will not be carried out, and records one that
	// came on [SubjectRequestRun]: [JobRefused].
	TypeJobRefused Type = "bunraku.job.refused.v1"
	// TypeJobShow asks how a job stands: [JobRef].
	TypeJobShow Type = "bunraku.job.show.v1"
	// TypeJobCancel asks that no more of a job's nodes start: [JobRef].
	TypeJobCancel Type = "bunraku.job.cancel.v1"
	// TypeJobShown answers a request to show or cancel a job: [Job].
	TypeJobShown Type = "bunraku.job.shown.v1"
	// TypeJobFinished says that nothing more will come of a job: [Job].
	TypeJobFinished Type = "bunraku.job.finished.v1"

	// TypeCatalogCompiled says that a node has been given a catalog: [CatalogCompiled].
	TypeCatalogCompiled Type = "bunraku.catalog.compiled.v1"
	// TypeCatalogFailed says that a node's code did not compile: [CatalogFailed].
	TypeCatalogFailed Type = "bunraku.catalog.failed.v1"
	// TypeCatalogHeld says that a node was given no new catalog, since a job keeps its code from it: [HeldBy].
	TypeCatalogHeld Type = "bunraku.catalog.held.v1"

	// TypeHoldStarted says that a job which has ended keeps its code from some nodes: [Hold].
	TypeHoldStarted Type = "bunraku.hold.started.v1"
	// TypeHoldEnded says that a job no longer keeps its code from any node: [Hold].
	TypeHoldEnded Type = "bunraku.hold.ended.v1"
	// TypeStorageDegraded says that the server cannot write, or is short of room: [Storage].
	TypeStorageDegraded Type = "bunraku.storage.degraded.v1"
	// TypeStorageRecovered says that a storage problem is over: [Storage].
	TypeStorageRecovered Type = "bunraku.storage.recovered.v1"
	// TypeDuplicateDetected says that more than one agent has a node's certificate: [Duplicate].
	TypeDuplicateDetected Type = "bunraku.duplicate.detected.v1"
	// TypeDuplicateEnded says that only one agent is still using a node's certificate: [Duplicate].
	TypeDuplicateEnded Type = "bunraku.duplicate.ended.v1"
	// TypeStoresDamaged says which of the server's stores are damaged, whenever that changes: [StoreDamage].
	TypeStoresDamaged Type = "bunraku.stores.damaged.v1"
	// TypeStoresMended says that no store is damaged any more: [StoreDamage].
	TypeStoresMended Type = "bunraku.stores.mended.v1"

	// TypeResourceStarted says that a slow resource is under way: [ResourceStarted].
	TypeResourceStarted Type = "bunraku.resource.started.v1"
	// TypeResourceOutput carries text that a resource has printed or logged: [ResourceOutput].
	TypeResourceOutput Type = "bunraku.resource.output.v1"

	// TypeResourceUnchanged says that a resource was as it should be: [Resource].
	TypeResourceUnchanged Type = "bunraku.resource.unchanged.v1"
	// TypeResourceBatched holds several events of the type resource.unchanged: [ResourceBatch].
	TypeResourceBatched Type = "bunraku.resource.batched.v1"
	// TypeResourceChanged says that a resource changed, or under noop would have: [Resource].
	TypeResourceChanged Type = "bunraku.resource.changed.v1"
	// TypeResourceRefreshed says that a resource acted on another's change: [Resource].
	TypeResourceRefreshed Type = "bunraku.resource.refreshed.v1"
	// TypeResourceFailed says that a resource could not be read or changed: [Resource].
	TypeResourceFailed Type = "bunraku.resource.failed.v1"
	// TypeResourceSkipped says that a resource was not looked at: [Resource].
	TypeResourceSkipped Type = "bunraku.resource.skipped.v1"

	// TypeNodeEnrolled says that a node has been given its first certificate: [Certificate].
	TypeNodeEnrolled Type = "bunraku.node.enrolled.v1"
	// TypeNodeRenewed says that a node has been given a later certificate: [Certificate].
	TypeNodeRenewed Type = "bunraku.node.renewed.v1"
	// TypeNodeRevoked says that none of a node's certificates so far is accepted: [Certificate].
	TypeNodeRevoked Type = "bunraku.node.revoked.v1"
	// TypeNodeExpired says that a node's certificate has run out, and may be repeated: [Certificate].
	TypeNodeExpired Type = "bunraku.node.expired.v1"
	// TypeCredentialsIssued says that an operator or service has new credentials: [Certificate].
	TypeCredentialsIssued Type = "bunraku.credentials.issued.v1"
	// TypeCredentialsRevoked says that no credentials of a name so far are accepted: [Certificate].
	TypeCredentialsRevoked Type = "bunraku.credentials.revoked.v1"

	// TypeMachineRequested says that a machine is recorded, and its provider is about to be asked for it: [Machine].
	TypeMachineRequested Type = "bunraku.machine.requested.v1"
	// TypeMachineCreated says that the provider has made the machine's instance: [Machine].
	TypeMachineCreated Type = "bunraku.machine.created.v1"
	// TypeMachineFailed says that the provider has refused, and the token is withdrawn: [Machine].
	TypeMachineFailed Type = "bunraku.machine.failed.v1"
	// TypeMachineDestroying says that the provider is about to be asked to end a machine: [Machine].
	TypeMachineDestroying Type = "bunraku.machine.destroying.v1"
	// TypeMachineDestroyed says that a machine has been ended or forgotten, and its node purged: [Machine].
	TypeMachineDestroyed Type = "bunraku.machine.destroyed.v1"
	// TypeMachineSeen says that an unknown machine has booted from the network: [Machine].
	TypeMachineSeen Type = "bunraku.machine.seen.v1"
	// TypeMachineOffered says that a machine has been told to boot an installer: [Machine].
	TypeMachineOffered Type = "bunraku.machine.offered.v1"
	// TypeMachineInstalling says that an installer has fetched its answers, and with them the token: [Machine].
	TypeMachineInstalling Type = "bunraku.machine.installing.v1"
	// TypeReinstallRequested says that a machine is to be wiped at its next boot: [Machine].
	TypeReinstallRequested Type = "bunraku.reinstall.requested.v1"
	// TypeReinstallCancelled says that a machine is no longer to be wiped: [Machine].
	TypeReinstallCancelled Type = "bunraku.reinstall.cancelled.v1"

	// TypeFileStored says that the bucket holds a file's former content: [FileStored].
	TypeFileStored Type = "bunraku.file.stored.v1"
	// TypeReportStored is the lasting account of a run: [Report].
	TypeReportStored Type = "bunraku.report.stored.v1"
	// TypeAlertRaised says that a rule has come to be broken: [Alert].
	TypeAlertRaised Type = "bunraku.alert.raised.v1"
	// TypeActionFailed says that a delivery to a rule's action was given up: [DeadLetter].
	TypeActionFailed Type = "bunraku.action.failed.v1"
	// TypeFleetPaused says that no runs start for now: [Pause].
	TypeFleetPaused Type = "bunraku.fleet.paused.v1"
	// TypeFleetResumed says that runs start again: [Pause].
	TypeFleetResumed Type = "bunraku.fleet.resumed.v1"
	// TypeAlertCleared says that an alert is over: [AlertCleared].
	TypeAlertCleared Type = "bunraku.alert.cleared.v1"
)

// ErrUnknownType means that this version of the package has no payload for an
// event's type.
var ErrUnknownType = errors.New("unknown event type")

// kind describes one event type: who sends it, whether it is recorded, and how its payload is decoded.
type kind struct {
	fromAgent, recorded bool
	decode              func(Event) (any, error)
}

func (t Type) kind() kind {
	switch t {
	case TypeRunRequested:
		return kind{recorded: true, decode: payload[RunRequest]}
	case TypeRunStarted:
		return kind{fromAgent: true, recorded: true, decode: payload[RunStarted]}
	case TypeRunFinished:
		return kind{fromAgent: true, recorded: true, decode: payload[RunFinished]}
	case TypeRunHalted:
		return kind{fromAgent: true, recorded: true, decode: payload[RunHalted]}
	case TypeDriftDetected:
		return kind{fromAgent: true, recorded: true, decode: payload[DriftDetected]}
	case TypeJobAccepted:
		return kind{recorded: true, decode: payload[JobAccepted]}
	case TypeJobShow, TypeJobCancel:
		return kind{decode: payload[JobRef]}
	case TypeJobShown:
		return kind{decode: payload[Job]}
	case TypeJobFinished:
		return kind{recorded: true, decode: payload[Job]}
	case TypeJobRefused:
		return kind{recorded: true, decode: payload[JobRefused]}
	case TypeCatalogCompiled:
		return kind{recorded: true, decode: payload[CatalogCompiled]}
	case TypeCatalogFailed:
		return kind{recorded: true, decode: payload[CatalogFailed]}
	case TypeCatalogHeld:
		return kind{recorded: true, decode: payload[HeldBy]}
	case TypeStorageDegraded, TypeStorageRecovered:
		return kind{recorded: true, decode: payload[Storage]}
	case TypeHoldStarted, TypeHoldEnded:
		return kind{recorded: true, decode: payload[Hold]}
	case TypeStoresDamaged, TypeStoresMended:
		return kind{recorded: true, decode: payload[StoreDamage]}
	case TypeDuplicateDetected, TypeDuplicateEnded:
		return kind{recorded: true, decode: payload[Duplicate]}
	case TypeResourceStarted:
		return kind{fromAgent: true, decode: payload[ResourceStarted]}
	case TypeResourceOutput:
		return kind{fromAgent: true, decode: payload[ResourceOutput]}
	case TypeResourceUnchanged:
		return kind{fromAgent: true, decode: payload[Resource]}
	case TypeResourceBatched:
		return kind{fromAgent: true, decode: payload[ResourceBatch]}
	case TypeResourceChanged, TypeResourceRefreshed, TypeResourceFailed, TypeResourceSkipped:
		return kind{fromAgent: true, recorded: true, decode: payload[Resource]}
	case TypeNodeEnrolled, TypeNodeRenewed, TypeNodeRevoked, TypeNodeExpired, TypeCredentialsIssued, TypeCredentialsRevoked:
		return kind{recorded: true, decode: payload[Certificate]}
	case TypeMachineRequested, TypeMachineCreated, TypeMachineFailed, TypeMachineDestroying, TypeMachineDestroyed,
		TypeMachineSeen, TypeMachineOffered, TypeMachineInstalling, TypeReinstallRequested, TypeReinstallCancelled:
		return kind{recorded: true, decode: payload[Machine]}
	case TypeFileStored:
		return kind{recorded: true, decode: payload[FileStored]}
	case TypeActionFailed:
		return kind{recorded: true, decode: payload[DeadLetter]}
	case TypeFleetPaused, TypeFleetResumed:
		return kind{recorded: true, decode: payload[Pause]}
	case TypeReportStored:
		return kind{recorded: true, decode: payload[Report]}
	case TypeExportsChanged:
		return kind{recorded: true, decode: payload[ExportsChanged]}
	case TypeAlertRaised:
		return kind{recorded: true, decode: payload[Alert]}
	case TypeAlertCleared:
		return kind{recorded: true, decode: payload[AlertCleared]}
	default:
		return kind{}
	}
}

// Name returns the type's noun and verb, such as "run.started".
func (t Type) Name() string {
	name := strings.TrimPrefix(string(t), "bunraku.")
	if version := strings.LastIndexByte(name, '.'); version >= 0 {
		return name[:version]
	}
	return name
}

func (t Type) known() bool { return t.kind().decode != nil }

// FromAgent reports whether agents send events of this type, as progress.
func (t Type) FromAgent() bool { return t.kind().fromAgent }

// Recorded reports whether events of this type are kept in the record.
func (t Type) Recorded() bool { return t.kind().recorded }

// Payload returns the event's data as a value of the struct that its type
// names, ready for a type switch.
func (e Event) Payload() (any, error) {
	decode := e.Type.kind().decode
	if decode == nil {
		return nil, fmt.Errorf("%w %.100q", ErrUnknownType, e.Type)
	}
	return decode(e)
}

func payload[T any](e Event) (any, error) {
	var data T
	if err := e.DataAs(&data); err != nil {
		return nil, err
	}
	return data, nil
}
