package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// failFastTime is how long further reads fail at once after a read has run out of retries.
const failFastTime = time.Minute

// moduleFiles serves puppet:/// addresses as they stood when the catalog was
// compiled. Only reading a file uses the bus, so a file that is right costs nothing.
type moduleFiles struct {
	node    *node
	sources map[string]api.Source
	// retryTimeout is how long a failing read is retried.
	retryTimeout time.Duration
	// outage is the error of the last read that ran out of retries, and outageAt is its time. A successful read clears it.
	outage   error
	outageAt time.Time
	// pack is the pack of small files that was read last, and packDigest its name. A tree's files are read in the order
	// in which they were packed, so one is enough.
	pack       []byte
	packDigest string
}

// lookUp returns the entry for a path in the catalog's listing, with any link followed.
func (m *moduleFiles) lookUp(path string) (api.Source, error) {
	source, ok := m.sources[path]
	switch {
	case !ok:
		return source, fmt.Errorf("puppet:///%s: %w", path, fs.ErrNotExist)
	case source.Error != "":
		return source, errors.New("puppet:///" + path + ": " + source.Error)
	}
	return source, nil
}

func (m *moduleFiles) Stat(_ context.Context, path string, follow bool) (resource.ContentInfo, error) {
	source, err := m.lookUp(path)
	if source.Link != "" && !follow {
		return resource.ContentInfo{Mode: fs.ModeSymlink | fs.ModePerm, Target: source.Link}, nil
	}
	return resource.ContentInfo{
		Mode:     source.Mode,
		SHA256:   source.Content.SHA256,
		Modified: source.Modified,
		UID:      source.UID,
		GID:      source.GID,
	}, err
}

func (m *moduleFiles) List(_ context.Context, path string) ([]string, error) {
	source, err := m.lookUp(path)
	if err == nil && !source.Mode.IsDir() {
		err = fmt.Errorf("puppet:///%s is not a folder", path)
	}
	return source.Entries, err
}

func (m *moduleFiles) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	source, err := m.lookUp(path)
	if err != nil {
		return nil, err
	}
	if source.Mode.IsDir() {
		return nil, fmt.Errorf("puppet:///%s is a folder", path)
	}
	return io.NopCloser(m.read(ctx, source)), nil
}

func (m *moduleFiles) read(ctx context.Context, source api.Source) io.Reader {
	return blob.Join(source.Content, func(index int) ([]byte, error) {
		if part, ticket, isPacked := api.ParsePackTicket(source.Ticket); isPacked {
			return m.readPacked(ctx, part, ticket)
		}
		return m.chunk(ctx, api.ReadRequest{SHA256: source.Content.SHA256, Ticket: source.Ticket, Index: index})
	})
}

// readPacked fetches a small file's whole pack, which spares a call for each of its neighbours.
func (m *moduleFiles) readPacked(ctx context.Context, part api.PackPart, ticket string) ([]byte, error) {
	if m.packDigest != part.Pack {
		pack, err := m.chunk(ctx, api.ReadRequest{SHA256: part.Pack, Ticket: ticket})
		if err != nil {
			return nil, err
		}
		m.pack = pack
		m.packDigest = part.Pack
	}
	return part.Cut(m.pack)
}

// chunk reads one chunk of a module file. It retries long enough for a failover. After one read has failed for that long, later
// reads are not retried, so a run with many files waits for an outage only once.
func (m *moduleFiles) chunk(ctx context.Context, request api.ReadRequest) (chunk []byte, err error) {
	retryTimeout := m.retryTimeout
	if m.outage != nil {
		retryTimeout = 0
		if time.Since(m.outageAt) < failFastTime {
			return nil, m.outage
		}
	}
	err = m.node.retry(ctx, retryTimeout, func() (err error) {
		chunk, err = api.ReadContent.Call(ctx, m.node.caller, request)
		return err
	})
	m.outage = nil
	if isUnavailable(err) {
		m.outage = err
		m.outageAt = time.Now()
	}
	return chunk, err
}
