package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

// cache is the folder of the last catalog that was applied without noop. The file "catalog" holds the [catalogInfo] on one line
// and then the catalog's JSON, so that the two are replaced together. The folder "plugins" holds that catalog's plugins by
// digest, since later runs may sync different ones.
type cache string

func (h home) cache() cache { return cache(h.path("cache")) }

func (c cache) catalogPath() string { return filepath.Join(string(c), "catalog") }
func (c cache) stagedPath() string  { return filepath.Join(string(c), "catalog.new") }
func (c cache) pluginDir() string   { return filepath.Join(string(c), "plugins") }

// catalogInfo says where a catalog came from, and which plugins and module files belong to it.
type catalogInfo struct {
	Node string `json:"node"`
	// Asked is the environment that the agent asked for, if any.
	Asked    string           `json:"asked,omitempty"`
	Received time.Time        `json:"received"`
	Plugins  api.PluginsReply `json:"plugins"`
	Sources  api.Sources      `json:"sources,omitempty"`
	// Digest is the compiler's digest of the catalog and its sources. Checksum is computed by the agent, to detect damage to its
	// copy.
	Digest   string `json:"digest,omitempty"`
	Checksum string `json:"checksum,omitempty"`
	// Stamp holds the version and UUID of a later compile that gave the same catalog, if there was one.
	Stamp *api.CatalogStamp `json:"stamp,omitempty"`
}

// checksum returns a digest of a catalog's JSON together with its sources.
func (info catalogInfo) checksum(catalog []byte) string {
	sources := []byte("{}")
	if len(info.Sources) > 0 {
		// This cannot fail, since the sources were read from JSON.
		sources, _ = json.Marshal(info.Sources)
	}
	digests := blob.Digest(catalog) + blob.Digest(sources)
	return blob.Digest([]byte(digests))
}

// stage writes a new catalog beside the cached one, without replacing it yet. It copies the catalog's plugins from syncedDir.
func (c cache) stage(from catalogInfo, catalog []byte, syncedDir string) error {
	if err := os.MkdirAll(c.pluginDir(), 0o700); err != nil {
		return err
	}
	for name, source := range from.Plugins.Files {
		if isPluginFile(name, source) {
			if err := c.keepPlugin(source, filepath.Join(syncedDir, name)); err != nil {
				return err
			}
		}
	}
	from.Checksum = from.checksum(catalog)
	header, err := stored.Encode(from)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.stagedPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(append(header, '\n')); err == nil {
		_, err = file.Write(catalog)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// keepPlugin copies a plugin into the cache, unless the cache already has a good copy.
func (c cache) keepPlugin(source api.Source, path string) error {
	if _, err := c.plugin(source); err == nil {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(c.pluginDir(), blob.Digest(data)), data, 0o600)
}

// commit makes the staged catalog the cached one, and removes the plugins that it does not need.
func (c cache) commit(from catalogInfo) error {
	renameErr := os.Rename(c.stagedPath(), c.catalogPath())
	syncErr := atomicfile.SyncDir(string(c))
	if err := errors.Join(renameErr, syncErr); err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, source := range from.Plugins.Files {
		needed[source.Content.SHA256] = true
	}
	existing, err := os.ReadDir(c.pluginDir())
	for _, entry := range existing {
		if !needed[entry.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(c.pluginDir(), entry.Name())))
		}
	}
	return err
}

// remove removes the cached catalog, which works on a full disk too.
func (c cache) remove() error {
	err := os.Remove(c.catalogPath())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncDir(string(c))
}

// discard removes a staged catalog, if there is one.
func (c cache) discard() { _ = os.Remove(c.stagedPath()) }

// load returns the cached catalog, if it is for this node.
func (c cache) load(node string) (from catalogInfo, catalog []byte, err error) {
	data, err := os.ReadFile(c.catalogPath())
	if errors.Is(err, fs.ErrNotExist) {
		return from, nil, errors.New("there is none")
	} else if err != nil {
		return from, nil, err
	}
	header, catalog, _ := bytes.Cut(data, []byte("\n"))
	switch err := stored.Decode(header, &from); {
	case err != nil:
		return from, nil, fmt.Errorf("%s: %w", c.catalogPath(), err)
	case from.Checksum != "" && from.Checksum != from.checksum(catalog):
		return from, nil, fmt.Errorf("%s is damaged", c.catalogPath())
	case from.Node != node:
		return from, nil, fmt.Errorf("it is for the node %s", from.Node)
	}
	return from, catalog, nil
}

// plugin returns the content of one of the cached catalog's plugins.
func (c cache) plugin(source api.Source) ([]byte, error) {
	if !blob.ValidDigest(source.Content.SHA256) {
		return nil, blob.ErrNotFound
	}
	data, err := os.ReadFile(filepath.Join(c.pluginDir(), source.Content.SHA256))
	if err == nil && blob.Digest(data) != source.Content.SHA256 {
		err = blob.ErrCorrupt
	}
	return data, err
}
