package packages

import (
	"cmp"
	"slices"
	"strings"
)

// program is an entry of Add/Remove Programs.
type program struct {
	// key names its registry key, which for an MSI is the product code.
	key                            string
	name, version, uninstallString string
	packageCode                    string
	msi                            bool
	// update is set for a patch to another entry.
	update bool
}

// manageable leaves out updates, and entries that have no name or no way to be removed.
func (p program) manageable() bool {
	if p.msi {
		return p.name != "" && isGUID(p.key)
	}
	// The key of a hotfix starts with KB and six digits.
	number, hotfix := strings.CutPrefix(p.key, "KB")
	hotfix = hotfix && len(number) >= 6 && strings.Trim(number[:6], "0123456789") == ""
	return p.name != "" && p.uninstallString != "" && !p.update && !hotfix
}

func isGUID(text string) bool {
	hexToZero := func(r rune) rune {
		if strings.ContainsRune("0123456789abcdefABCDEF", r) {
			return '0'
		}
		return r
	}
	return strings.Map(hexToZero, text) == "{00000000-0000-0000-0000-000000000000}"
}

// answersTo reports whether a name is the program's exact DisplayName or, in any case, the product or package code of an MSI.
func (p program) answersTo(name string) bool {
	return p.name == name || p.msi && (strings.EqualFold(p.key, name) || strings.EqualFold(p.packageCode, name))
}

func (p program) shownVersion() string { return cmp.Or(p.version, "installed") }

// uninstallLine returns the command line that removes it.
func (p program) uninstallLine(msiexec string, options []string) string {
	words := []string{p.uninstallString}
	switch {
	case p.msi:
		words = []string{quoteSpaced(msiexec), "/qn", "/norestart", "/x", p.key}
	case !strings.Contains(p.uninstallString, `"`) && hasExtension(p.uninstallString, ".exe"):
		words[0] = `"` + p.uninstallString + `"`
	}
	return strings.Join(slices.Concat(words, options), " ")
}

// installLine returns the command line that installs from an MSI, or runs an EXE.
func installLine(msiexec, source string, options []string) string {
	words := []string{quoteSpaced(source)}
	if hasExtension(source, ".msi") {
		words = []string{quoteSpaced(msiexec), "/qn", "/norestart", "/i", words[0]}
	}
	return strings.Join(slices.Concat(words, options), " ")
}

// quoteSpaced quotes as Puppet does, and not as C programs parse, since installers read their own command lines.
func quoteSpaced(word string) string {
	if !strings.Contains(word, " ") {
		return word
	}
	return `"` + strings.ReplaceAll(word, `"`, `\"`) + `"`
}

func isWebAddress(source string) bool {
	source = strings.ToLower(source)
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

func hasExtension(source, extension string) bool {
	if isWebAddress(source) {
		source, _, _ = strings.Cut(source, "?")
	}
	return strings.HasSuffix(strings.ToLower(source), extension)
}

// explainStatus describes the common exit codes of Windows Installer, which most other installers use too.
func explainStatus(status int) string {
	switch status {
	case 1602:
		return "it was cancelled"
	case 1603:
		return "a fatal error, which the option /l*v with a file name would log"
	case 1618:
		return "another installation is in progress"
	case 1619:
		return "the package cannot be opened"
	case 1620:
		return "the package is not valid"
	case 1625:
		return "a system policy forbids it"
	case 1633:
		return "the package is for another platform"
	case 1638:
		return "another version is already installed"
	case 1639:
		return "the command line is not valid"
	}
	return ""
}
