//go:build unix

package compiler

import (
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/bucket"
)

// manySmallFiles has a tree with an empty file, a large one and two that are equal.
func manySmallFiles() map[string]string {
	files := map[string]string{
		"envs/production/manifests/site.pp": `file { '/a': source => 'puppet:///modules/m/tree', recurse => true }`,
		"base/m/files/tree/empty":           "",
		"base/m/files/tree/large":           strings.Repeat("x", maxPackedSize+1),
		"base/m/files/tree/twin":            "file 7",
	}
	for i := range 4 * filesPerPack {
		files[fmt.Sprint("base/m/files/tree/", i)] = fmt.Sprint("file ", i)
	}
	return files
}

// readTree checks the content of each file, and returns the packs that they came from.
func (s *site) readTree(files map[string]string) map[string]bool {
	packs := map[string]bool{}
	sources := s.compile("").Sources
	for path, want := range files {
		name, isInTree := strings.CutPrefix(path, "base/m/files/tree/")
		if !isInTree {
			continue
		}
		source := sources["modules/m/tree/"+name]
		if got, err := io.ReadAll(s.open(source)); err != nil || string(got) != want {
			s.t.Fatalf("%s: got %.20q, %v", name, got, err)
		}
		if part, _, isPacked := api.ParsePackTicket(source.Ticket); isPacked {
			packs[part.Pack] = true
		}
	}
	return packs
}

func TestAChangeToOneFileOfATreeReplacesOnePack(t *testing.T) {
	files := manySmallFiles()
	s := startSite(t, files, nil)
	before := s.readTree(files)
	files["base/m/files/tree/100"] = "changed"
	s.shell("printf changed > base/m/files/tree/100")
	added := s.readTree(files)
	maps.DeleteFunc(added, func(pack string, _ bool) bool { return before[pack] })
	if len(before) < 2 || len(before) > 16 || len(added) != 1 {
		t.Errorf("there were %d packs, and %d are new", len(before), len(added))
	}
}

func TestABucketWithNoRoomForPacksTakesTheFiles(t *testing.T) {
	files := manySmallFiles()
	s := startSite(t, files, func(_ string, _ *Config, b *bucket.Config) { b.MaxReplicated, b.Dir = 2*maxPackedSize, "" })
	if packs := s.readTree(files); len(packs) > 0 {
		t.Errorf("there are %d packs", len(packs))
	}
}

func TestATicketOpensOnlyItsOwnPackToItsOwnNode(t *testing.T) {
	s := startSite(t, manySmallFiles(), nil)
	sources := s.compile("").Sources
	own, ticket, _ := api.ParsePackTicket(sources["modules/m/tree/0"].Ticket)
	other, _, _ := api.ParsePackTicket(sources["modules/m/tree/99"].Ticket)
	read := func(node rpc.Caller, part api.PackPart) error {
		_, err := api.ReadContent.Call(s.Ctx, node, api.ReadRequest{Ticket: part.Ticket(ticket)})
		return err
	}
	bustest.Check(t, read(s.web, own))
	for name, err := range map[string]error{
		"another node":     read(s.Node("db"), own),
		"another pack":     read(s.web, other),
		"before the start": read(s.web, api.PackPart{Pack: own.Pack, Offset: -1, Size: 1}),
		"past the end":     read(s.web, api.PackPart{Pack: own.Pack, Offset: 1, Size: maxPackSize}),
	} {
		if !rpc.IsRefusal(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
