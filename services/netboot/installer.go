package netboot

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/bootstrap"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// The "answers" are the file that lets an installer run unattended. These are its formats, as the policy and package
// bootstrap name them.
const (
	formatPreseed   = "preseed"
	formatKickstart = "kickstart"
)

// lateCommand matches the line of a preseed that Bunraku's own late_command would replace.
var lateCommand = regexp.MustCompile(`^\s*\S+\s+preseed/late_command\s`)

// installer is one entry under "installers".
type installer struct {
	kernel, initrd string
	arguments      []string
	format         string
	// answers is the operator's own preseed or kickstart, and handOver writes the part that enrols the node.
	answers  string
	handOver func(bootstrap.Invitation) string
}

// answersFor returns the whole preseed or kickstart. It holds no text that came from the machine, which is not trusted.
func (i installer) answersFor(invitation bootstrap.Invitation) string {
	// The empty line ends the operator's last one, even if that ends in a backslash.
	text := i.answers + "\n\n"
	if i.format == formatKickstart {
		text += "network --hostname=" + invitation.Certname + "\n"
	}
	return text + i.handOver(invitation)
}

func (p *parser) installer(name string, n *yaml.Node) (i installer) {
	if events.CheckOperator(name) != nil {
		p.Fail(n, "%.80q is not a name for an installer: use lower-case letters, digits, '_' and '-'", name)
	}
	required := []string{"kernel", "initrd"}
	optional := []string{formatPreseed, formatKickstart, "arguments", "url", "sha256"}
	values, isComplete := p.mapping(n, "an installer", required, optional)
	if !isComplete {
		return i
	}
	i.kernel = p.text(values["kernel"], checkURL)
	i.initrd = p.text(values["initrd"], checkURL)
	i.arguments = strings.Fields(p.text(values["arguments"], checkArguments))
	hasPreseed := values[formatPreseed] != nil
	hasKickstart := values[formatKickstart] != nil
	if hasPreseed == hasKickstart {
		p.Fail(n, "an installer needs either 'preseed' or 'kickstart'")
		return i
	}
	i.format = formatPreseed
	if hasKickstart {
		i.format = formatKickstart
	}
	// The file is read inside the check, so that a failure is reported at the line that names it.
	p.text(values[i.format], func(path string) (err error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(p.Path), path)
		}
		i.answers, err = readAnswers(path, i.format)
		return err
	})
	download, err := bootstrap.ParseDownload(p.text(values["url"], nil), p.text(values["sha256"], nil))
	if err == nil {
		i.handOver, err = bootstrap.Text(i.format, download)
	}
	if err != nil {
		p.Fail(cmp.Or(values["url"], values["sha256"]), "%w", err)
	}
	return i
}

func readAnswers(path, format string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := rawtext.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	// An installer would take a carriage return for part of a value.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	lines := strings.Split(text, "\n")
	if i := slices.IndexFunc(lines, isLateCommand); i >= 0 && format == formatPreseed {
		return "", fmt.Errorf("%s:%d: a preseed has only one late_command, and Bunraku needs it to enrol the node; leave that work to the node's role", path, i+1)
	}
	return text, nil
}

func isLateCommand(line string) bool {
	return lateCommand.MatchString(line) && !strings.HasPrefix(strings.TrimSpace(line), "#")
}

func checkURL(text string) error {
	parsed, err := url.Parse(text)
	schemes := []string{"http", "https", "tftp"}
	isURL := err == nil && slices.Contains(schemes, parsed.Scheme) && parsed.Host != ""
	if !isURL || !isPlainWord(text) {
		return fmt.Errorf("%.200q is not an http, https or tftp URL in plain ASCII", text)
	}
	return nil
}

func checkArguments(text string) error {
	for word := range strings.FieldsSeq(text) {
		if !isPlainWord(word) {
			return fmt.Errorf("iPXE would not pass on %.80q as it is written", word)
		}
	}
	return nil
}

// isPlainWord reports whether iPXE takes a word for an argument, and not for a setting, a comment or the end of the command.
func isPlainWord(word string) bool {
	isSyntax := slices.Contains([]string{"||", "&&", ";"}, word) || strings.HasPrefix(word, "#") || strings.Contains(word, "${")
	isUnsafe := func(c rune) bool { return c <= ' ' || c > '~' || c == '\\' }
	return !isSyntax && !strings.ContainsFunc(word, isUnsafe)
}
