package core

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// distro gives os.distro. For the three large families Facter makes it from the release files.
// For other systems it asks the program lsb_release, and gives nothing without it.
func (d *distribution) distro(ctx context.Context) *value.Hash {
	var codename, description, id, specification string
	var release *value.Hash
	switch {
	case d.is("debian"):
		codename = cmp.Or(d.osRelease["VERSION_CODENAME"], inLastParentheses(d.osRelease["VERSION"]))
		description = d.osRelease["PRETTY_NAME"]
		id = capitalize(d.osRelease["ID"])
		release = d.debianRelease(ctx)
	case d.is("amzn"):
		description = d.read("/etc/system-release")
		line := parseReleaseLine(description)
		codename = cmp.Or(line.codename, "n/a")
		id = strings.Join(line.vendor, "")
		release = d.release(ctx)
		parts := strings.Split(Dig(release, "full").String(), ".")
		if len(parts) > 2 {
			putTexts(release, "patch", parts[2])
		}
	case d.is("rhel"):
		description = d.read("/etc/redhat-release")
		line := parseReleaseLine(description)
		codename = line.codename
		id = strings.Join(line.vendor, "")
		release = splitRelease(cmp.Or(line.version, d.versionID()))
		if d.is("ol") {
			// Oracle's redhat-release describes the release of Red Hat that it was built from.
			description = d.osRelease["PRETTY_NAME"]
			id = capitalize(d.osRelease["ID"])
		}
	case d.is("sles"):
		codename = cmp.Or(d.osRelease["VERSION_CODENAME"], "n/a")
		description = d.osRelease["PRETTY_NAME"]
		id = "SUSE"
		if strings.HasPrefix(d.versionID(), "12") {
			id = "SUSE LINUX"
		}
		release = splitRelease(d.versionID())
	default:
		lsb := d.lsbRelease(ctx)
		codename = lsb["Codename"]
		description = lsb["Description"]
		id = lsb["Distributor ID"]
		specification = lsb["LSB Version"]
		release = splitRelease(lsb["Release"])
	}
	distro := texts("codename", codename, "description", description, "id", id)
	putHash(distro, "release", release)
	putTexts(distro, "specification", specification)
	return distro
}

// debianRelease gives os.distro.release for the Debian family.
func (d *distribution) debianRelease(ctx context.Context) *value.Hash {
	switch {
	case d.is("ubuntu"):
		return wholeRelease(d.versionID())
	case d.is("devuan"):
		return splitRelease(d.lsbRelease(ctx)["Release"])
	}
	return d.release(ctx)
}

// lsbRelease returns the fields that lsb_release prints, by their labels.
func (d *distribution) lsbRelease(ctx context.Context) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(d.run(ctx, "lsb_release", "-a")) {
		if label, text, found := strings.Cut(line, ":"); found {
			fields[label] = strings.TrimSpace(text)
		}
	}
	return fields
}

// releaseLine holds the parts of a line such as "Rocky Linux release 9.4 (Blue Onyx)".
type releaseLine struct {
	// vendor has the words before "release", without "Linux".
	vendor            []string
	version, codename string
}

func parseReleaseLine(line string) releaseLine {
	vendor, rest, _ := strings.Cut(line, "release")
	version, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	isLinux := func(word string) bool { return strings.EqualFold(word, "linux") }
	return releaseLine{
		vendor:   slices.DeleteFunc(strings.Fields(vendor), isLinux),
		version:  version,
		codename: inLastParentheses(rest),
	}
}

// inLastParentheses returns the text within the last pair of parentheses, or "".
func inLastParentheses(text string) string {
	start := strings.LastIndexByte(text, '(')
	if start < 0 {
		return ""
	}
	inside, _, _ := strings.Cut(text[start+1:], ")")
	return inside
}
