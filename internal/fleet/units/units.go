// Package units holds the systemd units, which the packages and `bunraku bootstrap` both install.
package units

import _ "embed" // for the unit

// Agent is bunraku-agent.service, for a binary in /usr/bin.
//
//go:embed bunraku-agent.service
var Agent string
