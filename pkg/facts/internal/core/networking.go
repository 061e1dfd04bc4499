package core

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// FullName returns the host's name with its domain, or "" if the system does not know it.
func FullName() string {
	hostname, err := os.Hostname()
	if err != nil {
		return ""
	}
	m := &machine{hostname: hostname}
	_, _, fqdn := m.names()
	return fqdn
}

// names finds the domain in local files, and never asks DNS.
func (m *machine) names() (hostname, domain, fqdn string) {
	hostname, domain, _ = strings.Cut(m.hostname, ".")
	if domain == "" {
		domain = cmp.Or(domainFromHosts(m, hostname), domainFromResolver(m))
	}
	if domain == "" {
		return hostname, "", hostname
	}
	return hostname, domain, hostname + "." + domain
}

func resolveNetworking(_ context.Context, m *machine, facts *value.Hash) {
	hostname, domain, fqdn := m.names()
	networking := texts("domain", domain, "fqdn", fqdn, "hostname", hostname)
	m.network.describe(m, networking)
	facts.Put("networking", Sorted(networking))
}

// wordsOf splits a line of /etc/hosts or resolv.conf into words, without its comment.
func wordsOf(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}

func domainFromHosts(m *machine, hostname string) string {
	for line := range strings.Lines(m.read("/etc/hosts")) {
		if words := wordsOf(line); len(words) > 1 && slices.Contains(words[1:], hostname) {
			if domain, qualified := strings.CutPrefix(words[1], hostname+"."); qualified {
				return domain
			}
			break
		}
	}
	return ""
}

func domainFromResolver(m *machine) string {
	settings := map[string]string{}
	for line := range strings.Lines(m.read("/etc/resolv.conf")) {
		if words := wordsOf(line); len(words) > 1 && settings[words[0]] == "" {
			settings[words[0]] = strings.TrimSuffix(words[1], ".")
		}
	}
	return cmp.Or(settings["domain"], settings["search"])
}
