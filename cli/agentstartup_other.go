//go:build !windows

package cli

import "errors"

var errNoServiceStartup = errors.New("--startup is for Windows; here, use `systemctl enable --now bunraku-agent`")

func checkServiceStartup(string) error { return errNoServiceStartup }

func setServiceStartup(string, bool) error { return errNoServiceStartup }
