package migrate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// SavedCatalogs is a folder that holds Puppet's catalog of each node as NODE.json.
type SavedCatalogs string

var errNotSaved = errors.New("there is no saved catalog")

// Catalog implements [Reference].
func (dir SavedCatalogs) Catalog(node lang.Node) (*catalog.Catalog, string, error) {
	path := filepath.Join(string(dir), filepath.Base(node.Name)+".json")
	saved, err := ReadCatalog(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("%w at %s", errNotSaved, path)
	}
	return saved, "", err
}

// ReadCatalog reads a file in Puppet's JSON. It refuses other JSON, which would pass for an empty catalog.
func ReadCatalog(path string) (*catalog.Catalog, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var saved catalog.Catalog
	if err = saved.UnmarshalJSON(data); err == nil && len(saved.Resources) == 0 {
		err = errors.New("it has no resources, not even a stage")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a catalog as Puppet's agent saves it: %w", path, err)
	}
	for _, r := range saved.Resources {
		for name, v := range r.Parameters.All() {
			if secret, ok := v.(value.Sensitive); ok {
				v = secret.Unwrap()
			}
			if strings.Contains(v.String(), "Deferred({'name' => ") && !holdsCall(v) {
				return nil, fmt.Errorf("%s was saved without rich data: the %s of %s is the text of a Deferred call. Take the catalog that an agent has cached", path, name, r.Ref)
			}
		}
	}
	return &saved, nil
}

func holdsCall(v value.Value) (found bool) {
	valuetree.Map(v, func(leaf value.Value) value.Value {
		_, isCall := leaf.(value.Deferred)
		found = found || isCall
		return leaf
	})
	return found
}
