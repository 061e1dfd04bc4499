package acl

import (
	"cmp"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// ProviderOf returns a provider for which every path has the one descriptor, and every name but "nobody" is its own SID.
func ProviderOf(d *winacl.Descriptor, inherited ...winacl.ACE) func(*resource.Host) resource.Provider {
	return func(host *resource.Host) resource.Provider {
		return &provider{catalog: host.Catalog, system: &system{
			lookUp: func(name string) (winacl.SID, error) {
				if name == "nobody" {
					return "", winacl.ErrNoAccount
				}
				return winacl.SID(name), nil
			},
			nameOf: func(sid winacl.SID) string { return string(sid) },
			read: func(string) (winacl.Descriptor, error) {
				found := *d
				if !found.Protected {
					found.DACL = slices.Concat(found.DACL, inherited)
				}
				return found, nil
			},
			write: func(_ string, written winacl.Descriptor) error {
				written.Owner, written.Group = cmp.Or(written.Owner, d.Owner), cmp.Or(written.Group, d.Group)
				*d = written
				return nil
			},
		}}
	}
}
