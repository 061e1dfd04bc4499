//go:build unix

package compiler

import (
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/bucket"
)

// site is a compiler and a bucket, on a folder with the environment paths "envs" and "more".
type site struct {
	*bustest.Bus
	t        testing.TB
	dir      string
	compiler *Service
	web      rpc.Caller
}

func startSite(t testing.TB, files map[string]string, configure func(dir string, c *Config, b *bucket.Config)) *site {
	s := &site{Bus: bustest.Start(t), t: t, dir: writeTree(t, files)}
	cfg := Config{
		Conn: s.Connect("compiler"), Log: s.Log, NoCertificates: true, EnvironmentPath: []string{s.path("envs"), s.path("more")},
		Environment: lang.Options{Schemas: providers.Schemas(), BaseModulePath: []string{s.path("base")}, HieraConfig: s.path("etc/hiera.yaml")},
	}
	bucketCfg := bucket.Config{Conn: s.Connect("bucket"), Log: s.Log, Dir: s.path("bucket")}
	if configure != nil {
		configure(s.dir, &cfg, &bucketCfg)
	}
	store, err := bucket.Start(s.Ctx, bucketCfg)
	bustest.Check(t, err)
	t.Cleanup(store.Stop)
	s.compiler, err = Start(s.Ctx, cfg)
	bustest.Check(t, err)
	t.Cleanup(s.compiler.Stop)
	s.web = s.Node("web")
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) shell(script string) {
	s.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = s.dir
	if output, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v", output, err)
	}
}

func request(environment, facts string) api.CatalogRequest {
	return api.CatalogRequest{Run: api.Run{RunID: uuid.NewString()}, Environment: environment, Facts: []byte(facts)}
}

func (s *site) compile(environment string) api.CatalogReply {
	s.t.Helper()
	reply, err := api.CompileCatalog.Call(s.Ctx, s.web, request(environment, "{}"))
	bustest.Check(s.t, err)
	return reply
}

// outcome gives the titles of a catalog's notify resources, or the error in its place.
func outcome(t testing.TB, reply api.CatalogReply) string {
	t.Helper()
	if reply.Error != nil && reply.Catalog == nil {
		return "error: " + reply.Error.Message
	}
	var c catalog.Catalog
	bustest.Check(t, c.UnmarshalJSON(reply.Catalog))
	var titles []string
	for _, r := range c.Resources {
		if r.Type == "Notify" {
			titles = append(titles, r.Title)
		}
	}
	return strings.Join(titles, "; ")
}

// expect checks web's outcome. For an error, a part of the message will do.
func (s *site) expect(environment, want string) {
	s.t.Helper()
	got := outcome(s.t, s.compile(environment))
	if part, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		s.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (s *site) open(source api.Source) io.Reader {
	return blob.Join(source.Content, func(index int) ([]byte, error) {
		return api.ReadContent.Call(s.Ctx, s.web, api.ReadRequest{SHA256: source.Content.SHA256, Ticket: source.Ticket, Index: index})
	})
}

func (s *site) kept(environment string) *deployment {
	e := s.compiler.environments
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current[environment]
}
