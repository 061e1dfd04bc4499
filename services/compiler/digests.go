package compiler

import (
	"context"
	"errors"
	"fmt"
	"os"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/services/compiler/internal/codewatch"
)

// digests remembers the digests of module files, so that a deploy costs only the files that it changed.
type digests struct {
	known *lru.Cache[moduleFile, stampedDigest]
	// packs holds the digest of each [pack]. The key is a hash of its members' digests.
	packs   *lru.Cache[string, blob.Ref]
	hashing memo.Locks[moduleFile]
}

type stampedDigest struct {
	stamp codewatch.Stamp
	ref   blob.Ref
}

func newDigests() *digests {
	return &digests{
		known: memo.NewCache[moduleFile, stampedDigest](maxSources),
		packs: memo.NewCache[string, blob.Ref](maxSources / minPackedFiles),
	}
}

// of returns the digest and size of a module file. It reads the file only if its stamp has changed.
func (d *digests) of(ctx context.Context, root *os.Root, name string) (blob.Ref, error) {
	key := moduleFile{moduleDir: root.Name(), name: name}
	unlock, err := d.hashing.Lock(ctx, key)
	if err != nil {
		return blob.Ref{}, err
	}
	defer unlock()
	file, err := root.Open(name)
	if err != nil {
		return blob.Ref{}, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return blob.Ref{}, err
	}
	if info.Size() > rpc.MaxContent {
		return blob.Ref{}, fmt.Errorf("it is over the limit of %d GiB", rpc.MaxContent>>30)
	}
	stamp := codewatch.StampOf(info)
	if known, ok := d.known.Get(key); ok && known.stamp == stamp {
		return known.ref, nil
	}
	// A digest is cached only if the file is old enough that any further write would change its stamp.
	settled := stamp.Unsettled(0) == 0
	stopIfCancelled := func(int, []byte) error { return ctx.Err() }
	ref, err := blob.Split(file, stopIfCancelled)
	if err == nil && ref.Size != info.Size() {
		err = errors.New("it changed while it was read")
	}
	if err != nil {
		return blob.Ref{}, err
	}
	if settled {
		d.known.Add(key, stampedDigest{stamp: stamp, ref: ref})
	}
	return ref, nil
}
