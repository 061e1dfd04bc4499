package filebucket

import (
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

// NewProvider returns a provider that only checks buckets. Files use them.
func NewProvider(*resource.Host) resource.Provider {
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		_, err := PlaceOf(r)
		return inert.Instance{}, err
	})
}

// Place is where a bucket is. The zero Place is the node's own bucket.
type Place struct {
	// Dir is the directory of another bucket on the node.
	Dir string
	// Remote is set for the server's bucket.
	Remote bool
}

// PlaceOf reads a filebucket resource.
func PlaceOf(r *catalog.Resource) (Place, error) {
	a := attributes.Read(r.Parameters)
	dir := a.Text("path", "")
	if dir == "false" {
		return Place{Remote: true}, nil
	}
	if a.Has("path") && !filepath.IsAbs(dir) {
		a.Refuse("path", "an absolute path or false")
	}
	return Place{Dir: dir}, a.Err()
}
