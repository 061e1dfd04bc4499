//go:build unix

package winaccount_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/winaccount"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func onWindows(t *testing.T, machine winaccount.Machine) *applytest.Site {
	s := applytest.New(t)
	s.Use("user", machine.Users)
	s.Use("group", machine.Groups)
	return s
}

func TestUsers(t *testing.T) {
	machine := winaccount.Machine{"group users": ""}
	s := onWindows(t, machine)
	s.Converge(`
		user { 'Web': password => 'a:b', comment => 'Site', groups => ['STAFF', 'BUILTIN\Users'], roles => ['SeServiceLogonRight'], managehome => true }
		group { 'Staff': }`, "Group[Staff] ensure\nUser[Web] ensure")
	s.Converge(`user { 'PC\web': password => new, home => 'H:', groups => [] }`, `User[PC\web] home password`)
	s.Converge("user { web: groups => staff, membership => inclusive, roles => 'SeBatchLogonRight' }", "User[web] groups roles")
	s.Expect("the machine", machine.String(), `
		comment web Site
		group staff
		group users
		home web H:
		member staff pc\web
		password web new
		profile web
		right pc\web sebatchlogonright
		right pc\web seservicelogonright
		user web`)

	s.Fails("user { web: uid => 5 }", "cannot be changed")
	s.Fails("user { web: gid => staff }", "has no gid")
	s.Fails(`user { 'CORP\web': ensure => absent }`, "not a local account")
	s.Fails("user { other: groups => nowhere }", "no local group 'nowhere'")
	s.Apply("user { other: ensure => absent } resources { user: purge => true }", "")
	s.Converge("user { web: ensure => absent, managehome => true }", "User[web] ensure")
	if _, left := machine["profile web"]; left {
		t.Error("the profile is still there")
	}
}

func TestGroups(t *testing.T) {
	machine := winaccount.Machine{"user web": ""}
	s := onWindows(t, machine)
	s.Fails("group { staff: members => nobody }", "'nobody' is not there")
	s.Converge(`group { staff: members => ['Web', '.\web', 'CORP\Domain Admins'] }`, "Group[staff] ensure")
	s.Apply("group { 'STAFF': members => web }", "")
	s.Fails("group { staff: members => nobody, auth_membership => true }", "'nobody' is not there")
	s.Converge(`group { staff: members => 'corp\domain admins, corp\ops', auth_membership => true }`, "Group[staff] members")
	s.Expect("the machine", machine.String(), `
		group staff
		member staff corp\domain admins
		member staff corp\ops
		user web`)
	s.Converge("group { staff: ensure => absent, members => nobody }", "Group[staff] ensure")
}

func TestAPurgeSparesWhatIsDeclaredWithADomain(t *testing.T) {
	s := onWindows(t, winaccount.Machine{"user web": "", "user old": "", "group users": "", "group stray": ""})
	s.Converge(`group { 'BUILTIN\Users': } resources { group: purge => true }`, "Group[stray] ensure")
	s.Converge(`user { 'PC\Web': } resources { user: purge => true, unless_system_user => false }`, "User[old] ensure")
}
