package winaccount

import (
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// Machine is named PC. It keeps what it knows as texts under keys such as "user bob", "home bob" and
// "member staff pc\bob", and the SID of an account is its full name.
type Machine map[string]string

// Users returns a provider for the machine.
func (m Machine) Users(*resource.Host) resource.Provider { return userProvider{m} }

// Groups returns a provider for the machine.
func (m Machine) Groups(*resource.Host) resource.Provider { return groupProvider{m} }

func (m Machine) String() (text string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		text += key + " " + m[key] + "\n"
	}
	return text
}

func (m Machine) has(key string) bool {
	_, found := m[strings.ToLower(key)]
	return found
}

func (m Machine) mark(key string, present bool) error {
	m[strings.ToLower(key)] = ""
	if !present {
		delete(m, strings.ToLower(key))
	}
	return nil
}

func (m Machine) under(prefix string) (names []string, _ error) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if name, ok := strings.CutPrefix(key, strings.ToLower(prefix)+" "); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

func (Machine) computer() string { return "PC" }

func (m Machine) lookUp(name string) (winacl.SID, error) {
	name = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), `.\`), `pc\`)
	switch {
	case strings.HasPrefix(name, `corp\`):
		return winacl.SID(name), nil
	case m.has("user " + name), m.has("group " + name):
		return winacl.SID(`pc\` + name), nil
	}
	return "", winacl.ErrNoAccount
}

func (Machine) nameOf(sid winacl.SID) string { return string(sid) }

func (m Machine) users() ([]string, error) { return m.under("user") }

func (m Machine) user(name string) (found *userDetails, _ error) {
	if name = strings.ToLower(name); m.has("user " + name) {
		found = &userDetails{comment: m["comment "+name], home: m["home "+name]}
	}
	return found, nil
}

func (m Machine) addUser(name, password string) error {
	_ = m.mark("user "+name, true)
	return m.setUser(name, "password", password)
}

func (m Machine) deleteUser(name string) error { return m.mark("user "+name, false) }

func (m Machine) setUser(name, property, text string) error {
	m[property+" "+strings.ToLower(name)] = text
	return nil
}

func (m Machine) hasPassword(name, password string) (bool, error) {
	return m["password "+strings.ToLower(name)] == password, nil
}

func (m Machine) groupsOf(name string) ([]string, error) {
	all, err := m.groups()
	return slices.DeleteFunc(all, func(group string) bool { return !m.has("member " + group + ` pc\` + name) }), err
}

func (m Machine) rights(sid winacl.SID) ([]string, error) { return m.under("right " + string(sid)) }

func (m Machine) setRight(sid winacl.SID, right string, held bool) error {
	return m.mark("right "+string(sid)+" "+right, held)
}

func (m Machine) setProfile(_ winacl.SID, name string, present bool) error {
	return m.mark("profile "+name, present)
}

func (m Machine) groups() ([]string, error) { return m.under("group") }

func (m Machine) members(group string) (sids []winacl.SID, exists bool, _ error) {
	names, err := m.under("member " + group)
	for _, name := range names {
		sids = append(sids, winacl.SID(name))
	}
	return sids, m.has("group " + group), err
}

func (m Machine) addGroup(name string) error { return m.mark("group "+name, true) }

func (m Machine) deleteGroup(name string) error { return m.mark("group "+name, false) }

func (m Machine) setMember(group string, member winacl.SID, in bool) error {
	return m.mark("member "+group+" "+string(member), in)
}
