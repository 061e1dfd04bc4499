// Package bootstrap brings a new machine into a fleet: over SSH, or by text for whatever creates the machine.
//
// Every way ends in `bunraku agent configure`, which gets the token on its standard input.
package bootstrap

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/fleet/units"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// Invitation holds the details that a machine needs to enrol. Its role is in the token.
type Invitation struct {
	Server, Token         string
	Certname, Environment string
}

// InvitationOf returns the invitation for a token, with the addresses that the server advertises.
func InvitationOf(created api.CreatedToken) Invitation {
	return Invitation{
		Server:      strings.ReplaceAll(strings.Join(created.Servers, ","), "tls://", ""),
		Token:       created.Token,
		Certname:    created.Certname,
		Environment: created.Environment,
	}
}

// arguments returns the arguments of `bunraku agent configure`, quoted and joined for a shell.
func (i Invitation) arguments(quote func(string) string) string {
	words := "agent configure --token " + quote("-") + " --server " + quote(i.Server)
	if i.Certname != "" {
		words += " --certname " + quote(i.Certname)
	}
	if i.Environment != "" {
		words += " --environment " + quote(i.Environment)
	}
	return words
}

// configure returns the sh command that configures the agent. printf is built into the shell, so the token appears in no
// process's arguments.
func (i Invitation) configure() string {
	return "printf '%s\\n' " + shellQuote(i.Token) + ` | "$bunraku" ` + i.arguments(shellQuote)
}

// Download is where a machine gets Bunraku. If it is empty, the machine's image must already have Bunraku.
type Download struct {
	URL string
	// SHA256 is in lower-case hexadecimal.
	SHA256 string
}

// ParseDownload reads the settings url and sha256 of a profile or an installer, which may both be empty.
func ParseDownload(address, digest string) (Download, error) {
	if (address == "") != (digest == "") {
		return Download{}, errors.New("'url' and 'sha256' go together, since a download is always checked")
	}
	if address == "" {
		return Download{}, nil
	}
	digest, err := pki.ParseFingerprint(digest)
	return Download{URL: address, SHA256: digest}, err
}

// kind checks the download, and returns the extension of its file's name.
func (d Download) kind() (string, error) {
	if d.URL == "" {
		return "", nil
	}
	parsed, err := url.Parse(d.URL)
	isWebAddress := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != ""
	isUnprintable := func(c rune) bool { return c <= ' ' || c > '~' }
	if !isWebAddress || strings.ContainsFunc(d.URL, isUnprintable) {
		return "", fmt.Errorf("%q is not an http or https URL in plain ASCII", d.URL)
	}
	if d.SHA256 == "" {
		return "", errors.New("a download is always checked: give --sha256, as in the release's SHA256SUMS")
	}
	return strings.ToLower(path.Ext(parsed.Path)), nil
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// shellStart begins each script for sh. Neither sudo nor an installer need have /usr/local/bin on the PATH.
const shellStart = `set -eu
umask 022
PATH=$PATH:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
fail() { echo "bootstrap: $*" >&2; exit 1; }
`

// placeBinary moves the file $file into place, once it is known to run here.
const placeBinary = `chmod 755 "$file"
"$file" version >/dev/null || fail "the binary does not run on this machine"
mv -f "$file" /usr/local/bin/bunraku
`

// newBinary makes a temporary file beside the binary's final place, since /tmp may forbid running programs.
const newBinary = `mkdir -p /usr/local/bin
file=$(mktemp /usr/local/bin/.bunraku.XXXXXX)
trap 'rm -f "$file"' EXIT
`

const findBinary = `bunraku=$(command -v bunraku) || fail "bunraku is not installed"
`

// enableAgent returns a script that installs the systemd unit, unless a package has done so, and enables it. With start it also
// starts the agent, if systemd is running.
func enableAgent(start bool) string {
	script := `if ! command -v systemctl >/dev/null; then
  echo "bootstrap: there is no systemd; have this machine start '$bunraku agent' at boot" >&2
  exit 0
fi
unit=systemd/system/bunraku-agent.service
if [ ! -e /etc/$unit ] && [ ! -e /usr/lib/$unit ] && [ ! -e /lib/$unit ]; then
  sed "s|=/usr/bin/bunraku |=$bunraku |" >/etc/$unit <<'UNIT'
` + units.Agent + `UNIT
fi
systemctl --quiet enable bunraku-agent.service
`
	if start {
		// --no-block is needed since this may run within a unit that is still starting, such as cloud-init's, which must not wait for
		// another.
		script += `if [ -d /run/systemd/system ]; then
  systemctl --no-block restart bunraku-agent.service
else
  echo "bootstrap: systemd is not running, so the agent starts at the next boot" >&2
fi
`
	}
	return script
}
