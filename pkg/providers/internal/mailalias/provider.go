package mailalias

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const aliasesFile = "/etc/aliases"

// NewProvider returns the provider of mail aliases.
func NewProvider(host *resource.Host) resource.Provider {
	table := records.InFiles(textfile.New(host), parse, render)
	read := func(a *attributes.Reader, title string) resource.Instance {
		e := records.Declare(table, a, "aliases", a.Text("name", title), aliasesFile)
		switch {
		case strings.Contains(e.Key, ":"):
			a.Refuse("name", "a name without a colon")
		case a.Has("recipient") && a.Has("file"):
			a.Fail("give either recipient or file")
		case a.Has("file") && !filepath.IsAbs(a.Text("file", "")):
			a.Refuse("file", "an absolute path")
		}
		e.WantAll(a, "recipient", "")
		e.Want(a, "file", "")
		return e
	}
	return &records.Provider{TypeName: "mailalias", DefaultTarget: aliasesFile, Table: table, Read: read}
}

// parse splits the aliases file into records. Indented lines continue the alias above them.
func parse(text string) []records.Record {
	var all []records.Record
	for _, line := range textfile.Lines(text) {
		trimmed := strings.TrimSpace(line)
		isBlankOrComment := trimmed == "" || trimmed[0] == '#'
		isIndented := !isBlankOrComment && line[0] != trimmed[0]
		last := len(all) - 1
		if isIndented && last >= 0 && all[last].Fields != nil {
			line = all[last].Text + line
			all = all[:last]
		}
		r := records.Record{Text: line}
		if name, recipients, found := strings.Cut(line, ":"); found && !isBlankOrComment {
			r.Key = strings.TrimSpace(name)
			r.Fields = parseRecipients(strings.TrimSpace(recipients))
		}
		all = append(all, r)
	}
	return all
}

func parseRecipients(text string) *value.Hash {
	if file, found := strings.CutPrefix(text, ":include:"); found {
		return value.NewHash(1).Put("file", value.String(strings.TrimSpace(file)))
	}
	recipients := records.SplitOutsideQuotes(text, ",")
	for i, recipient := range recipients {
		last := len(recipient) - 1
		isQuoted := last > 0 && recipient[0] == recipient[last] && (recipient[0] == '"' || recipient[0] == '\'')
		if isQuoted {
			recipients[i] = recipient[1:last]
		}
	}
	return value.NewHash(1).Put("recipient", value.Strings(recipients...))
}

func render(r records.Record) (string, error) {
	// An alias that changes between recipient and file has both fields, and the new one is last.
	if keys := r.Fields.Keys(); len(keys) > 0 && keys[len(keys)-1].String() == "file" {
		return r.Key + ": :include: " + r.Join("file", "") + "\n", nil
	}
	recipients := r.Words("recipient")
	if len(recipients) == 0 {
		return "", errors.New("an alias needs a recipient or a file")
	}
	for i, recipient := range recipients {
		needsQuotes := strings.Trim(strings.ToLower(recipient), "abcdefghijklmnopqrstuvwxyz0123456789_-+@.") != ""
		if needsQuotes {
			recipients[i] = `"` + recipient + `"`
		}
	}
	return r.Key + ": " + strings.Join(recipients, ",") + "\n", nil
}
