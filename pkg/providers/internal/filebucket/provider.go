package filebucket

import (
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

// NewProvider returns the provider of filebucket resources. It only validates their parameters and
// changes nothing, because it is the file provider that writes backups to a bucket.
func NewProvider(*resource.Host) resource.Provider {
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		_, err := PlaceOf(r)
		return inert.Instance{}, err
	})
}

// Place says where a bucket stores its backups. The zero Place is the node's default bucket.
type Place struct {
	// Dir is the directory on the node that the resource's path names, if it has one.
	Dir string
	// Remote is true if the backups go to the server.
	Remote bool
}

// PlaceOf returns where a filebucket resource stores its backups, or an error if its path is invalid.
func PlaceOf(r *catalog.Resource) (Place, error) {
	params := attributes.Read(r.Parameters)
	dir := params.Text("path", "")
	// As in Puppet, path => false selects the server's bucket.
	if dir == "false" {
		return Place{Remote: true}, nil
	}
	if params.Has("path") && !filepath.IsAbs(dir) {
		// Refuse records what was expected, and Err below returns it as the error.
		params.Refuse("path", "an absolute path or false")
	}
	return Place{Dir: dir}, params.Err()
}
