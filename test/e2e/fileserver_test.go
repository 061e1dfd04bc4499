//go:build unix

package e2e

import (
	"crypto/md5"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

// otherFileServer answers as Puppet Server does, with the files of each node under its certname. Like acme-chief, it knows only MD5.
type otherFileServer struct {
	files     fstest.MapFS
	downloads atomic.Int32
	// losesListings has it answer a search with 404.
	losesListings atomic.Bool
}

func (o *otherFileServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	endpoint, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/puppet/v3/"), "/")
	top := r.TLS.PeerCertificates[0].Subject.CommonName + "/" + name
	var found []map[string]any
	err := fs.WalkDir(o.files, top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		described := map[string]any{"relative_path": ".", "type": "directory", "mode": 0o755}
		if path != top {
			described["relative_path"] = strings.TrimPrefix(path, top+"/")
		}
		if !entry.IsDir() {
			described["type"] = "file"
			described["checksum"] = map[string]string{"type": "md5", "value": fmt.Sprintf("{md5}%x", md5.Sum(o.files[path].Data))}
		}
		found = append(found, described)
		return nil
	})
	switch {
	case r.URL.Query().Get("environment") != "production":
		http.Error(w, "no environment", http.StatusBadRequest)
	case err != nil || endpoint == "file_metadatas" && o.losesListings.Load():
		http.NotFound(w, r)
	case endpoint == "file_metadata":
		_ = json.NewEncoder(w).Encode(found[0])
	case endpoint == "file_metadatas":
		_ = json.NewEncoder(w).Encode(found)
	default:
		o.downloads.Add(1)
		_, _ = w.Write(o.files[top].Data)
	}
}

func TestANodeFetchesFromAMountAndFromASecondServer(t *testing.T) {
	t.Parallel()
	other := &otherFileServer{files: fstest.MapFS{
		"web/acme/tls.key":      {Data: []byte("web's key")},
		"web/acme/live/a b.crt": {Data: []byte("web's certificate")},
		"web/modules/site/motd": {Data: []byte("from the second server")},
	}}
	second := httptest.NewUnstartedServer(other)
	second.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	second.StartTLS()
	defer second.Close()

	s := newInstallation(t, t.TempDir())
	s.write("conf/ssl/certs/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: second.Certificate().Raw})))
	s.write("fileserver.conf", "[private]\npath "+s.path("private/%H"))
	s.write("conf/puppet.conf", "[server]\nfileserverconfig = "+s.path("fileserver.conf"))
	// That folder also holds the agent's external facts, so an executable file would be run.
	check(t, os.Chmod(s.path("conf/puppet.conf"), 0o644))
	s.write("private/web/token", "first")
	s.write("private/db1/token", "not for web")
	s.write("code/environments/production/modules/site/files/motd", "from this server")
	s.write("out/acme/stale", "")
	s.write("code/environments/production/manifests/site.pp", strings.NewReplacer("DIR", s.path("out"), "SECOND", second.Listener.Addr().String()).Replace(`file {
  'DIR/token': source => 'puppet:///private/token';
  'DIR/fallback': source => ['puppet:///private/none', 'puppet://SECOND/acme/none', 'puppet:///modules/site/motd'];
  'DIR/own': source => "puppet://${server_facts['servername']}/modules/site/motd";
  'DIR/default': source => 'puppet://puppet/modules/site/motd';
  'DIR/other': source => 'puppet://SECOND/modules/site/motd';
  'DIR/acme': source => 'puppet://SECOND/acme', recurse => true, purge => true;
}`))
	want := map[string]string{
		"token": "first", "fallback": "from this server", "own": "from this server", "default": "from this server",
		"other": "from the second server", "acme/tls.key": "web's key", "acme/live/a b.crt": "web's certificate",
	}
	checkFiles := func() {
		t.Helper()
		for name, text := range want {
			if got := read(t, s.path("out/"+name)); got != text {
				t.Errorf("%s holds %q, want %q", name, got, text)
			}
		}
	}
	s.runFirstAgent(t)
	checkFiles()
	if _, err := os.Stat(s.path("out/acme/stale")); err == nil {
		t.Error("a file that the second server lacks was not purged")
	}

	// A mount changes with no deploy, and what is right is not downloaded again.
	before := other.downloads.Load()
	s.write("private/web/token", "second")
	want["token"] = "second"
	s.runAgent(2, "--test")
	checkFiles()
	if again := other.downloads.Load() - before; again != 0 {
		t.Errorf("%d files were downloaded again", again)
	}

	other.losesListings.Store(true)
	s.runAgent(4, "--test")
	checkFiles()

	// Without Puppet's CA the node does not trust the second server, and must not fall back on another source either.
	other.losesListings.Store(false)
	check(t, os.Remove(s.path("conf/ssl/certs/ca.pem")))
	check(t, os.Remove(s.path("out/fallback")))
	s.runAgent(4, "--test")
	if _, err := os.Stat(s.path("out/fallback")); err == nil {
		t.Error("a server that is not trusted counted as one that lacks the file")
	}
}
