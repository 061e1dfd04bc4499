package winservice

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// The SIDs of the built-in accounts for services, beside SYSTEM.
const (
	localService   winacl.SID = "S-1-5-19"
	networkService winacl.SID = "S-1-5-20"
)

// builtIn returns the name by which the service control manager knows one of its three built-in
// accounts, whatever the system's language. For any other account it returns "".
func builtIn(sid winacl.SID) string {
	switch sid {
	case winacl.System:
		return "LocalSystem"
	case localService:
		return `NT AUTHORITY\LocalService`
	case networkService:
		return `NT AUTHORITY\NetworkService`
	}
	return ""
}

// resolve returns an account's SID, and the name to give the service control manager.
func (s *service) resolve(account string) (winacl.SID, string, error) {
	bare := account[strings.LastIndex(account, `\`)+1:]
	for _, sid := range []winacl.SID{winacl.System, localService, networkService} {
		if name := builtIn(sid); strings.EqualFold(account, name) || strings.EqualFold(bare, name) {
			return sid, name, nil
		}
	}
	sid, name, err := s.manager.lookUp(account)
	if own := builtIn(sid); own != "" {
		name = own
	}
	return sid, name, err
}

// isAccount reports whether a name stands for the wanted account.
func (s *service) isAccount(current string) bool {
	if strings.EqualFold(current, s.account) {
		return true
	}
	wanted, _, err := s.resolve(s.account)
	found, _, _ := s.resolve(current)
	return err == nil && found == wanted
}

// setAccount sets the account that the service logs on as. If a password is given, it is set
// even if the account is right, since the old password cannot be read.
func (s *service) setAccount() error {
	if s.account == "" {
		return nil
	}
	settings, err := s.manager.config(s.name)
	if err != nil || !s.hasPassword && s.isAccount(settings.account) {
		return err
	}
	sid, name, err := s.resolve(s.account)
	switch {
	case err != nil:
		return err
	case builtIn(sid) != "":
		return s.manager.setAccount(s.name, name, new(""))
	case strings.HasPrefix(string(sid), "S-1-5-80-"), strings.HasSuffix(name, "$"):
		// These are virtual and managed accounts, whose passwords Windows keeps.
		return s.manager.setAccount(s.name, name, nil)
	}
	if err := s.manager.checkLogon(name, s.password); err != nil {
		return err
	}
	return s.manager.setAccount(s.name, name, &s.password)
}
