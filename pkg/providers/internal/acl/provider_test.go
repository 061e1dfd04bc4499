//go:build unix

package acl_test

import (
	"os"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/acl"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

// site has a folder and a file, on which a may do everything and b may not write. They inherit that p may read.
func site(t *testing.T) (*applytest.Site, *winacl.Descriptor) {
	const below, genericAll = winacl.ObjectInherit | winacl.ContainerInherit, 1 << 28
	s, d := applytest.New(t), &winacl.Descriptor{Owner: "o", DACL: []winacl.ACE{
		{SID: "b", Mask: winacl.FileWrite, Deny: true}, {SID: "a", Mask: genericAll, Flags: below},
	}}
	s.Put("dir/file")
	s.Use("acl", acl.ProviderOf(d, winacl.ACE{SID: "p", Mask: winacl.FileRead, Flags: below | winacl.Inherited}))
	return s, d
}

func TestPermissions(t *testing.T) {
	const a, b = "(A;OICI;0x1f01ff;;;a)", "(D;;0x120116;;;b)"
	for _, c := range []struct{ target, attributes, changes, want string }{
		{"dir", "permissions => [{ identity => x, rights => [read, execute] }]", "permissions", "O:oD:" + b + "(A;OICI;0x1200a9;;;x)" + a},
		{"dir", "permissions => [{ identity => a, rights => [modify] }]", "permissions", "O:oD:" + b + "(A;OICI;0x1301bf;;;a)"},
		{"dir", "permissions => [{ identity => a, rights => [full] }], purge => listed_permissions", "permissions", "O:oD:" + b},
		{"dir", "permissions => [], purge => true", "permissions", "O:oD:"},
		{"dir", "inherit_parent_permissions => false, owner => n, group => g", "owner group inherit_parent_permissions", "O:nG:gD:P" + b + a + "(A;OICI;0x120089;;;p)"},
		{
			"dir", "permissions => [{ identity => a, rights => [full] }], purge => true, inherit_parent_permissions => false",
			"permissions inherit_parent_permissions", "O:oD:P" + a,
		},
		{"dir", `purge => true, permissions => [
			{ identity => u, rights => [write], perm_type => deny, affects => self_only },
			{ identity => v, rights => [read], child_types => objects, affects => direct_children_only },
			{ identity => w, rights => [mask_specific], mask => '1180073', child_types => containers, affects => self_and_direct_children_only },
			{ identity => x, rights => [read], child_types => none, affects => children_only }]`,
			"permissions", "O:oD:(D;;0x120116;;;u)(A;OINPIO;0x120089;;;v)(A;CINP;0x1201a9;;;w)(A;;0x120089;;;x)"},
		{"dir", "purge => true, permissions => [{ identity => 'S-1-3-0', rights => [full] }]", "permissions", "O:oD:(A;;0x1f01ff;;;o)(A;OICIIO;0x1f01ff;;;S-1-3-0)"},
		{
			"dir/file", "purge => true, permissions => [{ identity => x, rights => [read] }, { identity => y, rights => [read], affects => children_only }]",
			"permissions", "O:oD:(A;;0x120089;;;x)",
		},
	} {
		s, d := site(t)
		s.Converge("acl { it: target => '~/"+c.target+"', "+c.attributes+" }", "Acl[it] "+c.changes)
		s.Expect("with "+c.attributes+" the descriptor", d.SDDL(), c.want)
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	s, d := site(t)
	before := d.SDDL()
	s.Must(os.Symlink("dir", s.Path("link")))
	s.Apply("acl { '~/dir': permissions => [{ identity => a, rights => [full] }], owner => o }", "")
	s.Apply("acl { '~/dir': permissions => [{ identity => p, rights => [read] }], purge => listed_permissions }", "")
	s.Apply("acl { '~/dir': purge => true }", "")
	s.Fails("acl { '~/dir': permissions => [], purge => true, inherit_parent_permissions => false }", "shut everyone out")
	s.Fails("acl { '~/dir': permissions => [{ identity => nobody, rights => [read] }], purge => true }", "'nobody' is not there")
	s.Fails("acl { '~/link': owner => x }", "is a link")
	s.Fails("acl { '~/missing': owner => x }", "is not there")
	s.Expect("the descriptor", d.SDDL(), before)
}

func TestTwoResourcesShareATargetThatComesFirst(t *testing.T) {
	s, _ := site(t)
	s.Converge(`
		acl { default: target => '~/new/'; x: permissions => [{ identity => x, rights => [read] }]; y: permissions => [{ identity => y, rights => [read] }] }
		file { '~/new': ensure => directory }`, "File[~/new] ensure\nAcl[x] permissions\nAcl[y] permissions")
}
