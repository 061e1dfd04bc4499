package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	folderFormat = 1
	// maxAttempts is how often a step is tried that can fail because another instance changes the folder at the same time.
	maxAttempts = 10
)

// folder keeps content as files. An upload grows in "incoming", and once it is verified is
// renamed to "sha256/DIGEST/COPY". No two copies ever have one name, so whoever removes
// a copy cannot hit a later one, and instances need no lock.
type folder string

func openFolder(dir string) (folder, error) {
	f := folder(dir)
	formatFile := filepath.Join(dir, "format")
	format, err := os.ReadFile(formatFile)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return f, err
	}
	if !isNew {
		if err := checkFolderFormat(dir, format); err != nil {
			return f, err
		}
	}
	incomingErr := os.MkdirAll(f.incoming(""), 0o700)
	contentErr := os.MkdirAll(f.contentDir(""), 0o700)
	if err := errors.Join(incomingErr, contentErr); err != nil || !isNew {
		return f, err
	}
	return f, atomicfile.Write(formatFile, fmt.Appendln(nil, folderFormat), 0o600)
}

func checkFolderFormat(dir string, formatFile []byte) error {
	text := strings.TrimSpace(string(formatFile))
	version, err := strconv.Atoi(text)
	if err != nil || version < 1 {
		return fmt.Errorf("the file \"format\" in %s holds %.20q, which is not the number of a format", dir, text)
	}
	return formatversion.Check(dir, version, folderFormat)
}

func (f folder) incoming(name string) string     { return filepath.Join(string(f), "incoming", name) }
func (f folder) contentDir(digest string) string { return filepath.Join(string(f), "sha256", digest) }

func (f folder) has(digest string) bool { return len(f.copies(digest)) > 0 }

// copies returns the files that hold some content. There is one, unless it is just being stored again.
func (f folder) copies(digest string) (paths []string) {
	if f == "" || !blob.ValidDigest(digest) {
		return nil
	}
	// A directory that is missing or cannot be read has no copies.
	entries, _ := os.ReadDir(f.contentDir(digest))
	for _, entry := range entries {
		paths = append(paths, filepath.Join(f.contentDir(digest), entry.Name()))
	}
	return paths
}

// allCopies returns the files of all content, by digest.
func (f folder) allCopies() map[string][]string {
	if f == "" {
		return nil
	}
	all := map[string][]string{}
	// An error is ignored, since any file that is missed now is left for the next garbage collection.
	entries, _ := os.ReadDir(f.contentDir(""))
	for _, entry := range entries {
		if blob.ValidDigest(entry.Name()) {
			all[entry.Name()] = f.copies(entry.Name())
		}
	}
	return all
}

func (f folder) remove(digest string, copies []string) error {
	for _, path := range copies {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// This fails if the directory has a later copy, and then it should stay.
	_ = os.Remove(f.contentDir(digest))
	return nil
}

// open opens a copy of some content. It tries again if that copy has just been replaced by a later one.
func (f folder) open(digest string) (*os.File, error) {
	for range maxAttempts {
		for _, path := range f.copies(digest) {
			if file, err := os.Open(path); !errors.Is(err, fs.ErrNotExist) {
				return file, err
			}
		}
	}
	return nil, fmt.Errorf("%w: %s", blob.ErrNotFound, digest)
}

// verify checks content against its digest. It skips content so large that the call would time out, since the node
// that reads it verifies it anyway.
func (f folder) verify(digest string) error {
	file, err := f.open(digest)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || info.Size() > rpc.MaxTransfer {
		return err
	}
	ref, err := blob.Identify(file)
	if err == nil && ref.SHA256 != digest {
		err = fmt.Errorf("%w: %s", blob.ErrCorrupt, file.Name())
	}
	return err
}

// write adds a chunk to an upload in "incoming".
func (f folder) write(transfer uuid.UUID, offset int64, chunk []byte) error {
	file, err := os.OpenFile(f.incoming(transfer.String()), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(chunk, offset)
	if err = errors.Join(err, file.Close()); err != nil {
		// The disk may be full, and the sender will start again.
		_ = os.Remove(file.Name())
	}
	return err
}

// commit moves an upload into place if it has the digest and size that the sender gave. It then removes earlier copies.
func (f folder) commit(upload rpc.Staged) error {
	path := f.incoming(upload.Transfer.String())
	defer func() { _ = os.Remove(path) }()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return rpc.Refuse("transfer %s is not in the bucket's folder; do all its instances share one?", upload.Transfer)
	}
	if err != nil {
		return err
	}
	ref, err := blob.Identify(file)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if ref != upload.Ref {
		return rpc.Refuse("%v; do all of the bucket's instances share one folder?", blob.ErrCorrupt)
	}
	dir := f.contentDir(ref.SHA256)
	earlier := f.copies(ref.SHA256)
	// A garbage collection may remove the directory while it is still empty, so this may take several attempts.
	for range maxAttempts {
		if err = os.Mkdir(dir, 0o700); err == nil || errors.Is(err, fs.ErrExist) {
			err = os.Rename(path, filepath.Join(dir, uuid.NewString()))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return err
	}
	dirErr := atomicfile.SyncDir(dir)
	parentErr := atomicfile.SyncDir(f.contentDir(""))
	if err := errors.Join(dirErr, parentErr); err != nil {
		return err
	}
	return f.remove(ref.SHA256, earlier)
}

// put stores everything that a reader yields. If the reader fails, nothing is stored.
func (f folder) put(content io.Reader) error {
	transfer := uuid.New()
	ref, err := blob.Split(content, func(index int, chunk []byte) error {
		return f.write(transfer, int64(index)*blob.ChunkSize, chunk)
	})
	if err != nil {
		_ = os.Remove(f.incoming(transfer.String()))
		return err
	}
	return f.commit(rpc.Staged{Transfer: transfer, Ref: ref})
}

func (f folder) chunk(digest string, index int) ([]byte, error) {
	file, err := f.open(digest)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return blob.ChunkAt(file, index)
}

// sweep removes abandoned uploads until ctx ends.
func (f folder) sweep(ctx context.Context) {
	for {
		// Errors are ignored, since any upload that is missed now is swept next time.
		entries, _ := os.ReadDir(f.incoming(""))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.Remove(f.incoming(entry.Name()))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(abandonedAfter):
		}
	}
}
