package remotecontent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"path"
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// source is a [resource.ContentSource] for one resource. Like Puppet's agent, it asks about a whole tree in one request,
// since some servers, such as acme-chief, answer only such requests.
type source struct {
	client  *Client
	server  string
	request resource.FileRequest
	// below describes the files within the trees that have been listed, and entries holds the names in each of their folders.
	below   map[string]resource.ContentInfo
	entries map[string][]string
}

func (s *source) query(follow bool) url.Values {
	query := url.Values{"links": {"manage"}, "checksum_type": {s.request.Checksum}, "source_permissions": {s.request.Permissions}}
	if follow {
		query.Set("links", "follow")
	}
	return query
}

// Stat implements [resource.ContentSource].
func (s *source) Stat(ctx context.Context, name string, follow bool) (resource.ContentInfo, error) {
	if info, listed := s.below[name]; listed && follow == s.request.Follow {
		return info, nil
	}
	answer, err := getJSON[metadata](ctx, s, "file_metadata", name, s.query(follow))
	if err != nil {
		return resource.ContentInfo{}, err
	}
	return answer.info()
}

// List implements [resource.ContentSource].
func (s *source) List(ctx context.Context, name string) ([]string, error) {
	if _, listed := s.entries[name]; !listed {
		if err := s.listTree(ctx, name); err != nil {
			return nil, err
		}
	}
	return s.entries[name], nil
}

// listTree notes all the files below a folder. Any doubt about the answer is an error, since purge removes every file that is not listed.
func (s *source) listTree(ctx context.Context, top string) error {
	query := s.query(s.request.Follow)
	query.Set("recurse", "true")
	query["ignore"] = s.request.Ignore
	if s.request.Depth < math.MaxInt {
		query.Set("recurselimit", strconv.Itoa(s.request.Depth))
	}
	files, err := getJSON[[]metadata](ctx, s, "file_metadatas", top, query)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(files) == 0 {
		return fmt.Errorf("the file server %s has the folder, but does not list it", s.server)
	}
	if err != nil {
		return err
	}
	if s.below == nil {
		s.below = map[string]resource.ContentInfo{}
		s.entries = map[string][]string{}
	}
	// Sorting puts each folder before its contents, and each folder's names in order.
	slices.SortFunc(files, compareRelativePaths)
	entries := map[string][]string{top: nil}
	for _, file := range files {
		if file.RelativePath == "." {
			continue
		}
		name := top + "/" + file.RelativePath
		folder := path.Dir(name)
		if _, hasFolder := entries[folder]; !hasFolder || !fs.ValidPath(file.RelativePath) {
			return fmt.Errorf("the file server %s lists %q, which is in no folder that it lists", s.server, file.RelativePath)
		}
		info, err := file.info()
		if err != nil {
			return fmt.Errorf("%s: %w", file.RelativePath, err)
		}
		s.below[name] = info
		entries[folder] = append(entries[folder], path.Base(name))
		if info.Mode.IsDir() {
			entries[name] = nil
		}
	}
	for folder, names := range entries {
		s.entries[folder] = slices.Compact(names)
	}
	return nil
}

// Open implements [resource.ContentSource].
func (s *source) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return s.client.get(ctx, s.server, "file_content", name, url.Values{})
}
