package factfile

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// largestFile bounds the unpacked size of one node's file in an archive.
const largestFile = 64 << 20

// Node is one node's saved facts.
type Node struct {
	Name string
	// Facts lack "trusted", which PuppetDB adds and a compile sets for itself.
	Facts *value.Hash
	// Extensions are those of the node's certificate. They are empty unless PuppetDB saved them.
	Extensions *value.Hash
}

// ReadNodes returns the nodes, by name. The path is a folder of files such as NODE.yaml or NODE.json,
// one such file, or the archive that `puppet db export` writes.
func ReadNodes(path string) ([]Node, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	var c collection
	switch {
	case info.IsDir():
		err = c.addFolder(path)
	case isFactFile(path):
		err = c.addFile(path)
	default:
		if err = c.addExport(path); err != nil {
			err = fmt.Errorf("%s: cannot read this as a PuppetDB export: %w", path, err)
		}
	}
	if err == nil && len(c.nodes) == 0 {
		err = fmt.Errorf("%s holds no facts: it should have a .yaml or .json file for each node", path)
	}
	slices.SortFunc(c.nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return c.nodes, err
}

// collection gathers nodes, and remembers the file of each so as to refuse a node that comes twice.
type collection struct {
	nodes []Node
	files map[string]string
}

func isFactFile(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	isHidden := strings.HasPrefix(filepath.Base(name), ".")
	return slices.Contains([]string{".json", ".yaml", ".yml"}, extension) && !isHidden
}

func (c *collection) addFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && isFactFile(entry.Name()) {
			err = c.addFile(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func (c *collection) addFile(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return c.add(file, data)
}

func (c *collection) addExport(file string) error {
	packed, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = packed.Close() }()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unpacked)
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case header.Typeflag != tar.TypeReg || path.Base(path.Dir(header.Name)) != "facts" || !isFactFile(header.Name):
			continue
		case header.Size > largestFile:
			return fmt.Errorf("%s is larger than %d MiB", header.Name, largestFile>>20)
		}
		data, err := io.ReadAll(archive)
		if err == nil {
			err = c.add(header.Name, data)
		}
		if err != nil {
			return err
		}
	}
}

func (c *collection) add(file string, data []byte) error {
	name, facts, err := Parse(file, data)
	if err != nil {
		return err
	}
	node := Node{Facts: facts, Extensions: value.NewHash(0)}
	stem := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	node.Name = strings.ToLower(cmp.Or(name, stem))
	if other, twice := c.files[node.Name]; twice {
		return fmt.Errorf("%s and %s both hold the facts of %s", other, file, node.Name)
	}
	saved, _ := facts.Lookup("trusted")
	if trusted, ok := saved.(*value.Hash); ok {
		saved, _ = trusted.Lookup("extensions")
		if extensions, ok := saved.(*value.Hash); ok {
			node.Extensions = extensions
		}
	}
	facts.Delete(value.String("trusted"))
	if c.files == nil {
		c.files = map[string]string{}
	}
	c.nodes = append(c.nodes, node)
	c.files[node.Name] = file
	return nil
}
