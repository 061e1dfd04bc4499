package compiler

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// digestKey is the HMAC key for the digests of catalogs. A stored catalog lacks only its secrets, so a plain digest
// would let a reader test guesses at them.
type digestKey []byte

// loadDigestKey returns the key that all instances share. The first instance to start makes it.
func loadDigestKey(ctx context.Context, js jetstream.JetStream) (digestKey, error) {
	const name = "current"
	bucket := store.NewBucket("BUNRAKU_DIGEST_KEYS", "compiler: the key of the digests of catalogs", 0)
	keys, err := store.OpenTable[string](ctx, js, bucket)
	if err != nil {
		return nil, err
	}
	// Create leaves an existing key as it is, so the key is read back afterwards.
	if err := keys.Disposable().Create(ctx, name, rand.Text()); err != nil {
		return nil, err
	}
	key, _, err := keys.Get(ctx, name)
	if err == nil && key == "" {
		err = errors.New("the key of the digests of catalogs is missing")
	}
	return digestKey(key), err
}

// effectDigest returns the digest of every input of a node's run: its catalog, module files and plugins. It leaves out the catalog's
// version and UUID, and where resources were declared.
func (k digestKey) effectDigest(c *catalog.Catalog, sources map[string]api.Source, plugins string) string {
	w := k.begin()
	w.text(c.Name, c.Environment, plugins)
	w.list(c.Tags)
	w.list(c.Classes)
	w.number(len(c.Resources))
	var usesTimes, usesOwners bool
	for _, r := range c.Resources {
		w.resource(r)
		if source, ok := r.Parameters.Lookup("source"); ok && len(appendAddresses(nil, source)) > 0 {
			usesTimes = usesTimes || mayBeOneOf(r, "checksum", "mtime", "ctime")
			usesOwners = usesOwners || mayBeOneOf(r, "source_permissions", "use", "use_when_creating")
		}
	}
	w.number(len(c.Edges))
	for _, e := range c.Edges {
		w.text(e.Source.Type, e.Source.Title, e.Target.Type, e.Target.Title)
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		w.text(name, source.Link, source.Error, source.Content.SHA256)
		w.number(int(source.Mode))
		// Times and owners count only if a resource uses them. A fresh checkout has other times, and another
		// compiler's copy may have other owners.
		if usesTimes {
			w.text(source.Modified.UTC().String())
		}
		if usesOwners {
			w.number(source.UID, source.GID)
		}
	}
	return w.end()
}

// mayBeOneOf reports whether a parameter is one of some words, or is not known until the catalog is applied.
func mayBeOneOf(r *catalog.Resource, parameter string, words ...string) bool {
	v, isSet := r.Parameters.Lookup(parameter)
	word, isString := v.(value.String)
	return isSet && (!isString || slices.Contains(words, string(word)))
}

// exactDigest returns the digest by which a node's cached catalog is known to be current. To the effectDigest it adds
// the file and line of each resource, the tickets for module files, and which values are secret.
func (k digestKey) exactDigest(
	effectDigest string, c *catalog.Catalog, sources map[string]api.Source, isSecret func(typeName, parameter string) bool,
) string {
	w := k.begin()
	w.text(effectDigest)
	w.list(c.Decrypted)
	for _, r := range c.Resources {
		w.text(r.File)
		w.number(r.Line)
		for name := range r.Parameters.All() {
			if isSecret(r.Type, name.String()) {
				w.text(name.String())
			}
		}
		// The empty text ends the list of secret parameters.
		w.text("")
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		w.text(sources[name].Ticket, sources[name].Error)
	}
	return w.end()
}

// digestWriter gives each text and list its length, so that no two inputs run together into the same bytes.
type digestWriter struct {
	mac              hash.Hash
	pending, scratch []byte
}

// digestBatch is how many bytes are buffered before they are hashed.
const digestBatch = 4 << 10

func (k digestKey) begin() *digestWriter {
	return &digestWriter{mac: hmac.New(sha256.New, k), pending: make([]byte, 0, 2*digestBatch)}
}

func (w *digestWriter) number(numbers ...int) {
	for _, n := range numbers {
		w.pending = binary.AppendVarint(w.pending, int64(n))
	}
}

func (w *digestWriter) text(texts ...string) {
	pending := w.pending
	for _, text := range texts {
		pending = binary.AppendVarint(pending, int64(len(text)))
		pending = append(pending, text...)
	}
	w.pending = pending
	if len(pending) >= digestBatch {
		w.flush()
	}
}

func (w *digestWriter) list(texts []string) {
	w.number(len(texts))
	w.text(texts...)
}

func (w *digestWriter) resource(r *catalog.Resource) {
	w.text(r.Type, r.Title, string(r.Kind), value.Boolean(r.Exported).String())
	w.list(r.Tags)
	w.number(r.Parameters.Len())
	for i := range r.Parameters.Len() {
		name, v := r.Parameters.At(i)
		if text, isString := v.(value.String); isString {
			w.text(name.String(), "text", string(text))
		} else {
			w.scratch = value.AppendJSON(w.scratch[:0], richdata.Encode(v))
			w.text(name.String(), "json", string(w.scratch))
		}
	}
}

func (w *digestWriter) flush() {
	w.mac.Write(w.pending)
	w.pending = w.pending[:0]
}

func (w *digestWriter) end() string {
	w.flush()
	return hex.EncodeToString(w.mac.Sum(nil))
}
