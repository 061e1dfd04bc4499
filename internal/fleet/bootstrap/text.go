package bootstrap

import (
	"encoding/base64"
	"fmt"
	"strings"
)

// Text returns a function that writes the text of a format. There are two steps so that a wrong flag is found before a token is
// made or a certificate revoked.
func Text(format string, from Download) (func(Invitation) string, error) {
	kind, err := from.kind()
	if err != nil {
		return nil, err
	}
	var wrap func(script string) string
	switch format {
	case "powershell":
		if from.URL != "" && kind != ".msi" {
			return nil, fmt.Errorf("powershell installs the MSI, and %s does not end in .msi", from.URL)
		}
		return func(i Invitation) string { return powerShell(i, from) }, nil
	case "cloud-init":
		wrap = cloudInit
	case "kickstart":
		wrap = kickstart
	case "preseed":
		wrap = preseed
	default:
		return nil, fmt.Errorf("there is no format %q, only cloud-init, kickstart, preseed and powershell", format)
	}
	if kind == ".msi" || kind == ".exe" {
		return nil, fmt.Errorf("%s is for Linux, and %s is for Windows", format, from.URL)
	}
	return func(i Invitation) string {
		// Kickstart and preseed work on a system that has yet to boot, so only cloud-init starts the agent.
		startNow := format == "cloud-init"
		script := shellStart + fetch(from, kind) + findBinary + i.configure() + "\n" + enableAgent(startNow)
		return wrap(script)
	}, nil
}

// fetch returns the script that downloads Bunraku, checks its digest and installs it. kind is the extension of the file's name.
func fetch(from Download, kind string) string {
	if from.URL == "" {
		return ""
	}
	const newPackage = "dir=$(mktemp -d)\ntrap 'rm -rf \"$dir\"' EXIT\nfile=$dir/bunraku"
	before := newBinary
	after := placeBinary
	switch kind {
	case ".deb":
		before = newPackage + ".deb\n"
		after = "dpkg --install \"$file\"\n"
	case ".rpm":
		before = newPackage + ".rpm\n"
		after = "rpm --upgrade --replacepkgs \"$file\"\n"
	}
	return "url=" + shellQuote(from.URL) + "\nsha256=" + shellQuote(from.SHA256) + "\n" + before + `if command -v curl >/dev/null; then
  curl --fail --silent --show-error --location --globoff --retry 5 --output "$file" "$url"
elif command -v wget >/dev/null; then
  wget -q -O "$file" "$url" || fail "could not download $url"
else
  fail "downloading needs curl or wget"
fi
[ "$(sha256sum <"$file" | cut -c 1-64)" = "$sha256" ] || fail "$url does not have the SHA-256 $sha256"
` + after
}

// cloudInit wraps a script as cloud-init's user data. The script is written to a file, since the text of runcmd would appear on
// a command line and in the log.
func cloudInit(script string) string {
	const indent = "      "
	return `#cloud-config
write_files:
  - path: /run/bunraku-bootstrap.sh
    permissions: "0600"
    content: |
` + indent + `rm -f /run/bunraku-bootstrap.sh
` + indent + strings.ReplaceAll(strings.TrimSuffix(script, "\n"), "\n", "\n"+indent) + `
runcmd:
  - [sh, /run/bunraku-bootstrap.sh]
`
}

func kickstart(script string) string {
	return "%post --interpreter=/bin/sh --erroronfail\n" + script + "%end\n"
}

// preseed wraps a script for Debian's installer. The script is encoded, since a value must be one line, in which debconf gives
// backslashes a meaning.
func preseed(script string) string {
	const file = "/root/bunraku-bootstrap"
	encoded := base64.StdEncoding.EncodeToString([]byte("rm -f " + file + ".b64 " + file + ".sh\n" + script))
	return "# Installs Bunraku's agent, by a shell script in base64. A preseed file can have only one late_command.\n" +
		"d-i preseed/late_command string (umask 077; echo " + encoded + " >/target" + file + ".b64) && " +
		"in-target sh -c 'umask 077; base64 -d " + file + ".b64 >" + file + ".sh && sh " + file + ".sh'\n"
}

// powerShellQuote quotes text for PowerShell. It doubles the typographic quotes too, which PowerShell takes for plain ones.
func powerShellQuote(text string) string {
	return "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace(text) + "'"
}

// powerShell returns a script for Windows PowerShell 5.1. It installs the MSI without the token, so that the token is not on
// msiexec's command line.
func powerShell(i Invitation, from Download) string {
	script := "$ErrorActionPreference = 'Stop'\n"
	if from.URL != "" {
		script += "$url = " + powerShellQuote(from.URL) + "\n$sha256 = " + powerShellQuote(from.SHA256) + `
$ProgressPreference = 'SilentlyContinue'
[Net.ServicePointManager]::SecurityProtocol = [Net.ServicePointManager]::SecurityProtocol -bor [Net.SecurityProtocolType]::Tls12
$msi = Join-Path ([IO.Path]::GetTempPath()) "bunraku-$([Guid]::NewGuid()).msi"
try {
  Invoke-WebRequest -UseBasicParsing -Uri $url -OutFile $msi
  if ((Get-FileHash -Algorithm SHA256 -LiteralPath $msi).Hash -ne $sha256) { throw "$url does not have the SHA-256 $sha256" }
  $status = (Start-Process msiexec.exe -ArgumentList ('/i "{0}" /qn /norestart STARTUP=manual' -f $msi) -Wait -PassThru).ExitCode
  if ($status -notin 0, 3010) { throw "msiexec ended with status $status" }
} finally {
  Remove-Item -LiteralPath $msi -ErrorAction SilentlyContinue
}
`
	}
	return script + `# ProgramW6432 is the 64-bit folder even to a 32-bit PowerShell.
$bunraku = Join-Path $env:ProgramW6432 'Bunraku\bunraku.exe'
` + powerShellQuote(i.Token) + " | & $bunraku " + i.arguments(powerShellQuote) + ` --startup automatic
if ($LASTEXITCODE -ne 0) { throw "bunraku agent configure ended with status $LASTEXITCODE" }
`
}
