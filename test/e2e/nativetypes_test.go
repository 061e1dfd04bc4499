//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAnAgentAcceptsANativeTypeForAnUnknownSource(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, t.TempDir())
	const code = "code/environments/production/"
	// This type has no provider, so only the native one can write the line.
	s.write(code+"modules/stdlib/lib/puppet/type/file_line.rb",
		"Puppet::Type.newtype(:file_line) { %i[name path line].each { |name| newparam(name) } }")
	s.write(code+"manifests/site.pp", fmt.Sprintf("file_line { a: path => '%s', line => second }", s.path("lines")))
	s.write("lines", "first\n")
	s.write("bunraku.conf", read(t, s.path("bunraku.conf"))+"accept_native_types = file_line, acl\naccept_native_types = anchor\n")
	check(t, os.MkdirAll(s.path("web"), 0o755))
	s.startServer()
	_, token, _ := strings.Cut(s.server.await(s.server.stdout, "bunraku agent "), "--token ")
	s.runAgent(2, "--test", "--token", token)
	if got := read(t, s.path("lines")); got != "first\nsecond\n" {
		t.Errorf("the file holds %q", got)
	}
}
