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

// parcel is what the bucket stores as one content: a file, or a pack of them.
type parcel struct {
	blob.Ref
	// name says which file it is, or begins with.
	name string
	open func() (io.ReadCloser, error)
}

// parcels returns what the bucket must have for a listing, by digest.
func (l *listing) parcels() map[string]parcel {
	parcels := map[string]parcel{}
	for digest, file := range l.origins {
		packed, isPacked := l.packed[digest]
		if isPacked {
			parcels[packed.pack.SHA256] = parcel{Ref: packed.pack.Ref, name: packed.pack.members[0].name, open: packed.pack.open}
		} else {
			parcels[digest] = parcel{Ref: file.Ref, name: file.name, open: file.open}
		}
	}
	return parcels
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
	parcels := files.parcels()
	grant, err := api.GrantContent.Call(ctx, p.caller, api.GrantRequest{Node: node, Digests: slices.Sorted(maps.Keys(parcels))})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBucket, err)
	}
	// A bucket that has no room in its streams for a pack may still take the files.
	if len(files.packed) > 0 && grant.Limits.MaxReplicated < maxPackSize {
		return p.publish(ctx, node, &listing{found: files.found, origins: files.origins})
	}
	refused := map[string]error{}
	queue := make(chan parcel, len(grant.Missing))
	for _, digest := range grant.Missing {
		refused[digest] = grant.Limits.Check(parcels[digest].Size)
		if refused[digest] == nil {
			queue <- parcels[digest]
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
			source.Ticket = packed.part(source.Content.Size).Ticket(grant.Tickets[packed.pack.SHA256])
		}
		if err := refused[source.Content.SHA256]; err != nil {
			source = api.Source{Link: source.Link, Error: err.Error()}
		}
		sources[name] = source
	}
	return sources, nil
}

// upload sends a parcel that the bucket did not have at missingAt, unless another call has sent it since.
func (p *publisher) upload(ctx context.Context, f parcel, limits api.ContentLimits, missingAt time.Time) error {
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
