//go:build unix

package compiler

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/bucket"
)

func largeAndSmall() map[string]string {
	return map[string]string{
		"envs/production/manifests/site.pp": `file { '/a': source => 'puppet:///modules/m', recurse => true }`,
		"base/m/files/large":                strings.Repeat("0123456789", blob.ChunkSize/4), "base/m/files/small": "small",
	}
}

func TestNodesThatStartTogetherUploadEachFileOnce(t *testing.T) {
	files := largeAndSmall()
	s := startSite(t, files, func(_ string, _ *Config, b *bucket.Config) { b.MaxReplicated = 1000 })
	watcher := s.Connect("watcher")
	calls, err := watcher.SubscribeSync("bunraku.admin.content.>")
	bustest.Check(t, err)
	bustest.Check(t, watcher.Flush())
	var nodes sync.WaitGroup
	for name := range strings.FieldsSeq("a b c d e f g h") {
		node := s.Node(name)
		nodes.Go(func() {
			if reply, err := api.CompileCatalog.Call(s.Ctx, node, request("", "{}")); err != nil || reply.Error != nil {
				t.Error(err, reply.Error)
			}
		})
	}
	nodes.Wait()
	content, err := io.ReadAll(s.open(s.compile("").Sources["modules/m/large"]))
	if _, statErr := os.Stat(s.path("bucket/sha256/" + blob.Digest(content))); err != nil || statErr != nil || string(content) != files["base/m/files/large"] {
		t.Errorf("read %d bytes, %v, %v", len(content), err, statErr)
	}
	bustest.Check(t, watcher.Flush())
	verbs := map[string]int{}
	for pending, _, _ := calls.Pending(); pending > 0; pending-- {
		msg, err := calls.NextMsgWithContext(s.Ctx)
		bustest.Check(t, err)
		verbs[strings.Split(msg.Subject, ".")[3]]++
	}
	if verbs["put"] != 1 || verbs["store"] != 1 || verbs["write"] != 3 || verbs["commit"] != 1 {
		t.Errorf("the calls were %v", verbs)
	}
}

func TestLargeContentNeedsTheFolder(t *testing.T) {
	s := startSite(t, largeAndSmall(), func(_ string, _ *Config, b *bucket.Config) { b.MaxReplicated, b.Dir = 1000, "" })
	sources := s.compile("").Sources
	if large := sources["modules/m/large"]; !strings.Contains(large.Error, "--content-dir") || large.Ticket != "" || sources["modules/m/small"].Ticket == "" {
		t.Errorf("got %+v", sources)
	}
}

func TestAFileIsHashedAgainOnlyIfItHasChanged(t *testing.T) {
	s := startSite(t, largeAndSmall(), nil)
	s.compile("")
	// A false memory shows whether the file is read.
	key := moduleFile{s.path("base/m"), "files/large"}
	known, _ := s.compiler.digests.known.Get(key)
	known.ref = blob.Ref{SHA256: blob.Digest([]byte("small")), Size: 5}
	s.compiler.digests.known.Add(key, known)
	s.shell("cp -p base/m/files/small times; printf SMALL > base/m/files/small; touch -r times base/m/files/small")
	sources := s.compile("").Sources
	if sources["modules/m/large"].Content != known.ref || sources["modules/m/small"].Content.SHA256 != blob.Digest([]byte("SMALL")) {
		t.Errorf("got %+v", sources)
	}
}

func TestPluginsStayInTheirModuleAndMatchTheCatalog(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": "", "envs/test/manifests/site.pp": "fail('no')", "private/key": "hunter2",
		"base/m/lib/facter/a.rb": "1", "base/m/lib/out.rb": "-> ../../../private/key", "base/m/facts.d": "-> ../../private",
		"envs/production/lib": "-> ../../private",
	}, nil)
	list := func(environment string) api.PluginsReply {
		plugins, err := api.ListPlugins.Call(s.Ctx, s.web, api.PluginsRequest{Environment: environment})
		if compiled := s.compile(environment).Plugins; err != nil || compiled == "" || compiled != plugins.Digest {
			t.Errorf("listed %q and compiled %q, %v", plugins.Digest, compiled, err)
		}
		return plugins
	}
	first := list("")
	for _, name := range []string{"lib", "modules/m/lib/out.rb", "modules/m/facts.d"} {
		if source := first.Files[name]; source.Error != "path escapes from parent" || source.Ticket != "" || source.Entries != nil {
			t.Errorf("%s: %+v", name, source)
		}
	}
	for cached, listed := range map[string]int{first.Digest: 0, "other": len(first.Files)} {
		if again, err := api.ListPlugins.Call(s.Ctx, s.web, api.PluginsRequest{Cached: cached}); err != nil || again.Digest != first.Digest || len(again.Files) != listed {
			t.Errorf("a node with %q was sent %+v, %v", cached, again, err)
		}
	}
	s.shell("touch base/m/lib/facter/a.rb")
	if list("").Digest != first.Digest || list("test").Digest == first.Digest {
		t.Error("the digest follows times, or ignores the environment")
	}
	s.shell("printf 2 > base/m/lib/facter/a.rb")
	if list("").Digest == first.Digest {
		t.Error("the digest ignores content")
	}
}
