package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// publish puts in the bucket the files that it lacks, and returns the sources with the node's ticket for each.
func (p *publisher) publish(ctx context.Context, node string, files *listing) (map[string]api.Source, error) {
	if len(files.origins) == 0 {
		return files.found, nil
	}
	asked := time.Now()
	grant, err := api.GrantContent.Call(ctx, p.caller, api.GrantRequest{Node: node, Digests: slices.Sorted(maps.Keys(files.origins))})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBucket, err)
	}
	refused := map[string]error{}
	queue := make(chan origin, len(grant.Missing))
	for _, digest := range grant.Missing {
		refused[digest] = grant.Limits.Check(files.origins[digest].Size)
		if refused[digest] == nil {
			queue <- files.origins[digest]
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
		if err := refused[source.Content.SHA256]; err != nil {
			source = api.Source{Link: source.Link, Error: err.Error()}
		}
		sources[name] = source
	}
	return sources, nil
}

// upload sends a file that the bucket did not have at missingAt, unless another call has sent it since.
func (p *publisher) upload(ctx context.Context, f origin, limits api.ContentLimits, missingAt time.Time) error {
	unlock, err := p.uploading.Lock(ctx, f.SHA256)
	if err != nil {
		return err
	}
	defer unlock()
	if at, _ := p.uploaded.Get(f.SHA256); at.After(missingAt) {
		return nil
	}
	file, err := os.OpenInRoot(f.moduleDir, f.name)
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
