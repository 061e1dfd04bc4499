package api

import (
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The certificate authority's calls about machines. It keeps their records, since each step makes or withdraws a token.
// The provider is driven by the operator's command, between these calls.
var (
	// ListMachines returns the machines, by name and then by MAC address.
	ListMachines = rpc.AdminCall[rpc.Empty, []Machine]("machine", "list", rpc.QuickTimeout)
	// FindMachine returns the machines that have a name or a MAC address, a destroyed one among them.
	FindMachine = rpc.AdminCall[string, []Machine]("machine", "find", rpc.QuickTimeout)

	// ClaimMachine records a machine that is about to be created. If the same machine is already recorded, it returns the existing record.
	ClaimMachine = rpc.AdminCall[events.Machine, Machine]("machine", "claim", rpc.QuickTimeout)
	// InviteMachine makes the token for one attempt at creating a machine.
	InviteMachine = rpc.AdminCall[MachineRef, CreatedToken]("machine", "invite", rpc.QuickTimeout)
	// NoteCreated records a machine's instance. Unless its node has enrolled, it also renews the tokens of all attempts,
	// since the instance may have been made by any of them.
	NoteCreated = rpc.AdminCall[MachineCreated, Machine]("machine", "created", rpc.QuickTimeout)
	// NoteFailed records that an attempt has failed, and withdraws its token.
	NoteFailed = rpc.AdminCall[MachineFailed, rpc.Empty]("machine", "failed", rpc.QuickTimeout)
	// NoteDestroying records that a machine is about to be destroyed, and withdraws its tokens.
	NoteDestroying = rpc.AdminCall[MachineDestroying, Machine]("machine", "destroying", rpc.QuickTimeout)
	// NoteDestroyed records that a machine is gone, which frees its name.
	NoteDestroyed = rpc.AdminCall[MachineRef, rpc.Empty]("machine", "destroyed", rpc.QuickTimeout)

	// ReinstallMachine lets netboot wipe a machine at its next boot, or withdraws that permission.
	ReinstallMachine = rpc.AdminCall[Reinstall, rpc.Empty]("machine", "reinstall", rpc.QuickTimeout)
	// ForgetMachine drops the record of the machine with a MAC address, unless it has ever been a node.
	ForgetMachine = rpc.AdminCall[string, rpc.Empty]("machine", "forget", rpc.QuickTimeout)

	// DecideBoot records a machine that is booting from the network, and says whether it is to be installed.
	DecideBoot = rpc.AdminCall[Boot, BootDecision]("machine", "boot", rpc.QuickTimeout)
	// BeginInstall exchanges a ticket for the machine's token. It succeeds once.
	BeginInstall = rpc.AdminCall[InstallTicket, CreatedToken]("machine", "install", rpc.QuickTimeout)
)

// ProviderNetboot is the provider of a machine that boots from the network.
const ProviderNetboot = "netboot"

// ReinstallWindow is how long a request to reinstall waits for its machine to boot. A request that everyone has forgotten
// must not wipe a machine months later.
const ReinstallWindow = 24 * time.Hour

// MachineState says how far a machine has come.
type MachineState string

// The states of a machine at a provider.
const (
	MachineStateCreating   MachineState = "creating"
	MachineStateFailed     MachineState = "failed"
	MachineStateCreated    MachineState = "created"
	MachineStateDestroying MachineState = "destroying"
	MachineStateDestroyed  MachineState = "destroyed"
)

// The states of a machine that boots from the network. In all but "due" it boots from its disk.
const (
	// MachineStateSeen is an unknown machine.
	MachineStateSeen MachineState = "seen"
	// MachineStateDue is a machine that is to be wiped and installed.
	MachineStateDue MachineState = "due"
	// MachineStateInstalling is a machine whose installer has fetched its token.
	MachineStateInstalling MachineState = "installing"
	// MachineStateKept is a machine that netboot has not installed, and leaves alone whatever the policy says.
	MachineStateKept MachineState = "kept"
)

// The states of either kind of machine, once it has used its token.
const (
	MachineStateEnrolled MachineState = "enrolled"
	MachineStateRevoked  MachineState = "revoked"
)

// Machine is a line of `bunraku machine list`.
type Machine struct {
	events.Machine
	// ID is the mark that the machine carries at its provider, and the key that makes creating it idempotent.
	ID    string       `json:"id,omitempty"`
	State MachineState `json:"state"`
	// Recorded is when the machine was first recorded, and Changed is when it last took a step.
	Recorded time.Time `json:"recorded"`
	Changed  time.Time `json:"changed"`
	// NameIsReused says that the node of this name did not enrol with this machine's token.
	NameIsReused bool `json:"name_is_reused,omitempty"`
}

// Ref returns the reference that names the machine in a call.
func (m Machine) Ref() MachineRef { return MachineRef{Name: m.Name, ID: m.ID} }

// MachineRef names a machine at a provider. Its ID keeps a slow command from acting on a later machine of the same name.
type MachineRef struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// MachineCreated is the request of [NoteCreated].
type MachineCreated struct {
	MachineRef
	Instance string `json:"instance"`
}

// MachineFailed is the request of [NoteFailed].
type MachineFailed struct {
	MachineRef
	TokenID string `json:"token_id"`
	Reason  string `json:"reason"`
	// IsConfirmed says that the provider has refused, and had no instance when asked afterwards.
	IsConfirmed bool `json:"is_confirmed,omitempty"`
}

// MachineDestroying is the request of [NoteDestroying].
type MachineDestroying struct {
	MachineRef
	// MayYetAppear says that the provider lists no instance. The call is then refused if an attempt to create one may be under way.
	MayYetAppear bool `json:"may_yet_appear,omitempty"`
}

// Reinstall is the request of [ReinstallMachine].
type Reinstall struct {
	MAC    string `json:"mac"`
	Cancel bool   `json:"cancel,omitempty"`
}

// Assignment is the netboot policy's entry for a machine.
type Assignment struct {
	Installer   string `json:"installer"`
	Name        string `json:"name"`
	Role        string `json:"role"`
	Environment string `json:"environment,omitempty"`
}

// Boot is the request of [DecideBoot].
type Boot struct {
	Hardware events.Hardware `json:"hardware"`
	// Assignment is zero if the policy has no entry for the machine. Reason then says why.
	Assignment Assignment `json:"assignment,omitzero"`
	Reason     string     `json:"reason,omitempty"`
}

// BootDecision is the reply of [DecideBoot]. It has either a ticket or a reason.
type BootDecision struct {
	// Ticket is the secret for which the installer gets its token.
	Ticket string `json:"ticket,omitempty"`
	// Reason says why the machine boots from its disk.
	Reason string `json:"reason,omitempty"`
}

// InstallTicket is the request of [BeginInstall].
type InstallTicket struct {
	MAC       string `json:"mac"`
	Installer string `json:"installer"`
	Ticket    string `json:"ticket"`
}
