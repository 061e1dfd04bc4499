//go:build unix

package providers_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func sha(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestFileConverges(t *testing.T) {
	for _, c := range []struct {
		name             string
		before           []string
		code, did, after string
	}{
		{"every kind", nil, `
			file { '~/t/d/f': content => 'x', mode => 'go-r'; '~/t/d': ensure => directory, mode => '0640';
			  '~/t/l': ensure => '~/t/d'; '~/t/p': ensure => present; '~/t/none': mode => '0600'; '~/t': ensure => directory }`, `
			File[~/t] ensure
			File[~/t/d] ensure
			File[~/t/d/f] ensure
			File[~/t/l] ensure
			File[~/t/p] ensure`, `
			d/ 750
			d/f 600 x
			l -> ~/t/d
			p 644`},
		{"drift", []string{"t/a=old", "t/b=mine"}, `
			file { default: content => 'new', mode => '0600'; '~/t/a':; '~/t/b': replace => false }`, `
			File[~/t/a] content mode
			File[~/t/b] mode`, `
			a 600 new
			b 600 mine`},
		{"one kind for another", []string{"t/d=x", "t/f/inner=x", "t/kept/inner=x", "t/l=x"}, `
			file { '~/t/d': ensure => directory; '~/t/f': content => 'f', force => true, backup => '.old';
			  '~/t/kept': ensure => absent; '~/t/l': target => 'f' }`, `
			File[~/t/d] ensure
			File[~/t/f] ensure
			File[~/t/l] ensure`, `
			d/ 755
			f 644 f
			f.old/ 755
			f.old/inner 644 x
			kept/ 755
			kept/inner 644 x
			l -> f`},
		{"a tree from modules", []string{"modules/a/files/t/x=1", "modules/a/files/t/x.bak", "modules/b/files/t/x=2", "modules/b/files/t/s/y=2", "t/stray", "t/keep.bak"}, `
			file { '~/t': source => ['/none', 'puppet:///modules/a/t', 'puppet:///modules/b/t'], sourceselect => all,
			  recurse => true, purge => true, ignore => '*.bak' } ~> anchor { 'told': }`, `
			File[~/t/s] ensure
			File[~/t/s/y] ensure
			File[~/t/stray] ensure
			File[~/t/x] ensure
			Anchor[told] refresh`, `
			keep.bak 644
			s/ 755
			s/y 644 2
			x 644 1`},
		{"purge spares what is managed below an undeclared directory", []string{"t/sub/mine=x", "t/sub/stray", "t/junk/stray"}, `
			file { '~/t': recurse => true, purge => true, force => true; 'mine': path => '~/t/sub/mine' }`, `
			File[~/t/junk] ensure
			File[~/t/sub/stray] ensure`, `
			sub/ 755
			sub/mine 644 x`},
		{"tidy takes no directory that holds something to keep", []string{"t/a.tmp/keep", "t/b.tmp/c.tmp", "t/mine.tmp"}, `
			tidy { '~/t': recurse => true, matches => '*.[!a-s]mp', rmdirs => true } file { '~/t/mine.tmp': }`, `
			File[~/t/b.tmp/c.tmp] ensure
			File[~/t/b.tmp] ensure`, `
			a.tmp/ 755
			a.tmp/keep 644
			mine.tmp 644`},
		{"tidy by size or age", []string{"t/big=" + strings.Repeat("x", 1024), "t/small=x"}, `
			tidy { '~/t': recurse => 1, size => '1k', age => '2weeks', type => mtime }`,
			"File[~/t/big] ensure", "small 644 x"},
	} {
		t.Run(c.name, func(t *testing.T) {
			site := applytest.New(t)
			site.Put(c.before...)
			site.Converge(c.code, c.did)
			site.Expect("the tree", site.Tree("t"), c.after)
		})
	}
}

func TestFileThatFailsLeavesEverythingAsItWas(t *testing.T) {
	for code, did := range map[string]string{
		`'~/t/f': content => 'new', validate_cmd => 'grep old %'`:                            "File[~/t/f] content=failure",
		`'~/t/f': content => 'new', validate_cmd => 'false', staging_location => '~/t/d'`:    "File[~/t/f] content=failure",
		`'~/t/f': source => '~/t/d/a', checksum_value => '` + sha("genuine") + `'`:           "File[~/t/f] checksum_value=failure",
		`'~/t/f': source => ['~/none', 'puppet:///modules/a/../../../t/d/a']`:                "File[~/t/f] resource=failure",
		`'~/t/new': content => 'x', group => 'no such group'`:                                "File[~/t/new] ensure=failure",
		`'~/t/no/f': content => 'x'`:                                                         "File[~/t/no/f] ensure=failure",
		`'~/t/d': content => 'x'`:                                                            "File[~/t/d] ensure=failure",
		`'~/t/d': content => 'x', force => true, validate_cmd => 'false'`:                    "File[~/t/d] ensure=failure",
		`'~/t': recurse => true, mode => '0600', max_files => 2`:                             "File[~/t] resource=failure",
		`'~/t': recurse => true, purge => true, force => true, source => '~/source is gone'`: "File[~/t] resource=failure",
	} {
		site := applytest.New(t)
		site.Put("t/f=old", "t/d/a=tampered")
		before := site.Tree(".")
		site.Apply("file { "+code+" }", did)
		site.Expect("the site", site.Tree("."), before)
	}
}

func TestFollowedLinkStaysALink(t *testing.T) {
	site := applytest.New(t)
	site.Put("real=old")
	site.Must(os.Symlink("real", site.Path("link")))
	site.Converge(`file { '~/link': content => 'new', links => follow }`, "File[~/link] content")
	site.Expect("the site", site.Tree("."), "link -> real\nreal 644 new")
}

func TestValidatorGetsThePathAsData(t *testing.T) {
	site := applytest.New(t)
	site.Converge(`file { '~/a b\'"$(false);': content => 'ok', validate_cmd => 'grep ok % && grep ok "%" && grep ok \'%\'' }`, `File[~/a b'"$(false);] ensure`)
}

func TestWebSource(t *testing.T) {
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			downloads.Add(1)
		}
		switch r.URL.Path {
		case "/dated":
			w.Header().Set("Last-Modified", time.Unix(1500000000, 0).UTC().Format(http.TimeFormat))
		case "/announced":
			w.Header().Set("X-Checksum-Sha256", sha("body"))
		case "/cut":
			w.Header().Set("Content-Length", "100")
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, "body")
	}))
	defer server.Close()
	site := applytest.New(t)
	prefix := "$web = '" + server.URL + "' "
	site.Converge(prefix+`file { '~/a': source => ["$web/missing", "$web/dated"]; '~/b': source => "$web/announced" }`, "File[~/a] ensure\nFile[~/b] ensure")
	if downloads.Load() != 2 {
		t.Errorf("two files took %d downloads", downloads.Load())
	}
	site.Put("c=edited")
	site.Converge(prefix+`file { '~/c': source => "$web/bare" }`, "File[~/c] content")
	site.Apply(prefix+`file { '~/d': source => "$web/cut" }`, "File[~/d] ensure=failure")
	site.Expect("the site", site.Tree("."), "a 644 body\nb 644 body\nc 644 body")
}

func TestChecksumETag(t *testing.T) {
	const md5OfBody = "841a2d689ad86bd1611447453c22c6fc"
	etags := map[string]string{"/md5": `"` + strings.ToUpper(md5OfBody) + `"`, "/sha256": `"` + sha("body") + `"`, "/weak": `W/"` + md5OfBody + `"`, "/opaque": `"5e-1f"`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", etags[r.URL.Path])
		w.Header().Set("Last-Modified", time.Unix(1500000000, 0).UTC().Format(http.TimeFormat))
		_, _ = io.WriteString(w, "body")
	}))
	defer server.Close()
	site := applytest.New(t)
	// These are newer than their sources, so only a digest can show that they differ.
	site.Put("md5=old", "sha256=old", "weak=old", "opaque=old", "unasked=old", "text=old", "copy=old")
	site.Converge("$web = '"+server.URL+`' file { default: checksum => etag;
		'~/md5': source => "$web/md5"; '~/sha256': source => "$web/sha256"; '~/weak': source => "$web/weak"; '~/opaque': source => "$web/opaque";
		'~/unasked': source => "$web/md5", checksum => md5; '~/text': content => 'new'; '~/copy': source => '~/md5' }`,
		"File[~/md5] content\nFile[~/sha256] content\nFile[~/text] content\nFile[~/copy] content")
	site.Expect("the site", site.Tree("."), "copy 644 body\nmd5 644 body\nopaque 644 old\nsha256 644 body\ntext 644 new\nunasked 644 old\nweak 644 old")
}

type brokenBucket struct{ offered []resource.Backup }

func (b *brokenBucket) Store(_ context.Context, backup resource.Backup) (string, error) {
	b.offered = append(b.offered, backup)
	return "", errors.New("no room")
}

func TestBackups(t *testing.T) {
	site := applytest.New(t)
	site.Put("a=first", "b=second", "c=third")
	site.Converge(`filebucket { 'own': path => '~/bucket' }
		file { default: content => 'new'; '~/a':; '~/b': backup => own; '~/c': backup => false }`,
		"File[~/a] content\nFile[~/b] content\nFile[~/c] content")
	kept := func(bucket, content string) bool {
		path, _ := filebucket.Bucket(bucket).ContentPath(sha(content))
		data, _ := os.ReadFile(path)
		return string(data) == content
	}
	if local := site.Options.VarDir + "/clientbucket"; !kept(local, "first") || !kept(site.Path("bucket"), "second") || kept(local, "third") {
		t.Error("the wrong content was kept")
	}

	broken := &brokenBucket{}
	site.Options.Backups = broken
	site.Must(os.Chmod(site.Path("a"), 0o600))
	site.Apply(`filebucket { 'main': path => false } file { default: content => 'newer'; '~/a':; '~/b': backup => main }`,
		"File[~/a] content\nFile[~/b] content=failure")
	if a, b := broken.offered[0], broken.offered[1]; a.Shareable || a.Requested || !b.Shareable || !b.Requested || site.Read("b") != "new" {
		t.Errorf("offered %+v", broken.offered)
	}
}

func TestOwnerChangeKeepsAManagedSetuid(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change an owner")
	}
	site := applytest.New(t)
	modes := map[string]string{"managed": "urwxr-xr-x", "unmanaged": "-rwxr-xr-x", "symbolic": "-rwxr-xr-x"}
	for name := range modes {
		site.Put(name)
		site.Must(os.Chmod(site.Path(name), 0o755|os.ModeSetuid))
	}
	site.Converge(`file { default: owner => 4321; '~/managed': mode => '4755'; '~/unmanaged': content => 'x'; '~/symbolic': content => 'x', mode => 'u+x' }`,
		"File[~/managed] owner\nFile[~/unmanaged] content owner\nFile[~/symbolic] content owner")
	for name, want := range modes {
		info, err := os.Stat(site.Path(name))
		site.Must(err)
		site.Expect(name, info.Mode().String(), want)
	}
}

func TestPlantedLinkCannotRedirectASource(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a link to another user")
	}
	site := applytest.New(t)
	site.Put("private/key=secret", "home/own=theirs", "t/kept=old")
	for link, target := range map[string]string{"home/file": "../private/key", "home/dir": "../private", "home/fair": "own"} {
		site.Must(errors.Join(os.Symlink(target, site.Path(link)), os.Lchown(site.Path(link), 4321, 4321)))
	}
	site.Must(errors.Join(os.Chown(site.Path("home"), 4321, 4321), os.Chown(site.Path("home/own"), 4321, 4321)))
	site.Apply(`
		file { '~/t/kept': source => '~/home/dir/key'; '~/t/empty': source => '/dev/null' }
		file { default: links => follow; '~/t/a': source => '~/home/file'; '~/t/fair': source => '~/home/fair';
		  '~/t/tree': source => '~/home', recurse => true }`, `
		File[~/t/kept] resource=failure
		File[~/t/empty] ensure
		File[~/t/a] resource=failure
		File[~/t/fair] ensure
		File[~/t/tree] resource=failure`)
	site.Expect("the copies", site.Tree("t"), "empty 644\nfair 644 theirs\nkept 644 old")
}

func BenchmarkCorrectFiles(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			site := applytest.New(b)
			var code strings.Builder
			for i := range count {
				site.Put(fmt.Sprintf("f%d=text %d", i, i))
				fmt.Fprintf(&code, "file { '~/f%d': content => 'text %d', mode => '0644', owner => %d }\n", i, i, os.Geteuid())
			}
			site.Apply(code.String(), "")
			for b.Loop() {
				site.Apply(code.String(), "")
			}
		})
	}
}
