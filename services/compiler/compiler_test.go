//go:build unix

package compiler

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/bucket"
)

// serve starts a compiler on some files, and returns their folder and a way to ask for web's catalog.
func serve(t *testing.T, b *bustest.Bus, files map[string]string) (string, func(facts string) (api.CatalogReply, error)) {
	dir := writeTree(t, files)
	s, err := Start(b.Ctx, Config{Conn: b.Connect("compiler"), Log: b.Log, NoCertificates: true, Environment: lang.Options{Dir: dir, Schemas: providers.Schemas()}})
	bustest.Check(t, err)
	t.Cleanup(s.Stop)
	node := b.Node("web")
	return dir, func(facts string) (api.CatalogReply, error) {
		return api.CompileCatalog.Call(b.Ctx, node, request("", facts))
	}
}

func TestTheCatalogIsTheCallersAndFollowsTheCode(t *testing.T) {
	b := bustest.Start(t)
	dir, compile := serve(t, b, map[string]string{"manifests/site.pp": `notify { "${trusted['certname']} is ${facts['size']} ${facts['big']}": }`})
	reply, err := compile(`{"size":"small","big":9007199254740993,"clientcert":"db","trusted":{"certname":"db"}}`)
	if err != nil || !strings.Contains(string(reply.Catalog), "web is small 9007199254740993") {
		t.Errorf("got %s, %+v, %v", reply.Catalog, reply.Error, err)
	}

	sub := b.Subscribe()
	bustest.Check(t, os.WriteFile(filepath.Join(dir, "manifests/site.pp"), []byte("\n$password = 'hunter2' fail('no')"), 0o644))
	reply, err = compile(`{}`)
	bustest.Check(t, err)
	var failed events.CatalogFailed
	bustest.Check(t, b.Until(sub, events.TypeCatalogFailed)[0].DataAs(&failed))
	if reply.Catalog != nil || *reply.Error != failed.Error || failed.Error.Line != 2 || strings.Contains(failed.Error.Message, "hunter2") {
		t.Errorf("replied %+v and recorded %+v", reply.Error, failed)
	}
	if _, err := compile(`[]`); !rpc.IsRefusal(err) {
		t.Errorf("facts that are no object: %v", err)
	}
}

func TestModuleFilesAreFixedAtCompileTime(t *testing.T) {
	b := bustest.Start(t)
	dir, compile := serve(t, b, map[string]string{
		"manifests/site.pp": `file { '/a': source => 'puppet:///modules/m/a' }`, "modules/m/files/a": "before",
	})
	if _, err := compile(`{}`); err == nil || rpc.IsRefusal(err) {
		t.Errorf("with no bucket: %v", err)
	}
	s, err := bucket.Start(b.Ctx, bucket.Config{Conn: b.Connect("bucket"), Log: b.Log})
	bustest.Check(t, err)
	defer s.Stop()
	reply, err := compile(`{}`)
	bustest.Check(t, err)
	bustest.Check(t, os.WriteFile(filepath.Join(dir, "modules/m/files/a"), []byte("after"), 0o644))
	source := reply.Sources["modules/m/a"]
	content, err := api.ReadContent.Call(b.Ctx, b.Node("web"), api.ReadRequest{SHA256: source.Content.SHA256, Ticket: source.Ticket})
	if err != nil || string(content) != "before" {
		t.Errorf("read %q, %v", content, err)
	}
}
