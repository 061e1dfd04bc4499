package compiler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
)

// uploadsPerCall is how many uploads run at once for one node.
const uploadsPerCall = 4

var errBucket = errors.New("putting module files in the bucket")

// publisher puts module files in the bucket, each once however many nodes wait for it.
type publisher struct {
	caller    rpc.Caller
	uploading memo.Locks[string]
	// uploaded holds when each digest's upload ended.
	uploaded *lru.Cache[string, time.Time]
}

func newPublisher(caller rpc.Caller) *publisher {
	return &publisher{caller: caller, uploaded: memo.NewCache[string, time.Time](maxSources)}
}

// storedContent is the content that the bucket stores under one digest: a file, or a pack of them.
type storedContent struct {
	blob.Ref
	// name is the name of the file, or of the pack's first file.
	name string
	open func() (io.ReadCloser, error)
}

// storedContents returns the contents that the bucket must have for a listing, by digest.
func (l *listing) storedContents() map[string]storedContent {
	storedContents := map[string]storedContent{}
	for digest, file := range l.origins {
		packed, isPacked := l.packed[digest]
		if isPacked {
			storedContents[packed.pack.SHA256] = storedContent{Ref: packed.pack.Ref, name: packed.pack.members[0].name, open: packed.pack.open}
		} else {
			storedContents[digest] = storedContent{Ref: file.Ref, name: file.name, open: file.open}
		}
	}
	return storedContents
}

func (f origin) open() (io.ReadCloser, error) { return os.OpenInRoot(f.moduleDir, f.name) }

func (p *pack) open() (io.ReadCloser, error) {
	content, err := p.read()
	return io.NopCloser(bytes.NewReader(content)), err
}

// publish puts in the bucket the files that it lacks, and returns the sources with the node's ticket for each.
func (p *publisher) publish(ctx context.Context, node string, files *listing) (map[string]api.Source, error) {
	if len(files.origins) == 0 {
		return files.found, nil
	}
	asked := time.Now()
	storedContents := files.storedContents()
	digests := slices.Sorted(maps.Keys(storedContents))
	grant, err := api.GrantContent.Call(ctx, p.caller, api.GrantRequest{Node: node, Digests: digests})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBucket, err)
	}
	// If the bucket's limit for JetStream is too low for a pack, this starts again with a listing that has no packs.
	if len(files.packed) > 0 && grant.Limits.MaxReplicated < maxPackSize {
		return p.publish(ctx, node, &listing{found: files.found, origins: files.origins})
	}
	refused := map[string]error{}
	queue := make(chan storedContent, len(grant.Missing))
	for _, digest := range grant.Missing {
		refused[digest] = grant.Limits.Check(storedContents[digest].Size)
		if refused[digest] == nil {
			queue <- storedContents[digest]
		}
	}
	close(queue)
	var uploads sync.WaitGroup
	failures := make([]error, min(len(queue), uploadsPerCall))
	for i := range failures {
		uploads.Go(func() {
			for file := range queue {
				failures[i] = p.upload(ctx, file, grant.Limits, asked)
				if failures[i] != nil {
					return
				}
			}
		})
	}
	uploads.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, fmt.Errorf("%w: %w", errBucket, err)
	}
	sources := make(map[string]api.Source, len(files.found))
	for name, source := range files.found {
		source.Ticket = grant.Tickets[source.Content.SHA256]
		if packed, isPacked := files.packed[source.Content.SHA256]; isPacked {
			packTicket := grant.Tickets[packed.pack.SHA256]
			source.Ticket = packed.part(source.Content.Size).Ticket(packTicket)
		}
		if err := refused[source.Content.SHA256]; err != nil {
			source = api.Source{Link: source.Link, Error: err.Error()}
		}
		sources[name] = source
	}
	return sources, nil
}

// upload sends content that the bucket did not have at missingAt, unless another call has sent it since.
func (p *publisher) upload(ctx context.Context, f storedContent, limits api.ContentLimits, missingAt time.Time) error {
	unlock, err := p.uploading.Lock(ctx, f.SHA256)
	if err != nil {
		return err
	}
	defer unlock()
	if at, _ := p.uploaded.Get(f.SHA256); at.After(missingAt) {
		return nil
	}
	file, err := f.open()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	send := api.StoreContent.Upload
	store := api.StoreContent
	if f.Size > limits.MaxReplicated {
		send = api.StoreLargeContent.UploadLarge
		store = api.StoreLargeContent
	}
	upload, err := send(ctx, p.caller, file)
	if err != nil {
		return err
	}
	defer store.Drop(p.caller, upload)
	if upload.Ref != f.Ref {
		return fmt.Errorf("%s: %w", f.name, blob.ErrCorrupt)
	}
	if _, err = store.Call(ctx, p.caller, upload); err == nil {
		p.uploaded.Add(f.SHA256, time.Now())
	}
	return err
}
