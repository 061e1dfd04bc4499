package ca

// This file has the steps of a machine at a provider. The operator's command drives the provider between them, and may be
// interrupted anywhere, or run twice at once. So each step is stored before the provider acts, and can be repeated.

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// cloudTokenLifetime is short, since every program on a machine can read its user data.
	cloudTokenLifetime = 2 * time.Hour
	// attemptTime is how long after an attempt has begun its instance may still appear at the provider.
	attemptTime = 5 * time.Minute
	// maxAttempts is how many of its latest attempts a machine's record keeps.
	maxAttempts = 20
)

func cloudKey(name string) string { return "cloud." + name }

// claimMachine is the first step of creating a machine. It records the machine under its name, or resumes an earlier command.
func (s *Service) claimMachine(ctx context.Context, operator string, wanted events.Machine) (api.Machine, error) {
	if err := events.CheckNode(wanted.Name); err != nil {
		return api.Machine{}, rpc.Refuse("%v", err)
	}
	if wanted.Provider == api.ProviderNetboot || wanted.Role == "" {
		return api.Machine{}, rpc.Refuse("a machine needs a role, and a provider that can create it")
	}
	fresh := machine{Machine: api.Machine{Machine: wanted, ID: uuid.NewString(), Recorded: time.Now().UTC()}}
	fresh.step(api.MachineStateCreating, operator)
	// This finds a role or an environment that no token could carry, before anything is recorded.
	if _, _, err := s.newMachineToken(fresh, operator, cloudTokenLifetime); err != nil {
		return api.Machine{}, err
	}
	all, err := s.allMachines(ctx)
	if err != nil {
		return api.Machine{}, err
	}
	m, err := s.machines.Update(ctx, cloudKey(wanted.Name), func(m *machine, exists bool) (bool, error) {
		if exists && m.State != api.MachineStateDestroyed {
			return m.resume(wanted)
		}
		if err := s.checkNameIsFree(ctx, all, fresh); err != nil {
			return false, err
		}
		*m = fresh
		return true, nil
	})
	if err != nil {
		return api.Machine{}, err
	}
	if m.ID == fresh.ID {
		s.announceMachine(ctx, events.TypeMachineRequested, m.Machine)
	}
	return s.summarize(m), nil
}

// resume checks that a repeated command asks for the machine that is recorded. Until there is an instance, it may name another profile.
func (m *machine) resume(wanted events.Machine) (hasChanged bool, err error) {
	const advice = "Repeat the first command, or end it with `bunraku machine destroy %[1]s`"
	switch {
	case m.State == api.MachineStateDestroying:
		return false, errBeingDestroyed(m.Name)
	case m.Place != wanted.Place:
		return false, rpc.Refuse("%s is already recorded in %s, and the profile leads to %s. "+advice, m.Name, m.Place, wanted.Place)
	case m.Role != wanted.Role || m.Environment != wanted.Environment:
		return false, rpc.Refuse("%s is already recorded with the role %q and the environment %q. "+advice, m.Name, m.Role, m.Environment)
	case m.Profile == wanted.Profile:
		return false, nil
	case m.Instance != "":
		return false, rpc.Refuse("%s has already been created with the profile %s. "+advice, m.Name, m.Profile)
	}
	m.Profile = wanted.Profile
	return true, nil
}

func errBeingDestroyed(name string) error {
	return rpc.Refuse("%s is being destroyed; `bunraku machine destroy %[1]s` finishes that", name)
}

// checkNameIsFree refuses a name that a node has, or that another machine has or is about to enrol with.
func (s *Service) checkNameIsFree(ctx context.Context, all []machine, candidate machine) error {
	if err := checkNoRival(all, candidate); err != nil {
		return err
	}
	holder, err := s.registry.get(ctx, nodeID(candidate.Name))
	if err == nil && holder.Newest() != nil {
		return rpc.Refuse("the name %s is taken by a node; `bunraku nodes purge %[1]s` frees it", candidate.Name)
	}
	return err
}

// checkNoRival refuses a name that is another machine's at a provider, or that another machine is being installed with.
func checkNoRival(all []machine, candidate machine) error {
	for _, m := range all {
		isOther := m.Name == candidate.Name && m.storeKey() != candidate.storeKey()
		switch {
		case isOther && !m.isNetboot() && m.State != api.MachineStateDestroyed:
			return rpc.Refuse("the name %s is taken by a machine in %s", m.Name, m.Place)
		case isOther && m.State == api.MachineStateInstalling && m.Key == "":
			return rpc.Refuse("the name %s is taken by the machine %s, which is being installed", m.Name, m.Hardware.MAC)
		}
	}
	return nil
}

// updateCloudMachine edits a record, unless the machine has been destroyed since the command read it.
func (s *Service) updateCloudMachine(ctx context.Context, ref api.MachineRef, edit func(*machine) (bool, error)) (machine, error) {
	if err := events.CheckNode(ref.Name); err != nil {
		return machine{}, rpc.Refuse("%v", err)
	}
	if err := s.machines.Whole(ctx); err != nil {
		return machine{}, err
	}
	return s.machines.Update(ctx, cloudKey(ref.Name), func(m *machine, exists bool) (bool, error) {
		if !exists || m.ID != ref.ID || m.State == api.MachineStateDestroyed {
			return false, rpc.Refuse("another command has destroyed %s meanwhile", ref.Name)
		}
		return edit(m)
	})
}

// inviteMachine records a new attempt at creating the machine, and returns the token with which it may enrol.
func (s *Service) inviteMachine(ctx context.Context, operator string, ref api.MachineRef) (api.CreatedToken, error) {
	var secret string
	var t token
	_, err := s.updateCloudMachine(ctx, ref, func(m *machine) (_ bool, err error) {
		if m.State == api.MachineStateDestroying {
			return false, errBeingDestroyed(m.Name)
		}
		if secret, t, err = s.newMachineToken(*m, operator, cloudTokenLifetime); err != nil {
			return false, err
		}
		m.Attempts = append(m.Attempts, attempt{TokenDigest: t.Digest, Began: time.Now().UTC()})
		m.Attempts = m.Attempts[max(0, len(m.Attempts)-maxAttempts):]
		if m.State == api.MachineStateFailed {
			m.step(api.MachineStateCreating, operator)
		}
		return true, nil
	})
	if err != nil {
		return api.CreatedToken{}, err
	}
	return s.storeToken(ctx, secret, t)
}

// noteCreated records the instance that the provider has made.
func (s *Service) noteCreated(ctx context.Context, operator string, created api.MachineCreated) (api.Machine, error) {
	var isFirstCall bool
	m, err := s.updateCloudMachine(ctx, created.MachineRef, func(m *machine) (bool, error) {
		if m.State == api.MachineStateDestroying {
			return false, errBeingDestroyed(m.Name)
		}
		isFirstCall = m.Instance == ""
		if isFirstCall {
			m.Instance = created.Instance
			m.step(api.MachineStateCreated, operator)
		}
		return isFirstCall, nil
	})
	if err != nil {
		return api.Machine{}, err
	}
	if isFirstCall {
		s.announceMachine(ctx, events.TypeMachineCreated, m.Machine)
	}
	if m.Key == "" {
		err = s.renewTokens(ctx, m, operator)
	}
	return s.summarize(m), err
}

// renewTokens makes the tokens of a machine's attempts good again, even if they have expired or been withdrawn. The instance
// has one of them in its user data, which cannot be changed.
func (s *Service) renewTokens(ctx context.Context, m machine, operator string) error {
	_, renewed, err := s.newMachineToken(m, operator, cloudTokenLifetime)
	if err != nil {
		return err
	}
	for _, a := range m.Attempts {
		_, err := s.tokens.Update(ctx, a.TokenDigest, func(t *token, exists bool) (bool, error) {
			if !exists {
				*t = renewed
				t.Digest = a.TokenDigest
				t.ID = a.TokenDigest[:tokenIDLength]
			}
			t.Expires = renewed.Expires
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// noteFailed records that an attempt has failed. If the machine has no instance, it also withdraws that attempt's token.
func (s *Service) noteFailed(ctx context.Context, operator string, failure api.MachineFailed) (rpc.Empty, error) {
	var failed attempt
	m, err := s.updateCloudMachine(ctx, failure.MachineRef, func(m *machine) (bool, error) {
		i := slices.IndexFunc(m.Attempts, func(a attempt) bool { return strings.HasPrefix(a.TokenDigest, failure.TokenID) })
		if i < 0 || len(failure.TokenID) != tokenIDLength {
			return false, rpc.Refuse("%s has no such token", m.Name)
		}
		m.Attempts[i].HasFailed = failure.IsConfirmed
		failed = m.Attempts[i]
		if m.State == api.MachineStateCreating || m.State == api.MachineStateFailed {
			m.step(api.MachineStateFailed, operator)
			m.Reason = bus.Clip(failure.Reason)
		}
		return true, nil
	})
	// If another command has created the instance meanwhile, the instance may have been given this attempt's token.
	if err != nil || m.State != api.MachineStateFailed {
		return rpc.Empty{}, err
	}
	s.announceMachine(ctx, events.TypeMachineFailed, m.Machine)
	return rpc.Empty{}, s.withdrawTokens(ctx, []attempt{failed})
}

// noteDestroying records that the machine is about to be destroyed, and withdraws its tokens so that it can no longer enrol.
func (s *Service) noteDestroying(ctx context.Context, operator string, request api.MachineDestroying) (api.Machine, error) {
	var isFirstCall bool
	m, err := s.updateCloudMachine(ctx, request.MachineRef, func(m *machine) (bool, error) {
		isFirstCall = m.State != api.MachineStateDestroying
		if !isFirstCall {
			return false, nil
		}
		hasOpenAttempt := slices.ContainsFunc(m.Attempts, attempt.mayBeUnderWay)
		if request.MayYetAppear && m.Instance == "" && hasOpenAttempt {
			return false, rpc.Refuse("the provider lists no instance of %s, but one was asked for in the last %.0f minutes and may yet appear. "+
				"Try again after that, or first repeat `bunraku machine create`", m.Name, attemptTime.Minutes())
		}
		m.step(api.MachineStateDestroying, operator)
		return true, nil
	})
	if err != nil {
		return api.Machine{}, err
	}
	if isFirstCall {
		s.announceMachine(ctx, events.TypeMachineDestroying, m.Machine)
	}
	if err := s.withdrawTokens(ctx, m.Attempts); err != nil {
		return api.Machine{}, err
	}
	// The command purges the node unless the summary says that the name is now another machine's. So the certificates in
	// memory must be up to date.
	if err := s.registry.follower.CatchUp(ctx); err != nil {
		return api.Machine{}, err
	}
	return s.summarize(m), nil
}

func (a attempt) mayBeUnderWay() bool { return !a.HasFailed && time.Since(a.Began) < attemptTime }

// noteDestroyed keeps the record, so that a repeated command can still end an instance that has appeared late.
func (s *Service) noteDestroyed(ctx context.Context, operator string, ref api.MachineRef) (rpc.Empty, error) {
	m, err := s.updateCloudMachine(ctx, ref, func(m *machine) (bool, error) {
		if m.State != api.MachineStateDestroying {
			return false, rpc.Refuse("%s is not being destroyed", m.Name)
		}
		m.step(api.MachineStateDestroyed, operator)
		m.Attempts = nil
		return true, nil
	})
	if err == nil {
		s.announceMachine(ctx, events.TypeMachineDestroyed, m.Machine)
	}
	return rpc.Empty{}, err
}
