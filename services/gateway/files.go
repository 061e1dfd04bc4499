package gateway

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/services/gateway/internal/mounts"
)

// nodeKey returns the store key for a node. It covers the node's public key too, so that a machine that takes over a name
// inherits nothing.
func (r *request) nodeKey() string {
	return rpc.Token(r.node + " " + string(r.certificate.RawSubjectPublicKeyInfo))
}

// modulesKey returns the store key for a node's module files. It includes the environment, so that a trial of another
// environment does not replace the files that a cached catalog needs.
func (r *request) modulesKey(environment string) string {
	return r.nodeKey() + ".modules." + rpc.Token(environment)
}

// listing returns the files that the node may read under the mount point that a request names, and the request's cleaned path.
// isSearch says that the request is for a whole tree, and not for one file.
func (s *Service) listing(r *request, isSearch bool) (*mounts.Listing, string, error) {
	// Cleaning the path as an absolute one removes any ".." that would lead out of the mount points.
	name := path.Clean("/" + r.key)[1:]
	environment := r.query.Get("environment")
	mount, below, _ := strings.Cut(name, "/")
	if !mounts.Synced(mount) {
		listing, err := s.listings.Get(r.ctx, r.modulesKey(environment))
		if err == nil && listing == nil {
			err = fail(http.StatusBadRequest, "%s has had no catalog from the environment %.100q lately", r.node, environment)
		}
		return listing, name, err
	}
	// A sync starts with a search, and then reads the files as they were at that time.
	key := r.nodeKey() + "." + mount
	if !isSearch || below != "" {
		if listing, err := s.listings.Get(r.ctx, key); err != nil || listing != nil {
			return listing, name, err
		}
	}
	plugins, err := api.ListPlugins.Call(r.ctx, r.caller, api.PluginsRequest{Environment: environment, Locales: mount == "locales"})
	if err != nil {
		return nil, name, err
	}
	if plugins.Digest == "" {
		// After a 404 for a recursive search, an agent would purge its plugins. After a 404 for the top folder alone, it skips the
		// sync.
		status := http.StatusNotFound
		if r.query.Get("recurse") == "true" {
			status = http.StatusInternalServerError
		}
		return nil, name, fail(status, "the plugins of the environment %.100q cannot be listed; the request for a catalog will say why", environment)
	}
	listing, err := mounts.Merged(mount, plugins.Files)
	if err != nil {
		return nil, name, fail(http.StatusInternalServerError, "%v", err)
	}
	return listing, name, s.listings.Put(r.ctx, key, listing)
}

// fileFailure gives a status to an error of a listing.
func fileFailure(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fail(http.StatusNotFound, "puppet:///%.500s does not exist", name)
	}
	return fail(http.StatusBadRequest, "%v", err)
}

func (s *Service) getMetadata(r *request) error {
	const isSearch = false
	listing, name, err := s.listing(r, isSearch)
	if err != nil {
		return err
	}
	followLinks := r.query.Get("links") == "follow"
	source, err := listing.Find(name, followLinks)
	if err != nil {
		return fileFailure(name, err)
	}
	described, err := s.describe(r, name, source)
	if err != nil {
		return err
	}
	return r.replyJSON(described)
}

func (s *Service) searchMetadata(r *request) error {
	const isSearch = true
	listing, name, err := s.listing(r, isSearch)
	if err != nil {
		return err
	}
	search := mounts.Search{Follow: r.query.Get("links") == "follow", Ignore: r.query["ignore"]}
	if recurse := r.query.Get("recurse"); recurse == "true" || recurse == "remote" {
		if search.Depth, err = strconv.Atoi(r.query.Get("recurselimit")); err != nil {
			// With no recurselimit, the search goes all the way down.
			search.Depth = -1
		}
	}
	found, err := listing.Search(name, search)
	if err != nil {
		return fileFailure(name, err)
	}
	// If max_files is missing or is not a number, there is no limit. The top folder does not count.
	limit, _ := strconv.Atoi(r.query.Get("max_files"))
	filesBelow := len(found) - 1
	if limit > 0 && filesBelow > limit {
		return fail(http.StatusBadRequest, "puppet:///%s holds %d files, and max_files is %d", name, filesBelow, limit)
	}
	all := make([]metadata, len(found))
	for i, file := range found {
		if !utf8.ValidString(file.Path) || !utf8.ValidString(file.Link) {
			return notUTF8(path.Join(name, file.Path))
		}
		if all[i], err = s.describe(r, name, file.Source); err != nil {
			return err
		}
		all[i].RelativePath = &file.Path
	}
	return r.replyJSON(all)
}

func (s *Service) getContent(r *request) error {
	const isSearch = false
	listing, name, err := s.listing(r, isSearch)
	if err != nil {
		return err
	}
	const followLinks = true
	source, err := listing.Find(name, followLinks)
	if err != nil {
		return fileFailure(name, err)
	}
	if source.Mode.IsDir() {
		return fail(http.StatusBadRequest, "puppet:///%s is a folder", name)
	}
	read, err := s.contentReader(r, source)
	if err != nil {
		return err
	}
	return s.send(r, source.Content, read)
}

// contentReader gets a ticket, the bucket's permission for this node to read a file, and returns a function that reads a
// chunk with it. Listings hold no valid tickets, so that nodes can share a listing.
func (s *Service) contentReader(r *request, source api.Source) (func(context.Context, int) ([]byte, error), error) {
	stored := source.Content.SHA256
	// The bucket has a small file only as a part of its pack.
	part, _, isPacked := api.ParsePackTicket(source.Ticket)
	if isPacked {
		stored = part.Pack
	}
	grant, err := api.GrantContent.Call(r.ctx, s.bus.Caller(), api.GrantRequest{Node: r.node, Digests: []string{stored}})
	if err != nil {
		return nil, err
	}
	ticket := grant.Tickets[stored]
	if isPacked {
		ticket = part.Ticket(ticket)
	}
	return func(ctx context.Context, index int) ([]byte, error) {
		return api.ReadContent.Call(ctx, r.caller, api.ReadRequest{SHA256: source.Content.SHA256, Ticket: ticket, Index: index})
	}, nil
}
