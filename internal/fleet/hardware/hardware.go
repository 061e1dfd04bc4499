// Package hardware tells physical machines apart by what their firmware says.
package hardware

import (
	"fmt"
	"net"
	"strings"

	"github.com/bunraku-project/bunraku/events"
)

// ParseMAC returns an Ethernet address in the form of [events.Hardware].
func ParseMAC(text string) (string, error) {
	const ethernetLength = 6
	address, err := net.ParseMAC(text)
	if err != nil || len(address) != ethernetLength {
		return "", fmt.Errorf("%.40q is not a MAC address, such as 52:54:00:12:34:56", text)
	}
	return address.String(), nil
}

// IsPlaceholder reports whether a serial number or a UUID is one that firmware gives when its maker has set none.
func IsPlaceholder(id string) bool {
	switch strings.ToLower(id) {
	case "default string", "to be filled by o.e.m.", "system serial number", "not specified", "not applicable", "none", "n/a",
		"chassis serial number", "not available", "unknown", "empty", "0123456789", "1234567890", "123456789",
		"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009":
		return true
	}
	// An ID of only zeros or only Fs is a placeholder too.
	return strings.Trim(id, "0-") == "" || strings.Trim(id, "fF-") == ""
}

// HasID reports whether a machine has a UUID or a serial number of its own. Unlike a MAC address, such an ID is the same
// whichever interface the machine boots from.
func HasID(described events.Hardware) bool {
	return !IsPlaceholder(described.UUID) || !IsPlaceholder(described.Serial)
}

// SeemSame reports whether two descriptions may be of one machine, which has booted from another interface or had a part replaced.
func SeemSame(a, b events.Hardware) bool { return a.MAC == b.MAC || shareID(a, b) }

// SeemDifferent reports whether two descriptions with one MAC address may be of two machines, as when an adapter has been moved.
func SeemDifferent(a, b events.Hardware) bool { return (HasID(a) || HasID(b)) && !shareID(a, b) }

func shareID(a, b events.Hardware) bool {
	shares := func(ours, theirs string) bool { return strings.EqualFold(ours, theirs) && !IsPlaceholder(ours) }
	return shares(a.UUID, b.UUID) || shares(a.Serial, b.Serial)
}
