package netboot

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/bootstrap"
	"github.com/bunraku-project/bunraku/internal/fleet/hardware"
)

// maxText bounds each text that a machine reports about itself, in bytes.
const maxText = 100

// plainHost matches a host and port that mean nothing else to iPXE or a kernel.
// It leaves the length to maxHost, since a counted repeat is slow to compile, and every command would pay for that as it starts.
var plainHost = regexp.MustCompile(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$`)

// maxHost is the length of the longest name that DNS allows, with a port.
const maxHost = 253 + len(":65535")

func (s *Service) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /boot.ipxe", func(w http.ResponseWriter, _ *http.Request) { reply(w, entryScript) })
	routes.HandleFunc("GET /boot", s.serveBoot)
	routes.HandleFunc("GET /answers/{rule}/{mac}/{ticket}", s.serveAnswers)
	return routes
}

func reply(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// A proxy that kept a reply would install a machine again, or give its token away.
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, text) // A machine that has gone needs no answer.
}

func (s *Service) serveBoot(w http.ResponseWriter, r *http.Request) {
	if !s.limiter.Allow() {
		s.boots.WithLabelValues("busy").Inc()
		reply(w, diskScript)
		return
	}
	script, err := s.chooseScript(r)
	switch {
	case err != nil:
		s.cfg.Log.Warn().Err(err).Str("from", r.RemoteAddr).Msg("told a machine to boot from its disk, for want of a decision")
		s.boots.WithLabelValues("error").Inc()
		script = diskScript
	case script == diskScript:
		s.boots.WithLabelValues("disk").Inc()
	default:
		s.boots.WithLabelValues("install").Inc()
	}
	reply(w, script)
}

// chooseScript returns the script that a machine is to boot. The ca hears of the boot even if no rule matches, to record it.
func (s *Service) chooseScript(r *http.Request) (string, error) {
	described, err := parseHardware(r.URL.Query())
	if err != nil {
		return "", err
	}
	if len(r.Host) > maxHost || !plainHost.MatchString(r.Host) {
		return "", fmt.Errorf("%.100q is not the name or address of a host", r.Host)
	}
	boot := api.Boot{Hardware: described}
	current, policyErr := s.policy.read()
	assigned, ruleID := current.assign(described)
	switch {
	case policyErr != nil:
		boot.Reason = "the policy cannot be read"
	case ruleID != "":
		boot.Assignment = assigned
	case hardware.HasID(described):
		boot.Reason = "no rule of the policy matches it"
	default:
		boot.Reason = "no rule of the policy has its MAC address, and it has no UUID or serial number of its own"
	}
	ctx, cancel := context.WithTimeout(r.Context(), callTime)
	defer cancel()
	decision, err := api.DecideBoot.Call(ctx, s.bus.Caller(), boot)
	if err != nil || policyErr != nil {
		return "", errors.Join(err, policyErr)
	}
	if decision.Ticket == "" {
		s.cfg.Log.Info().Str("mac", described.MAC).Msg("a machine boots from its disk: " + decision.Reason)
		return diskScript, nil
	}
	macInURL := strings.ReplaceAll(described.MAC, ":", "-")
	answersURL := fmt.Sprintf("http://%s/answers/%s/%s/%s", r.Host, ruleID, macInURL, decision.Ticket)
	return installScript(current.installers[assigned.Installer], assigned.Name, described.MAC, answersURL), nil
}

// parseHardware reads the query that [entryScript] makes. It refuses one that is malformed, since a machine that has lost its
// serial number on the way might be taken for a new one.
func parseHardware(query url.Values) (events.Hardware, error) {
	var described events.Hardware
	var macErr, serialErr, vendorErr, productErr, uuidErr error
	described.MAC, macErr = hardware.ParseMAC(query.Get("mac"))
	described.Serial, serialErr = decodeText(query.Get("serial"))
	described.Vendor, vendorErr = decodeText(query.Get("vendor"))
	described.Product, productErr = decodeText(query.Get("product"))
	if text := query.Get("uuid"); text != "" {
		var id uuid.UUID
		id, uuidErr = uuid.Parse(text)
		described.UUID = id.String()
	}
	return described, errors.Join(macErr, serialErr, vendorErr, productErr, uuidErr)
}

// decodeText decodes a text from hexadecimal, replaces its control characters, and cuts it to [maxText].
func decodeText(encoded string) (string, error) {
	raw, err := hex.DecodeString(encoded)
	replaceInvisible := func(c rune) rune {
		if unicode.IsGraphic(c) {
			return c
		}
		return unicode.ReplacementChar
	}
	visible := strings.Map(replaceInvisible, strings.TrimSpace(string(raw)))
	return bus.ClipTo(visible, maxText), err
}

func (s *Service) serveAnswers(w http.ResponseWriter, r *http.Request) {
	// The route also matches HEAD, which would spend the ticket and deliver nothing.
	if r.Method != http.MethodGet {
		http.Error(w, "the answers can only be fetched", http.StatusMethodNotAllowed)
		return
	}
	if !s.limiter.Allow() {
		http.Error(w, "too many requests", http.StatusServiceUnavailable)
		return
	}
	answers, err := s.fetchAnswers(r)
	if err == nil {
		reply(w, answers)
		return
	}
	s.cfg.Log.Warn().Err(err).Str("from", r.RemoteAddr).Msg("gave an installer no answers")
	status := http.StatusServiceUnavailable
	if rpc.IsRefusal(err) {
		status = http.StatusNotFound
	}
	http.Error(w, "there are no answers for this ticket; the server's log says why", status)
}

// fetchAnswers returns an installer's preseed or kickstart. That uses up its ticket, so it first does all else that could fail.
func (s *Service) fetchAnswers(r *http.Request) (string, error) {
	mac, err := hardware.ParseMAC(r.PathValue("mac"))
	if err != nil {
		return "", rpc.Refuse("%v", err)
	}
	current, err := s.policy.read()
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(current.rules, func(candidate rule) bool { return candidate.id() == r.PathValue("rule") })
	if i < 0 {
		return "", rpc.Refuse("the rule that matched %s has been changed or removed since it booted", mac)
	}
	ticket := api.InstallTicket{MAC: mac, Installer: current.rules[i].Installer, Ticket: r.PathValue("ticket")}
	ctx, cancel := context.WithTimeout(r.Context(), callTime)
	defer cancel()
	created, err := api.BeginInstall.Call(ctx, s.bus.Caller(), ticket)
	if err != nil {
		return "", err
	}
	invitation := bootstrap.InvitationOf(created)
	return current.installers[ticket.Installer].answersFor(invitation), nil
}
