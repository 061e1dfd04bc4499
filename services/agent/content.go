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

// retryAway is how long reads fail at once after one has been given up.
const retryAway = time.Minute

// moduleFiles serves puppet:/// addresses as they stood when the catalog was
// compiled. Only reading a file uses the bus, so a file that is right costs nothing.
type moduleFiles struct {
	node    *node
	sources map[string]api.Source
	// retryTimeout is how long a failing read is retried.
	retryTimeout time.Duration
	// away is why the last read was given up, at gaveUp, unless one has succeeded since.
	away   error
	gaveUp time.Time
}

// follow returns what a path leads to.
func (m *moduleFiles) follow(path string) (api.Source, error) {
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
	source, err := m.follow(path)
	if source.Link != "" && !follow {
		return resource.ContentInfo{Mode: fs.ModeSymlink | fs.ModePerm, Target: source.Link}, nil
	}
	return resource.ContentInfo{Mode: source.Mode, SHA256: source.Content.SHA256, Modified: source.Modified, UID: source.UID, GID: source.GID}, err
}

func (m *moduleFiles) List(_ context.Context, path string) ([]string, error) {
	source, err := m.follow(path)
	if err == nil && !source.Mode.IsDir() {
		err = fmt.Errorf("puppet:///%s is not a folder", path)
	}
	return source.Entries, err
}

func (m *moduleFiles) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	source, err := m.follow(path)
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
		return m.chunk(ctx, api.ReadRequest{SHA256: source.Content.SHA256, Ticket: source.Ticket, Index: index})
	})
}

// chunk waits out a failover, but an outage only once, however many files the run needs.
func (m *moduleFiles) chunk(ctx context.Context, request api.ReadRequest) (chunk []byte, err error) {
	retryTimeout := m.retryTimeout
	if m.away != nil {
		retryTimeout = 0
		if time.Since(m.gaveUp) < retryAway {
			return nil, m.away
		}
	}
	err = m.node.retry(ctx, retryTimeout, func() (err error) {
		chunk, err = api.ReadContent.Call(ctx, m.node.caller, request)
		return err
	})
	m.away = nil
	if isUnavailable(err) {
		m.away, m.gaveUp = err, time.Now()
	}
	return chunk, err
}
