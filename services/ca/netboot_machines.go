package ca

// This file decides which machines the netboot service may install. Installing wipes a disk, so every doubt is a refusal.
//
// Anyone on the boot network can claim to be a machine. So a boot writes only a "sighting", which expires, and of which there is
// a limited number. A lasting record is made when an installer fetches its token, and from then on the machine boots from its disk.

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/hardware"
)

const (
	sightingLifetime = 7 * 24 * time.Hour
	// ticketLifetime is how long an installer has, from its boot, to fetch its token.
	ticketLifetime = time.Hour
	// installTokenLifetime covers the installation, since the node enrols at its first boot after that.
	installTokenLifetime = 24 * time.Hour
)

// sighting is the last boot of a machine that has no record, or that is to be installed again.
type sighting struct {
	Hardware events.Hardware `json:"hardware"`
	First    time.Time       `json:"first"`
	Last     time.Time       `json:"last"`
	// Reason says why the machine was told to boot from its disk. If it is empty, there is an offer.
	Reason string `json:"reason,omitempty"`
	Offer  offer  `json:"offer,omitzero"`
}

// offer is an installation that a machine has been told to boot into.
type offer struct {
	api.Assignment
	// Ticket is a random secret, which the installer exchanges once for its enrolment token.
	Ticket string `json:"ticket"`
	// Reinstall is copied from the machine's record, so that a ticket does not outlive the request to reinstall that it was for.
	Reinstall time.Time `json:"reinstall,omitzero"`
}

func (seen sighting) expiry() time.Time { return seen.Last.Add(sightingLifetime) }

func (seen sighting) summary() api.Machine {
	summary := api.Machine{State: api.MachineStateSeen, Recorded: seen.First, Changed: seen.Last}
	var assigned api.Assignment
	if seen.Reason == "" {
		summary.State = api.MachineStateDue
		assigned = seen.Offer.Assignment
	}
	record := newNetbootMachine(seen.Hardware, assigned)
	// The record embeds an api.Machine, which in turn embeds the events.Machine that is wanted here.
	summary.Machine = record.Machine.Machine
	summary.Reason = seen.Reason
	return summary
}

func netbootKey(mac string) string { return "netboot." + strings.ReplaceAll(mac, ":", "") }

func newNetbootMachine(described events.Hardware, assigned api.Assignment) (m machine) {
	m.Provider = api.ProviderNetboot
	m.Hardware = described
	m.Name = assigned.Name
	m.Profile = assigned.Installer
	m.Role = assigned.Role
	m.Environment = assigned.Environment
	m.Recorded = time.Now().UTC()
	return m
}

func (m machine) awaitsReinstall() bool { return time.Since(m.Reinstall) < api.ReinstallWindow }

// recordOf returns the record with a MAC address.
func recordOf(all []machine, mac string) (m machine, exists bool) {
	i := slices.IndexFunc(all, func(m machine) bool { return m.isNetboot() && m.Hardware.MAC == mac })
	if i < 0 {
		return machine{}, false
	}
	return all[i], true
}

// decideBoot answers a machine that has booted from the network: with a ticket to install, or a reason to boot from its disk.
func (s *Service) decideBoot(ctx context.Context, service string, boot api.Boot) (api.BootDecision, error) {
	all, err := s.allMachines(ctx)
	if err != nil {
		return api.BootDecision{}, err
	}
	record, isRecorded := recordOf(all, boot.Hardware.MAC)
	if isRecorded && !record.awaitsReinstall() {
		return api.BootDecision{Reason: "it is installed"}, nil
	}
	isAgreedReplacement := boot.Hardware == record.Replacement
	if isRecorded && !isAgreedReplacement && hardware.SeemDifferent(record.Hardware, boot.Hardware) {
		boot.Reason = fmt.Sprintf("other hardware has booted with its address, with the serial number %q and the UUID %q; "+
			"to wipe that, repeat `bunraku machine reinstall`", boot.Hardware.Serial, boot.Hardware.UUID)
	}
	if boot.Reason != "" {
		return s.noteSighting(ctx, boot, record)
	}
	candidate := newNetbootMachine(boot.Hardware, boot.Assignment)
	if !isRecorded && checkIsNew(all, boot.Hardware) == nil {
		if isKept, err := s.keepIfNode(ctx, service, candidate); isKept || err != nil {
			return api.BootDecision{Reason: "it is already a node"}, err
		}
	}
	err = s.checkMayInstall(ctx, all, candidate)
	if rpc.IsRefusal(err) {
		boot.Reason = err.Error()
	} else if err != nil {
		return api.BootDecision{}, err
	}
	return s.noteSighting(ctx, boot, record)
}

// keepIfNode records a machine to which the policy gives the name of an existing node. It is probably that node, and without a
// record it would be wiped as soon as the node was purged.
func (s *Service) keepIfNode(ctx context.Context, service string, m machine) (isKept bool, err error) {
	holder, err := s.registry.get(ctx, nodeID(m.Name))
	if err != nil || holder.Newest() == nil {
		return false, err
	}
	m.step(api.MachineStateKept, service)
	m.Reason = "a node had its name before netboot met it"
	if err := s.machines.Create(ctx, m.storeKey(), m); err != nil {
		return false, err
	}
	s.announceMachine(ctx, events.TypeMachineSeen, m.Machine)
	return true, nil
}

// checkIsNew refuses hardware that seems to be a machine with a record.
func checkIsNew(all []machine, described events.Hardware) error {
	for _, m := range all {
		if m.isNetboot() && hardware.SeemSame(m.Hardware, described) {
			return rpc.Refuse("it has the address, UUID or serial number of the installed machine %s", m.Hardware.MAC)
		}
	}
	return nil
}

// checkMayInstall refuses to wipe a machine unless it is new, or an operator has asked for that.
func (s *Service) checkMayInstall(ctx context.Context, all []machine, candidate machine) error {
	restore, err := s.bus.Restored(ctx)
	if err != nil {
		return err
	}
	if !restore.Time.IsZero() {
		return rpc.Refuse("the stores were restored or lost, and may have forgotten an installed machine; see `bunraku stores accept restored`")
	}
	record, _ := recordOf(all, candidate.Hardware.MAC)
	if record.awaitsReinstall() && record.Name == candidate.Name {
		// The operator has agreed that the certificate of this name is revoked.
		return checkNoRival(all, candidate)
	}
	if !record.awaitsReinstall() {
		if err := checkIsNew(all, candidate.Hardware); err != nil {
			return err
		}
		if countUnenrolled(all) >= s.cfg.MaxUnknownMachines {
			return rpc.Refuse("%d machines have begun to install and never enrolled, which is the limit", s.cfg.MaxUnknownMachines)
		}
	}
	return s.checkNameIsFree(ctx, all, candidate)
}

func countUnenrolled(all []machine) (count int) {
	for _, m := range all {
		if m.State == api.MachineStateInstalling && m.Key == "" {
			count++
		}
	}
	return count
}

// noteSighting stores a boot. Unless the boot has a reason against it, it also offers the installation.
func (s *Service) noteSighting(ctx context.Context, boot api.Boot, record machine) (api.BootDecision, error) {
	all, err := s.sightings.all(ctx)
	if err != nil {
		return api.BootDecision{}, err
	}
	// Machines that are to be installed have room of their own, so that unknown ones cannot crowd them out.
	mayInstall := boot.Reason == ""
	limit := s.cfg.MaxUnknownMachines
	if mayInstall {
		limit *= 2
	}
	var isNew, isNewOffer bool
	seen, err := s.sightings.Update(ctx, netbootKey(boot.Hardware.MAC), func(seen *sighting, exists bool) (bool, error) {
		isNew = !exists
		if isNew && len(all) >= limit && !record.awaitsReinstall() {
			return false, rpc.Refuse("%d unknown machines have booted lately, so no more are recorded", len(all))
		}
		seen.Last = time.Now().UTC()
		if isNew {
			seen.First = seen.Last
		}
		seen.Hardware = boot.Hardware
		seen.Reason = boot.Reason
		// A machine that boots again and again gives one event, and not one for each boot.
		hasOffer := seen.Offer.Ticket != "" && seen.Offer.Reinstall.Equal(record.Reinstall)
		isNewOffer = mayInstall && !hasOffer
		isReassigned := mayInstall && seen.Offer.Assignment != boot.Assignment
		if isNewOffer || isReassigned {
			seen.Offer = offer{Assignment: boot.Assignment, Ticket: rand.Text(), Reinstall: record.Reinstall}
		}
		return true, nil
	})
	if err != nil {
		return api.BootDecision{}, err
	}
	if isNew && !record.isNetboot() {
		s.announceMachine(ctx, events.TypeMachineSeen, seen.summary())
	}
	if isNewOffer {
		s.announceMachine(ctx, events.TypeMachineOffered, seen.summary())
	}
	if seen.Reason != "" {
		return api.BootDecision{Reason: seen.Reason}, nil
	}
	return api.BootDecision{Ticket: seen.Offer.Ticket}, nil
}

func errTicketSpent() error {
	return rpc.Refuse("the ticket has been used, has expired, or is not this machine's")
}

// accepts reports whether a ticket belongs to the machine's offer, and the offer is still open.
func (seen sighting) accepts(presented api.InstallTicket) bool {
	isOpen := seen.Reason == "" && time.Since(seen.Last) < ticketLifetime && seen.Offer.Installer == presented.Installer
	return isOpen && subtle.ConstantTimeCompare([]byte(seen.Offer.Ticket), []byte(presented.Ticket)) == 1
}

// beginInstall exchanges an installer's ticket for an enrolment token, and makes the machine's lasting record.
func (s *Service) beginInstall(ctx context.Context, service string, presented api.InstallTicket) (none api.CreatedToken, err error) {
	key := netbootKey(presented.MAC)
	seen, _, err := s.sightings.Get(ctx, key)
	if err != nil {
		return none, err
	}
	if !seen.accepts(presented) {
		return none, errTicketSpent()
	}
	all, err := s.allMachines(ctx)
	if err != nil {
		return none, err
	}
	installing := newNetbootMachine(seen.Hardware, seen.Offer.Assignment)
	if err := s.checkMayInstall(ctx, all, installing); err != nil {
		return none, err
	}
	secret, t, err := s.newMachineToken(installing, service, installTokenLifetime)
	if err != nil {
		return none, err
	}
	installing.step(api.MachineStateInstalling, service)
	installing.Attempts = []attempt{{TokenDigest: t.Digest, Began: installing.Changed}}

	// This write spends the ticket. Should anything fail after it, the installer gets no answers and wipes nothing.
	var former machine
	_, err = s.machines.Update(ctx, key, func(m *machine, exists bool) (bool, error) {
		isInstalled := exists && !m.awaitsReinstall()
		if isInstalled || !m.Reinstall.Equal(seen.Offer.Reinstall) {
			return false, errTicketSpent()
		}
		former = *m
		*m = installing
		return true, nil
	})
	if err != nil {
		return none, err
	}
	if err := s.sightings.Delete(ctx, key); err != nil {
		return none, err
	}
	if err := s.retire(ctx, former, installing.Name); err != nil {
		return none, err
	}
	s.announceMachine(ctx, events.TypeMachineInstalling, installing.Machine)
	return s.storeToken(ctx, secret, t)
}

// retire ends the tokens and the certificate of the installation that is about to be wiped.
func (s *Service) retire(ctx context.Context, former machine, newName string) error {
	if err := s.withdrawTokens(ctx, former.Attempts); err != nil || former.Name == "" {
		return err
	}
	holder, err := s.registry.get(ctx, nodeID(former.Name))
	if err != nil {
		return err
	}
	// A name that the machine gives up may by now be another machine's.
	if former.Name != newName && !former.owns(holder) {
		return nil
	}
	_, err = s.purge(ctx, former.By, api.NodeName{Node: former.Name})
	return err
}

// reinstallMachine records an operator's request to wipe a machine at its next boot, or cancels that request.
func (s *Service) reinstallMachine(ctx context.Context, operator string, request api.Reinstall) (rpc.Empty, error) {
	mac, err := hardware.ParseMAC(request.MAC)
	if err != nil {
		return rpc.Empty{}, rpc.Refuse("%v", err)
	}
	if err := s.machines.Whole(ctx); err != nil {
		return rpc.Empty{}, err
	}
	seen, _, err := s.sightings.Get(ctx, netbootKey(mac))
	if err != nil {
		return rpc.Empty{}, err
	}
	m, err := s.machines.Update(ctx, netbootKey(mac), func(m *machine, exists bool) (bool, error) {
		switch {
		case !exists && !isLive(seen):
			return false, rpc.Refuse("no machine with the address %s has booted from the network", mac)
		case !exists:
			*m = newNetbootMachine(seen.Hardware, api.Assignment{})
			m.State = api.MachineStateKept
		case request.Cancel && !m.awaitsReinstall():
			return false, rpc.Refuse("the machine %s is not waiting to be installed", mac)
		}
		if !m.awaitsReinstall() {
			m.Replacement = events.Hardware{}
		} else if seen.Last.After(m.Changed) {
			// The command has shown the operator the hardware that this boot reported, if it differs from the record.
			m.Replacement = seen.Hardware
		}
		m.step(m.State, operator)
		m.Reinstall = m.Changed
		if request.Cancel {
			m.Reinstall = time.Time{}
		}
		return true, nil
	})
	if err != nil {
		return rpc.Empty{}, err
	}
	t := events.TypeReinstallRequested
	if request.Cancel {
		t = events.TypeReinstallCancelled
	}
	s.announceMachine(ctx, t, m.Machine)
	return rpc.Empty{}, nil
}

// forgetMachine removes the record and the sighting of a machine that has never been a node.
func (s *Service) forgetMachine(ctx context.Context, operator, text string) (rpc.Empty, error) {
	mac, err := hardware.ParseMAC(text)
	if err != nil {
		return rpc.Empty{}, rpc.Refuse("%v", err)
	}
	key := netbootKey(mac)
	m, _, err := s.machines.Get(ctx, key)
	if err != nil {
		return rpc.Empty{}, err
	}
	isKeptNode := m.State == api.MachineStateKept && m.Name != ""
	if m.Key != "" || isKeptNode {
		return rpc.Empty{}, rpc.Refuse("%s has been a node, and its record is what keeps it from being wiped", m.Name)
	}
	if err := s.withdrawTokens(ctx, m.Attempts); err != nil {
		return rpc.Empty{}, err
	}
	if err := s.sightings.Delete(ctx, key); err != nil || !m.isNetboot() {
		return rpc.Empty{}, err
	}
	if err := s.machines.Delete(ctx, key); err != nil {
		return rpc.Empty{}, err
	}
	m.step(api.MachineStateDestroyed, operator)
	s.announceMachine(ctx, events.TypeMachineDestroyed, m.Machine)
	return rpc.Empty{}, nil
}
