package serverbackup

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// Archive is an open archive whose checksums have all been verified.
type Archive struct {
	Manifest
	file  *os.File
	files *zip.Reader
}

// Open reads all of an archive, so that damage shows before anything is written.
func Open(ctx context.Context, path string) (*Archive, error) {
	a, err := openZip(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a backup that can be read: %w", path, err)
	}
	if err := a.check(ctx); err != nil {
		a.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return a, nil
}

func openZip(path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	files, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Archive{file: file, files: files}, nil
}

// Close closes the file.
func (a *Archive) Close() { _ = a.file.Close() }

func (a *Archive) check(ctx context.Context) error {
	manifest, err := fs.ReadFile(a.files, manifestName)
	if err == nil {
		err = json.Unmarshal(manifest, &a.Manifest)
	}
	if err := formatversion.Check("it", a.Version, formatVersion); err != nil {
		return err
	}
	if err != nil || a.Version < 1 {
		return errors.Join(errors.New("it is not a backup of Bunraku"), err)
	}
	for _, stream := range a.Streams {
		var metadata map[string]string
		_, missing := fs.Stat(a.files, streamPrefix+stream.Name)
		metadataErr := json.Unmarshal(stream.Config["metadata"], &metadata)
		formatErr := store.CheckFormat(stream.Name, metadata)
		if err := errors.Join(missing, metadataErr, formatErr); err != nil {
			return err
		}
	}
	for _, file := range a.files.File {
		// ValidPath wants UTF-8, but a function may name its files in any encoding.
		if !filepath.IsLocal(file.Name) || !fs.ValidPath(strings.ToValidUTF8(file.Name, "_")) {
			return fmt.Errorf("it holds the path %q, which no backup has", file.Name)
		}
		nameErr := a.checkName(file)
		// Reading a part to its end verifies its checksum.
		readErr := read(file, io.Discard)
		if err := errors.Join(nameErr, readErr, ctx.Err()); err != nil {
			return fmt.Errorf("its part %s is damaged: %w", file.Name, err)
		}
	}
	return nil
}

// checkName detects damage to a part's name. No checksum covers the name, and a restore would silently skip a part with a wrong
// one. A ZIP file has each name twice: in its directory, and in the header just before the part's data.
func (a *Archive) checkName(file *zip.File) error {
	// The header ends with times and sizes, which take less than this.
	const maxAfterName = 256
	end, err := file.DataOffset()
	if err != nil {
		return err
	}
	header := make([]byte, min(end, int64(len(file.Name)+maxAfterName)))
	if _, err := a.file.ReadAt(header, end-int64(len(header))); err != nil {
		return err
	}
	if !bytes.Contains(header, []byte(file.Name)) {
		return errors.New("its header has another name")
	}
	return nil
}

func read(file *zip.File, to io.Writer) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	_, err = io.Copy(to, content)
	return errors.Join(err, content.Close())
}

// HasContent reports whether the archive needs a folder for large content.
func (a *Archive) HasContent() bool {
	isContent := func(file *zip.File) bool { return strings.HasPrefix(file.Name, contentPrefix+"sha256/") }
	return slices.ContainsFunc(a.files.File, isContent)
}

// HasFunctionData reports whether the archive needs a folder for functions' data.
func (a *Archive) HasFunctionData() bool {
	return slices.ContainsFunc(a.files.File, func(file *zip.File) bool { return strings.HasPrefix(file.Name, functionDataPrefix) })
}

// RestoreFiles writes the data that is stored outside the bus. It replaces no file.
func (a *Archive) RestoreFiles(ctx context.Context, to Places) error {
	folders := map[string]bool{}
	for _, file := range a.files.File {
		var path, top string
		if name, found := strings.CutPrefix(file.Name, caPrefix); found {
			path = filepath.Join(to.CA, name)
			top = to.CA
		} else if name, found := strings.CutPrefix(file.Name, contentPrefix); found && to.Content != "" {
			path = filepath.Join(to.Content, name)
			top = to.Content
		} else if name, found := strings.CutPrefix(file.Name, functionDataPrefix); found && to.FunctionData != "" {
			path = filepath.Join(to.FunctionData, name)
			top = to.FunctionData
		} else if file.Name == historyName {
			path = to.History
			top = to.History
		} else {
			continue
		}
		if err := errors.Join(extract(file, path), ctx.Err()); err != nil {
			return err
		}
		// Each folder on the way to the file must be synced, up to the one that holds top.
		for dir := path; dir != filepath.Dir(top); {
			dir = filepath.Dir(dir)
			folders[dir] = true
		}
	}
	for dir := range folders {
		if err := atomicfile.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func extract(file *zip.File, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	copyErr := read(file, out)
	syncErr := out.Sync()
	return errors.Join(copyErr, syncErr, out.Close())
}

// RestoreStreams fills a bus that has none of Bunraku's streams. On a cluster, each stream gets its replicas.
func (a *Archive) RestoreStreams(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for _, stream := range a.Streams {
		switch found, err := store.HasStream(ctx, js, stream.Name); {
		case err != nil:
			return err
		case found:
			return fmt.Errorf("the bus already has the stream %s: restore into a bus on which no server has run", stream.Name)
		}
	}
	for _, stream := range a.Streams {
		snapshot, err := a.files.Open(streamPrefix + stream.Name)
		if err == nil {
			err = restoreStream(ctx, conn, stream, store.Replicas(conn), snapshot)
			err = errors.Join(err, snapshot.Close())
		}
		if err != nil {
			return fmt.Errorf("restoring the stream %s: %w", stream.Name, err)
		}
	}
	if store.Replicas(conn) > 1 {
		return awaitReplicas(ctx, js, a.Streams)
	}
	return nil
}
