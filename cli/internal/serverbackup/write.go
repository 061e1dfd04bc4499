package serverbackup

import (
	"archive/zip"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	_ "modernc.org/sqlite" // the driver

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// Write makes the archive at path, for its owner alone. The file appears only once it is whole.
//
// Services may be writing meanwhile. So a store that refers to entries of another is saved before that other store,
// which then holds every entry that is referred to.
func Write(ctx context.Context, path string, conn *nats.Conn, from Places) (_ Manifest, err error) {
	scratch, remove, err := makeScratch(filepath.Dir(path))
	if err != nil {
		return Manifest{}, err
	}
	defer remove()
	file, err := os.OpenFile(filepath.Join(scratch, "archive"), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return Manifest{}, err
	}
	w := writer{Writer: zip.NewWriter(file), manifest: Manifest{Version: firstFormat, Created: time.Now().UTC()}}
	if err = w.addAll(ctx, conn, from, scratch); err == nil {
		err = errors.Join(w.Close(), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return Manifest{}, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Manifest{}, err
	}
	return w.manifest, atomicfile.SyncDir(filepath.Dir(path))
}

type writer struct {
	*zip.Writer
	manifest Manifest
}

func (w *writer) addAll(ctx context.Context, conn *nats.Conn, from Places, scratch string) error {
	if err := w.addHistory(ctx, from.History, filepath.Join(scratch, historyName)); err != nil {
		return fmt.Errorf("saving %s: %w", from.History, err)
	}
	names, err := streamsToSave(ctx, conn)
	if err != nil {
		return err
	}
	for _, name := range names {
		out, err := w.create(streamPrefix+name, zip.Store)
		if err != nil {
			return err
		}
		stream, err := saveStream(ctx, conn, name, out)
		if err != nil {
			return fmt.Errorf("saving the stream %s: %w", name, err)
		}
		w.manifest.Streams = append(w.manifest.Streams, stream)
	}
	if err := w.addFolder(ctx, caPrefix, from.CA, zip.Deflate); err != nil {
		return err
	}
	if from.Content != "" {
		if err := w.addFolder(ctx, contentPrefix, from.Content, zip.Store); err != nil {
			return err
		}
	}
	if err := w.addFunctionData(ctx, from.FunctionData); err != nil {
		return err
	}
	out, err := w.create(manifestName, zip.Deflate)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(w.manifest)
}

func (w *writer) addFunctionData(ctx context.Context, dir string) error {
	if dir == "" {
		return nil
	}
	// The folder is missing until a compiler has started.
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(entries) == 0 {
		return nil
	}
	w.manifest.Version = formatVersion
	return w.addFolder(ctx, functionDataPrefix, dir, zip.Deflate)
}

func (w *writer) create(name string, method uint16) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: method, Modified: w.manifest.Created}
	header.SetMode(0o600)
	return w.CreateHeader(header)
}

// streamsToSave lists Bunraku's streams on disk, in the order in which to save them.
func streamsToSave(ctx context.Context, conn *nats.Conn) (names []string, err error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	listing := js.ListStreams(ctx)
	for info := range listing.Info() {
		if store.IsOwnStream(info.Config) && info.Config.Storage == jetstream.FileStorage {
			names = append(names, info.Config.Name)
		}
	}
	if err := listing.Err(); err != nil {
		return nil, fmt.Errorf("listing the streams: %w", err)
	}
	// A cluster leaves out of that listing the streams that have no leader just now.
	all := js.StreamNames(ctx)
	for name := range all.Name() {
		isOurs := strings.HasPrefix(strings.TrimPrefix(name, "KV_"), "BUNRAKU_")
		if isOurs && !store.IsInMemory(name) && !slices.Contains(names, name) {
			return nil, fmt.Errorf("the stream %s does not answer; try again when the bus is healthy", name)
		}
	}
	// These stores hold entries that other stores refer to, and so are saved last, in this order: see [Write].
	last := []string{
		events.StreamRecord, "KV_BUNRAKU_JOBS", "KV_BUNRAKU_REPORTS", "KV_BUNRAKU_EXPORT_PARTS",
		"KV_BUNRAKU_INVENTORY", "KV_BUNRAKU_GATEWAY_LISTINGS", "KV_BUNRAKU_CONTENT",
	}
	slices.SortFunc(names, func(a, b string) int {
		// Any other stream has the index -1, and so comes before these.
		byRank := slices.Index(last, a) - slices.Index(last, b)
		return cmp.Or(byRank, strings.Compare(a, b))
	})
	// The checkpoints come first, or they would know of writes that the saved stores lack.
	if at := slices.Index(names, store.CheckpointStream); at > 0 {
		names = slices.Delete(names, at, at+1)
		names = slices.Insert(names, 0, store.CheckpointStream)
	}
	return names, all.Err()
}

// addHistory saves the history. SQLite itself makes the copy, since a reporter may be writing to the file.
func (w *writer) addHistory(ctx context.Context, path, copyPath string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// The driver would cut a plain path at a question mark, and make an empty database there.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "PRAGMA busy_timeout = 30000; VACUUM INTO ?", copyPath)
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return w.addFile(historyName, copyPath, zip.Deflate)
}

func (w *writer) addFolder(ctx context.Context, prefix, dir string, method uint16) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case prefix == contentPrefix && name == "incoming":
			// This folder holds uploads that are not finished.
			return fs.SkipDir
		case !entry.IsDir():
			err = w.addFile(prefix+name, filepath.Join(dir, name), method)
		}
		// A service may remove a file after it has been listed.
		if err != nil && (name == "." || !errors.Is(err, fs.ErrNotExist)) {
			return fmt.Errorf("saving %s: %w", dir, err)
		}
		return ctx.Err()
	})
}

func (w *writer) addFile(name, path string, method uint16) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	out, err := w.create(name, method)
	if err == nil {
		_, err = io.Copy(out, file)
	}
	return err
}
