package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// source is a place to copy from.
type source struct {
	// address is for messages, and has no password.
	address string
	// Either web is set, or path names something in files. files is nil for a puppet: address that the run cannot reach.
	web   *url.URL
	files resource.ContentSource
	path  string
}

// origin is a source that exists.
type origin struct {
	source
	resource.ContentInfo
	// digests holds the digests that are known without reading the source, by the name of their checksum.
	digests map[string]string
	// isSecretFile is set for a file on this machine into which a run has written a secret.
	isSecretFile bool
}

// fileRequest returns the attributes of a resource that another file server needs.
func (p *policy) fileRequest(a *attributes.Reader) resource.FileRequest {
	request := resource.FileRequest{
		Checksum: p.checksum, Permissions: p.sourcePermissions, Follow: p.follow,
		Depth: a.Int("recurselimit", math.MaxInt, 0),
	}
	if a.Value("ignore") != value.Boolean(false) {
		request.Ignore = a.Texts("ignore")
	}
	return request
}

// parseSource reads one address of the attribute source, and reports whether it is valid.
func (p *policy) parseSource(a *attributes.Reader, address string) (source, bool) {
	if filepath.IsAbs(address) {
		return source{address: address, files: machineFiles{}, path: filepath.Clean(address)}, true
	}
	parsed := localcontent.ParseAddress(address)
	name := parsed.Path
	switch parsed.Scheme {
	case "file":
		if onWindows {
			name = filepath.Clean(windowsPathOf(address))
			return source{address: address, files: machineFiles{}, path: name}, filepath.IsAbs(name)
		}
		return source{address: address, files: machineFiles{}, path: filepath.FromSlash(name)}, name != ""
	case "puppet":
		files := p.Content
		if parsed.Server != "" {
			files = p.ContentAt(parsed.Server, p.fileRequest(a))
		}
		return source{address: address, files: files, path: parsed.Name()}, parsed.IsPuppet()
	case "http", "https":
		if web, err := url.Parse(address); err == nil && web.Host != "" {
			shown := url.URL{Scheme: web.Scheme, Host: web.Host, Path: web.Path}
			return source{address: shown.String(), web: web}, true
		}
	}
	return source{}, false
}

func (s source) child(name string) source {
	return source{address: strings.TrimRight(s.address, "/") + "/" + name, files: s.files, path: path.Join(s.path, name)}
}

func (o *origin) kind() safefs.Kind {
	switch o.Mode.Type() {
	case fs.ModeDir:
		return safefs.Directory
	case fs.ModeSymlink:
		return safefs.Link
	}
	return safefs.File
}

// inspect describes the file, directory or link at a source. It returns [fs.ErrNotExist] if there is nothing.
func (p *policy) inspect(ctx context.Context, s source) (*origin, error) {
	if s.web != nil {
		return p.inspectWeb(ctx, s)
	}
	if s.files == nil {
		return nil, errors.New("this run has no modules or file server to copy from")
	}
	info, err := s.files.Stat(ctx, s.path, p.follow)
	if err != nil {
		return nil, err
	}
	isSpecialFile := info.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
	if isSpecialFile && s.path != os.DevNull {
		return nil, errors.New("it is not a file, a directory or a link")
	}
	found := &origin{source: s, ContentInfo: info}
	if _, isLocal := s.files.(machineFiles); isLocal && p.Secrets != nil {
		found.isSecretFile = p.Secrets.InFile(safefs.Resolve(s.path, safefs.Follow))
	}
	if info.SHA256 != "" {
		found.digests = map[string]string{"sha256": info.SHA256}
	}
	if isValidDigest(info.Checksum, info.Digest) {
		found.digests = map[string]string{info.Checksum: info.Digest}
	}
	return found, nil
}

// findOrigins returns the first source that exists or, if all is set, every source that exists.
func (p *policy) findOrigins(ctx context.Context, sources []source, all bool) ([]*origin, error) {
	var origins []*origin
	var missing []string
	for _, s := range sources {
		found, err := p.inspect(ctx, s)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, s.address)
		case err != nil:
			return nil, p.sourceError(s, err)
		case !all:
			return []*origin{found}, nil
		default:
			origins = append(origins, found)
		}
	}
	switch {
	case origins != nil:
		return origins, nil
	case len(sources) == 0:
		return nil, errors.New("the list of sources is empty")
	case p.secret:
		return nil, errors.New("there is nothing at the source")
	}
	return nil, fmt.Errorf("there is nothing at the source %s", strings.Join(missing, ", or at "))
}

func (p *policy) sourceError(s source, err error) error {
	switch {
	case p.secret:
		return errors.New("the source, which is sensitive, cannot be read")
	case strings.HasPrefix(err.Error(), s.address):
		return fmt.Errorf("source %w", err)
	}
	return fmt.Errorf("source %s: %w", s.address, err)
}

func (p *policy) opener(s source) opener {
	return func(ctx context.Context) (content io.ReadCloser, err error) {
		if s.web != nil {
			content, err = p.download(ctx, s)
		} else {
			content, err = s.files.Open(ctx, s.path)
		}
		if err != nil {
			return nil, p.sourceError(s, err)
		}
		return content, nil
	}
}

// ReadSource returns the content of the first of the sources that exists, and whether the source is a file with a secret in it. It is for
// types such as concat_file. files must be the provider of the file type.
func ReadSource(ctx context.Context, files resource.Provider, addresses value.Value) (text string, isSecret bool, err error) {
	parameters := value.NewHash(2).Put("source", addresses).Put("links", value.String("follow"))
	a := attributes.Read(parameters)
	p := files.(*provider).readPolicy(a)
	var sources []source
	for _, address := range a.Texts("source") {
		s, valid := p.parseSource(a, address)
		if !valid {
			return "", false, errors.New("a source is an absolute path, or a puppet:, file:, http: or https: address")
		}
		sources = append(sources, s)
	}
	const findAll = false
	origins, err := p.findOrigins(ctx, sources, findAll)
	if err != nil {
		return "", false, err
	}
	var content strings.Builder
	err = p.copy(ctx, &content, p.opener(origins[0].source), math.MaxInt64)
	return content.String(), origins[0].isSecretFile, err
}
