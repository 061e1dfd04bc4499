package ca

// This file has the records of machines. cloud_machines.go has the steps for a machine at a provider, and netboot_machines.go has the steps
// for a machine that boots from the network.

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// machine is the record of a machine. Its state is the last step that was stored: see [Service.summarize].
type machine struct {
	api.Machine
	// Attempts has a token for each attempt at creating or installing the machine. No other token enrols it.
	Attempts []attempt `json:"attempts,omitempty"`
	// Key is the fingerprint of the key that used one of those tokens, and Enrolled is when it did.
	Key      string    `json:"key,omitempty"`
	Enrolled time.Time `json:"enrolled,omitzero"`
	// Reinstall is when an operator asked for the machine to be wiped, if that is still to come.
	Reinstall time.Time `json:"reinstall,omitzero"`
	// Replacement is other hardware that has booted with the machine's MAC address, and that the operator has agreed to wipe.
	Replacement events.Hardware `json:"replacement,omitzero"`
}

type attempt struct {
	TokenDigest string    `json:"token_digest"`
	Began       time.Time `json:"began"`
	// HasFailed says that the attempt is known to have made nothing.
	HasFailed bool `json:"has_failed,omitempty"`
}

// expiry is always in the future, so that a record never expires. A machine that was forgotten would be lost or wiped.
func (machine) expiry() time.Time { return time.Now().Add(time.Hour) }

func (m machine) isNetboot() bool { return m.Provider == api.ProviderNetboot }

func (m machine) storeKey() string {
	if m.isNetboot() {
		return netbootKey(m.Hardware.MAC)
	}
	return cloudKey(m.Name)
}

// step moves the machine to a state, and notes who did that and when.
func (m *machine) step(state api.MachineState, by string) {
	m.State = state
	m.By = by
	m.Reason = ""
	m.Changed = time.Now().UTC()
}

func (s *Service) openMachines(ctx context.Context) error {
	if err := s.machines.open(ctx, s.bus, "BUNRAKU_MACHINES", "ca: machines that were created or installed", 0); err != nil {
		return err
	}
	s.machines.Table = s.machines.Checkpointing(store.AllWrites)
	return s.sightings.open(ctx, s.bus, "BUNRAKU_MACHINES_SEEN", "ca: machines that have booted from the network lately", sightingLifetime)
}

func (s *Service) serveMachines() {
	api.ListMachines.Handle(s.bus.Server, fewWorkers, s.listMachines)
	api.FindMachine.Handle(s.bus.Server, fewWorkers, s.findMachine)
	api.ClaimMachine.Handle(s.bus.Server, fewWorkers, s.claimMachine)
	api.InviteMachine.Handle(s.bus.Server, fewWorkers, s.inviteMachine)
	api.NoteCreated.Handle(s.bus.Server, fewWorkers, s.noteCreated)
	api.NoteFailed.Handle(s.bus.Server, fewWorkers, s.noteFailed)
	api.NoteDestroying.Handle(s.bus.Server, fewWorkers, s.noteDestroying)
	api.NoteDestroyed.Handle(s.bus.Server, fewWorkers, s.noteDestroyed)
	api.ReinstallMachine.Handle(s.bus.Server, fewWorkers, s.reinstallMachine)
	api.ForgetMachine.Handle(s.bus.Server, fewWorkers, s.forgetMachine)
	// Each of these counts the records before it adds one, so it takes one call at a time.
	api.DecideBoot.Handle(s.bus.Server, 1, s.decideBoot)
	api.BeginInstall.Handle(s.bus.Server, 1, s.beginInstall)
}

// allMachines returns every record. It fails if any may be missing, since a machine with no record would be created or
// installed again.
func (s *Service) allMachines(ctx context.Context) ([]machine, error) {
	all, err := s.machines.all(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.machines.WholeNow(ctx); err != nil {
		return nil, err
	}
	return all, s.machines.follower.Whole(ctx)
}

// summarize adds to a record the state of its node, as the certificates show it.
func (s *Service) summarize(m machine) api.Machine {
	summary := m.Machine
	holder := s.registry.known(nodeID(m.Name))
	summary.NameIsReused = holder.Newest() != nil && !m.owns(holder)
	switch {
	case m.awaitsReinstall():
		summary.State = api.MachineStateDue
	case m.Key == "" || m.State == api.MachineStateDestroying || m.State == api.MachineStateDestroyed:
		// The machine has not enrolled, or is on its way out, so the stored state stands.
	case int64(holder.RevokedThrough) >= m.Enrolled.UnixNano():
		summary.State = api.MachineStateRevoked
	default:
		summary.State = api.MachineStateEnrolled
	}
	return summary
}

// owns reports whether a name's certificate came from one of the machine's tokens.
func (m machine) owns(holder pki.Holder) bool {
	certificate := holder.Newest()
	return certificate != nil && pki.Fingerprint(certificate.RawSubjectPublicKeyInfo) == m.Key
}

// summarizeAll describes each record, and each machine that has only been seen.
func (s *Service) summarizeAll(ctx context.Context) ([]api.Machine, error) {
	records, err := s.allMachines(ctx)
	if err != nil {
		return nil, err
	}
	sightings, err := s.sightings.all(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.registry.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	summaries := []api.Machine{}
	indexOf := map[string]int{}
	for i, m := range records {
		summaries = append(summaries, s.summarize(m))
		indexOf[m.Hardware.MAC] = i
	}
	for _, seen := range sightings {
		i, isRecorded := indexOf[seen.Hardware.MAC]
		if !isRecorded {
			summaries = append(summaries, seen.summary())
		} else if seen.Last.After(records[i].Changed) && records[i].awaitsReinstall() {
			summaries[i].Reason = seen.Reason
		}
	}
	slices.SortStableFunc(summaries, func(a, b api.Machine) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Hardware.MAC, b.Hardware.MAC))
	})
	return summaries, nil
}

func (s *Service) listMachines(ctx context.Context, _ string, _ rpc.Empty) ([]api.Machine, error) {
	all, err := s.summarizeAll(ctx)
	return slices.DeleteFunc(all, func(m api.Machine) bool { return m.State == api.MachineStateDestroyed }), err
}

func (s *Service) findMachine(ctx context.Context, _, nameOrMAC string) ([]api.Machine, error) {
	all, err := s.summarizeAll(ctx)
	isOther := func(m api.Machine) bool {
		matches := m.Name == nameOrMAC || m.Hardware.MAC == nameOrMAC
		return nameOrMAC == "" || !matches
	}
	return slices.DeleteFunc(all, isOther), err
}

// newMachineToken makes a token that enrols only this machine, and does not store it yet.
func (s *Service) newMachineToken(m machine, operator string, lifetime time.Duration) (secret string, t token, err error) {
	secret, t, err = s.newToken(operator, api.TokenRequest{
		Certname:    m.Name,
		Extensions:  []api.Extension{{Name: "pp_role", Value: m.Role}},
		Environment: m.Environment,
		Lifetime:    lifetime,
	})
	t.Machine = m.storeKey()
	return secret, t, err
}

// withdrawTokens deletes the tokens of some attempts.
func (s *Service) withdrawTokens(ctx context.Context, attempts []attempt) error {
	for _, a := range attempts {
		if err := s.tokens.Delete(ctx, a.TokenDigest); err != nil {
			return err
		}
	}
	return nil
}

// noteEnrolment records the key that has used a machine's token. A machine may have several tokens, and only one key may use any of them.
func (s *Service) noteEnrolment(ctx context.Context, used token) error {
	m, err := s.machines.Update(ctx, used.Machine, func(m *machine, _ bool) (bool, error) {
		isItsToken := slices.ContainsFunc(m.Attempts, func(a attempt) bool { return a.TokenDigest == used.Digest })
		switch {
		case !isItsToken || m.State == api.MachineStateDestroying:
			return false, rpc.Refuse("the token's machine has been destroyed or replaced")
		case m.Key == "":
			m.Key = used.Key
			m.Enrolled = used.Used
			return true, nil
		case m.Key != used.Key || !m.Enrolled.Equal(used.Used):
			return false, errTokenUsed()
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	otherAttempts := slices.DeleteFunc(m.Attempts, func(a attempt) bool { return a.TokenDigest == used.Digest })
	return s.withdrawTokens(ctx, otherAttempts)
}

// announceMachine records a step of a machine. A failure is only logged, since the step has been taken.
func (s *Service) announceMachine(ctx context.Context, t events.Type, m api.Machine) {
	s.cfg.Log.Info().Str("name", m.Name).Str("provider", m.Provider).Str("id", cmp.Or(m.ID, m.Hardware.MAC)).Msg(t.Name())
	key := m.Hardware.MAC + " " + m.Changed.String()
	if err := s.bus.Announce(ctx, t, m.Name, api.Run{}, key, m.Machine); err != nil {
		s.cfg.Log.Error().Err(err).Str("name", m.Name).Msg("could not record an event")
	}
}
