package compiler

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	// maxPackedSize is the size of the largest file that goes into a pack.
	maxPackedSize = 32 << 10
	// maxPackSize keeps a pack within one chunk, and cheap to fetch for the sake of one file.
	maxPackSize = 256 << 10
	// minPackedFiles is how many small files a listing needs before packs save more than they cost.
	minPackedFiles = 32
	// filesPerPack is how many files a pack has on average, unless it reaches maxPackSize first.
	filesPerPack = 128
)

// pack is the contents of several small files of one listing, one after the other. See [api.PackPart].
type pack struct {
	blob.Ref
	members []origin
}

// packedFile is where a pack has a file.
type packedFile struct {
	pack   *pack
	offset int
}

func (f packedFile) part(size int64) api.PackPart {
	return api.PackPart{Pack: f.pack.SHA256, Offset: f.offset, Size: int(size)}
}

// packSmallFiles groups the listing's small files into packs, if it has many. A pack ends at a file that is chosen by
// its name, so a deploy that adds or changes one file leaves nearly all other packs as they are.
func (l *lister) packSmallFiles() {
	files := slices.Collect(maps.Values(l.origins))
	small := slices.DeleteFunc(files, func(f origin) bool { return f.Size == 0 || f.Size > maxPackedSize })
	if len(small) < minPackedFiles {
		return
	}
	slices.SortFunc(small, comparePaths)
	start := 0
	var size int64
	for i, file := range small {
		size += file.Size
		isLast := i == len(small)-1 || size+small[i+1].Size > maxPackSize
		nameEndsPack := crc32.ChecksumIEEE([]byte(file.name))%filesPerPack == 0
		if isLast || nameEndsPack {
			l.addPack(small[start : i+1])
			start = i + 1
			size = 0
		}
	}
}

// addPack notes where each member lies in a new pack. If one cannot be read, no pack is made: the files are then uploaded
// one by one, and that reports the error.
func (l *lister) addPack(members []origin) {
	p := &pack{members: members}
	var err error
	p.Ref, err = l.digests.ofPack(p)
	if err != nil {
		return
	}
	offset := 0
	for _, member := range members {
		l.packed[member.SHA256] = packedFile{pack: p, offset: offset}
		offset += int(member.Size)
	}
}

// ofPack returns the digest and size of a pack. It reads the files only if it has not seen the same contents together.
func (d *digests) ofPack(p *pack) (blob.Ref, error) {
	names := sha256.New()
	for _, member := range p.members {
		names.Write([]byte(member.SHA256))
	}
	key := string(names.Sum(nil))
	if known, found := d.packs.Get(key); found {
		return known, nil
	}
	content, err := p.read()
	if err != nil {
		return blob.Ref{}, err
	}
	ref := blob.Ref{SHA256: blob.Digest(content), Size: int64(len(content))}
	d.packs.Add(key, ref)
	return ref, nil
}

// read returns the pack's content. It fails if a member has changed since it was listed.
func (p *pack) read() ([]byte, error) {
	var content bytes.Buffer
	for _, member := range p.members {
		file, err := os.OpenInRoot(member.moduleDir, member.name)
		if err != nil {
			return nil, err
		}
		start := content.Len()
		// Reading one byte more makes the digest differ if the file has grown.
		_, err = content.ReadFrom(io.LimitReader(file, member.Size+1))
		_ = file.Close()
		if err != nil {
			return nil, err
		}
		if blob.Digest(content.Bytes()[start:]) != member.SHA256 {
			return nil, fmt.Errorf("%s: %w", member.name, blob.ErrCorrupt)
		}
	}
	return content.Bytes(), nil
}
