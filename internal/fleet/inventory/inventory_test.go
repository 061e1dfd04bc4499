package inventory

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func open(t *testing.T) (*bustest.Bus, *Inventory, func() jetstream.StreamState) {
	b := bustest.Start(t)
	js := b.Service("compiler").JetStream
	inv, err := Open(b.Ctx, js)
	bustest.Check(t, err)
	return b, inv, func() jetstream.StreamState {
		stream, err := js.Stream(b.Ctx, "KV_"+documentsBucket)
		bustest.Check(t, err)
		return stream.CachedInfo().State
	}
}

func catalogOf(node string, parameters *value.Hash) *catalog.Catalog {
	return &catalog.Catalog{Name: node, Environment: "production", Classes: []string{"base"}, Resources: []*catalog.Resource{
		{Ref: catalog.NewRef("user", "a"), Parameters: parameters},
	}}
}

// large returns a catalog that compresses to several parts.
func large(seed byte) *catalog.Catalog {
	noise := make([]byte, 700<<10)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise)
	return catalogOf("web", value.NewHash(1).Put("comment", value.String(hex.EncodeToString(noise))))
}

func isPassword(_, parameter string) bool { return parameter == "password" }

func TestSecretsAreLeftOut(t *testing.T) {
	b, inv, _ := open(t)
	secret := value.NewSensitive(value.String("hunter2"))
	keyed := value.NewHash(1)
	keyed.Set(secret, value.String("kept"))
	c := catalogOf("web", value.NewHash(5).Put("top", secret).Put("password", value.String("hunter2")).Put("keyed", keyed).
		Put("nested", value.Array{value.NewHash(1).Put("in", secret), value.String("kept")}).
		Put("later", value.Deferred{Function: "kept", Arguments: value.Array{secret}}))
	bustest.Check(t, inv.PutCatalog(b.Ctx, c, "", isPassword))
	stored, err := inv.read(b.Ctx, catalogPrefix+"web")
	if text := string(stored); err != nil || strings.Contains(text, "hunter2") || strings.Count(text, "[redacted]") != 5 || strings.Count(text, "kept") != 3 {
		t.Errorf("stored %s, %v", stored, err)
	}
	if original, _ := c.MarshalJSON(); strings.Count(string(original), "hunter2") != 5 {
		t.Errorf("the node's own catalog became %s", original)
	}
}

func TestContentUnderShowDiffFalseIsLeftOut(t *testing.T) {
	c := &catalog.Catalog{}
	add := func(kind catalog.Kind, typeName, title string, namesAndValues ...string) {
		parameters := value.NewHash(0)
		for pair := range slices.Chunk(namesAndValues, 2) {
			parameters.Put(pair[0], value.String(pair[1]))
		}
		c.Resources = append(c.Resources, &catalog.Resource{Ref: catalog.NewRef(typeName, title), Kind: kind, Parameters: parameters})
	}
	add(catalog.KindDefined, "wrapper", "a", "content", "hunter1")
	add(catalog.KindNative, "file", "/a", "content", "hunter1", "show_diff", "false", "owner", "kept")
	add(catalog.KindNative, "ini_setting", "b", "value", "hunter2", "show_diff", "md5")
	add(catalog.KindNative, "augeas", "c", "changes", "hunter3", "show_diff", "no")
	add(catalog.KindNative, "concat_file", "d", "path", "/d", "tag", "_d", "show_diff", "false")
	add(catalog.KindDefined, "concat::fragment", "by path", "target", "/d", "content", "hunter4")
	add(catalog.KindNative, "concat_fragment", "by path", "target", "/d", "content", "hunter4")
	add(catalog.KindNative, "concat_fragment", "by tag", "target", "other", "tag", "_d", "content", "hunter5")
	add(catalog.KindNative, "concat_fragment", "plain", "target", "/e", "content", "kept")
	add(catalog.KindNative, "file", "/f", "content", "kept", "show_diff", "true")
	stored, err := Redact(c, isPassword).MarshalJSON()
	if text := string(stored); err != nil || strings.Contains(text, "hunter") || strings.Count(text, "kept") != 3 {
		t.Errorf("stored %s, %v", stored, err)
	}
}

func TestADigestSparesOnlyTheCatalogThatItCameWith(t *testing.T) {
	b, inv, _ := open(t)
	for i, step := range []struct{ digest, put, want string }{
		{"a", "one", "one"}, {"a", "unread", "one"}, {"b", "two", "two"}, {"", "three", "three"}, {"", "four", "four"}, {"b", "two", "two"},
	} {
		c := catalogOf("web", value.NewHash(1).Put("comment", value.String(step.put)))
		c.Version = step.put
		bustest.Check(t, inv.PutCatalog(b.Ctx, c, step.digest, isPassword))
		got, err := inv.Catalog(b.Ctx, "web")
		bustest.Check(t, err)
		if comment, _ := got.Resources[0].Parameters.Lookup("comment"); comment.String() != step.want || got.Version != step.put {
			t.Errorf("step %d: got %s at the version %s", i, comment, got.Version)
		}
	}
}

func TestCatalogsAreReplacedWithoutGrowth(t *testing.T) {
	b, inv, state := open(t)
	bustest.Check(t, inv.PutCatalog(b.Ctx, large(0), "", isPassword))
	first := state()
	again := large(0)
	again.Version, again.UUID = "2", "second"
	bustest.Check(t, inv.PutCatalog(b.Ctx, again, "", isPassword))
	if got, err := inv.Catalog(b.Ctx, "web"); err != nil || got.UUID != "second" || state().LastSeq != first.LastSeq || first.Msgs < 3 {
		t.Fatalf("an equal catalog took the stream from %+v to %+v, %v", first, state(), err)
	}
	var writers sync.WaitGroup
	for writer := range byte(3) {
		writers.Go(func() {
			for round := range byte(3) {
				err := inv.PutCatalog(b.Ctx, large(1+3*writer+round), "", isPassword)
				if _, readErr := inv.Catalog(b.Ctx, "web"); err != nil || readErr != nil {
					t.Error(err, readErr)
				}
			}
		})
	}
	writers.Wait()
	if now := state(); now.Msgs != first.Msgs {
		t.Errorf("%d messages became %d", first.Msgs, now.Msgs)
	}
	bustest.Check(t, inv.PutCatalog(b.Ctx, catalogOf("web", nil), "", isPassword))
	if now := state(); now.Msgs != 1 {
		t.Errorf("a small catalog left %d messages", now.Msgs)
	}
}

func TestForgettingANodeLeavesTheOthers(t *testing.T) {
	b, inv, state := open(t)
	for _, node := range []string{"web.example.com", "web"} {
		bustest.Check(t, inv.PutFacts(b.Ctx, node, fmt.Appendf(nil, `{"name":%q}`, node)))
		bustest.Check(t, inv.AddNode(b.Ctx, node, "test"))
	}
	bustest.Check(t, inv.PutCatalog(b.Ctx, large(0), "", isPassword))
	list := func() (text string) {
		nodes, err := inv.Nodes(b.Ctx)
		bustest.Check(t, err)
		for _, node := range nodes {
			text += fmt.Sprintln(node.Name, node.Environment, node.Classes)
		}
		return text
	}
	if got := list(); got != "web production [base]\nweb.example.com test []\n" {
		t.Errorf("listed %q", got)
	}
	bustest.Check(t, inv.Forget(b.Ctx, "web"))
	got := list()
	bustest.Check(t, inv.EachFacts(b.Ctx, []string{"web", "web.example.com"}, nil, func(node string, facts *value.Hash) error {
		got += fmt.Sprint(node, " ", facts)
		return nil
	}))
	_, err := inv.Facts(b.Ctx, "web")
	if got != "web.example.com test []\nweb.example.com {name => web.example.com}" || !errors.Is(err, ErrNotFound) || state().Msgs != 1 {
		t.Errorf("left %q in %d messages, %v", got, state().Msgs, err)
	}
	if err := inv.PutFacts(b.Ctx, "web", make([]byte, MaxFacts+1)); !rpc.IsRefusal(err) {
		t.Errorf("too many facts: %v", err)
	}
}
