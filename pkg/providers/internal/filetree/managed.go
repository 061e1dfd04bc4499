package filetree

import (
	"context"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// Managed is the set of paths that a catalog manages, whole or in part.
type Managed struct {
	// whole has the files whose whole content is managed, and edited has the files that are managed in part.
	// ancestors has the directories above both.
	whole, edited, ancestors map[string]bool
}

// Editor is a provider whose resources edit a file that they need not name.
type Editor interface {
	// EditedFile returns the file that holds a resource, or "" if there is none.
	EditedFile(ctx context.Context, r *catalog.Resource) string
}

// FindManaged reads the resources of a catalog that write files.
func FindManaged(ctx context.Context, c resource.Catalog) *Managed {
	m := &Managed{whole: map[string]bool{}, edited: map[string]bool{}, ancestors: map[string]bool{}}
	// A concat_file may have yet to generate its file.
	for _, typeName := range []string{"file", "concat_file"} {
		for _, r := range c.OfType(typeName) {
			m.add(m.whole, attributes.Read(r.Parameters).Text("path", r.Title))
		}
	}
	// Each of these types edits a part of the file that the attribute names.
	editors := []struct{ name, attribute string }{
		{"augeas", "incl"}, {"file_line", "path"}, {"ini_setting", "path"}, {"ini_subsetting", "path"}, {"host", "target"},
		{"mailalias", "target"}, {"mount", "target"}, {"sshkey", "target"}, {"ssh_authorized_key", "target"}, {"yumrepo", "target"},
	}
	for _, t := range editors {
		for _, r := range c.OfType(t.name) {
			a := attributes.Read(r.Parameters)
			if a.Text("ensure", "") == "absent" {
				continue
			}
			path := a.Text(t.attribute, "")
			// A type that has no provider here fails in its own turn.
			_, provider, _ := c.Provider(t.name)
			if editor, ok := provider.(Editor); ok {
				path = editor.EditedFile(ctx, r)
			}
			if filepath.IsAbs(path) {
				m.add(m.edited, path)
			}
		}
	}
	return m
}

func (m *Managed) add(set map[string]bool, path string) {
	name := key(path)
	set[name] = true
	for dir := filepath.Dir(name); !m.ancestors[dir]; dir = filepath.Dir(dir) {
		m.ancestors[dir] = true
	}
}

// key returns the canonical form of a path. On Windows it expands short names, such as PROGRA~1.
func key(name string) string {
	if runtime.GOOS == "windows" && strings.Contains(name, "~") {
		name = safefs.Resolve(name, safefs.NoFollow)
	}
	return safefs.Key(name)
}

// Has reports whether a resource manages the whole of a clean path.
func (m *Managed) Has(name string) bool { return m.whole[key(name)] }

// Spares reports whether a purge or a tidy must leave a clean path alone, because
// it or something below it is managed, even in part.
func (m *Managed) Spares(name string) bool {
	name = key(name)
	return m.whole[name] || m.edited[name] || m.ancestors[name]
}
