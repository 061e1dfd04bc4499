package gateway

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// liteSize is how much of a file the checksums that end in "lite" cover.
const liteSize = 512

// metadata describes a file to an agent.
type metadata struct {
	// An agent requires Path to be absolute, and does not otherwise use it. It is not the file's real path on the server.
	Path         string  `json:"path"`
	RelativePath *string `json:"relative_path"`
	Links        string  `json:"links"`
	Owner        int     `json:"owner"`
	Group        int     `json:"group"`
	Mode         int     `json:"mode"`
	Type         string  `json:"type"`
	Destination  *string `json:"destination"`
	Checksum     struct {
		Type  string `json:"type"`
		Value string `json:"value"`
	} `json:"checksum"`
}

// notUTF8 returns an error for the whole request. If the file were only left out of a listing, an agent with purge would delete
// it.
func notUTF8(name string) error {
	return fail(http.StatusBadRequest, "puppet:///%.500s has a name or a target that is not UTF-8, which the JSON that Puppet's agent reads cannot hold", rawtext.Show(name))
}

// describe returns a file's metadata, with the checksum and the permissions that the request asks for.
func (s *Service) describe(r *request, name string, source api.Source) (m metadata, err error) {
	if !utf8.ValidString(name) || !utf8.ValidString(source.Link) {
		return m, notUTF8(name)
	}
	m = metadata{Path: "/" + name, Links: "manage", Mode: 0o644, Type: "file"}
	if r.query.Get("links") == "follow" {
		m.Links = "follow"
	}
	// This covers both "use" and "use_when_creating".
	if strings.HasPrefix(r.query.Get("source_permissions"), "use") {
		m.Owner = source.UID
		m.Group = source.GID
		m.Mode = int(source.Mode.Perm())
		// Go keeps these three flags elsewhere than in the bits 01000, 02000 and 04000 that Puppet expects.
		for i, flag := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
			if source.Mode&flag != 0 {
				m.Mode |= 0o1000 << i
			}
		}
	}
	var sum string
	m.Checksum.Type = cmp.Or(r.query.Get("checksum_type"), "sha256")
	if m.Checksum.Type == "etag" {
		// With OpenVox's checksum => etag, the source chooses the digest, and the agent uses whichever the reply names.
		m.Checksum.Type = "sha256"
	}
	switch {
	case source.Link != "":
		m.Type = "link"
		m.Destination = &source.Link
	case source.Mode.IsDir():
		m.Type = "directory"
		m.Checksum.Type = "ctime"
		fallthrough
	default:
		sum, err = s.checksum(r, m.Checksum.Type, source)
	}
	m.Checksum.Value = "{" + m.Checksum.Type + "}" + sum
	return m, err
}

// checksum returns one of Puppet's types of checksum for a file. Any hash but SHA-256 needs the content to be read.
func (s *Service) checksum(r *request, kind string, source api.Source) (string, error) {
	switch kind {
	case "sha256":
		return source.Content.SHA256, nil
	case "none":
		return "", nil
	case "mtime", "ctime":
		return source.Modified.UTC().Format("2006-01-02 15:04:05 -0700"), nil
	}
	algorithm, lite := strings.CutSuffix(kind, "lite")
	sum := newHash(algorithm)
	if sum == nil {
		return "", fail(http.StatusBadRequest, "%.40q is not a type of checksum", kind)
	}
	key := kind + " " + source.Content.SHA256
	if known, ok := s.checksums.Get(key); ok {
		return known, nil
	}
	read, err := s.contentReader(r, source)
	if err != nil {
		return "", err
	}
	content := blob.Join(source.Content, func(index int) ([]byte, error) { return read(r.ctx, index) })
	if lite {
		content = io.LimitReader(content, liteSize)
	}
	if _, err := io.Copy(sum, content); err != nil {
		return "", err
	}
	text := hex.EncodeToString(sum.Sum(nil))
	s.checksums.Add(key, text)
	return text, nil
}

// newHash returns nil for an algorithm that Puppet does not have.
func newHash(algorithm string) hash.Hash {
	switch algorithm {
	case "md5":
		return md5.New()
	case "sha1":
		return sha1.New()
	case "sha224":
		return sha256.New224()
	case "sha256":
		return sha256.New()
	case "sha384":
		return sha512.New384()
	case "sha512":
		return sha512.New()
	}
	return nil
}
