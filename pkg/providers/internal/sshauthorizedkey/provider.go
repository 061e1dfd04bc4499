package sshauthorizedkey

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/declared"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/sshkey"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	typeName = "ssh_authorized_key"
	// A key without a comment is known as PATH:unnamed-N.
	unnamedMark = ":unnamed-"
)

type provider struct {
	catalog resource.Catalog
	files   *textfile.Files
	table   *records.Table
	users   *account.Table
}

// NewProvider returns the provider of authorized keys.
func NewProvider(host *resource.Host) resource.Provider { return newProvider(host) }

func newProvider(host *resource.Host) *provider {
	files := textfile.New(host)
	table := records.InFiles(files, records.ByLine(parse), render)
	return &provider{catalog: host.Catalog, files: files, table: table, users: account.Users()}
}

type instance struct {
	*records.Entry
	*provider
	user            string
	dropsPrivileges bool
}

func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	k := &instance{provider: p, user: a.Text("user", ""), dropsPrivileges: a.Bool("drop_privileges", true)}
	// "absent" is Puppet's word for the file in the user's home.
	k.Entry = records.Declare(p.table, a, "parsed", a.Text("name", r.Title), "absent")
	k.Elsewhere = nil
	k.Save = k.save
	if k.Target == "absent" && k.user == "" {
		a.Fail("give a user or a target")
	}
	if a.Has("type") {
		algorithm := sshkey.Algorithm(a.Text("type", ""))
		k.Wanted.Put("type", value.String(algorithm))
		if !sshkey.IsAlgorithm(algorithm) {
			a.Refuse("type", "an algorithm such as ssh-ed25519")
		}
	}
	k.Want(a, "key", " \t")
	// Options that are not declared are taken away.
	k.Wanted.Put("options", value.Array{})
	k.WantAll(a, "options", "")
	for _, option := range a.Texts("options") {
		if !isOption(option) && !k.Absent {
			a.Refuse("options", `an array, each element either option or option="value"`)
		}
	}
	key := a.Text("key", "")
	if strings.Contains(k.Key, unnamedMark) {
		k.Adopts = func(r records.Record) bool { return r.Join("key", "") == key }
	}
	return k, a.Err()
}

// isOption reports whether a text has the form name or name="value".
func isOption(option string) bool {
	name, argument, hasArgument := strings.Cut(option, "=")
	if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return false
	}
	inner := strings.ReplaceAll(argument, `\"`, "")
	return !hasArgument || strings.Count(inner, `"`) == 2 && inner[0] == '"' && inner[len(inner)-1] == '"'
}

// Relationships implements [resource.Related].
func (k *instance) Relationships() []resource.Relationship {
	return []resource.Relationship{declared.OwnedBy(k.catalog, k.user, k.Absent)}
}

// Read reports the key as absent if its user does not exist. Only writing the key fails then.
func (k *instance) Read(ctx context.Context) ([]resource.Property, error) {
	if k.Target == "absent" {
		user, err := k.users.Find(ctx, k.user)
		if errors.Is(err, account.ErrLookup) {
			return nil, err
		}
		if err != nil {
			return []resource.Property{records.Ensure(false, !k.Absent)}, ctx.Err()
		}
		k.Target = keysIn(user.Home)
	}
	return k.Entry.Read(ctx)
}

func keysIn(home string) string { return filepath.Join(home, ".ssh", "authorized_keys") }

// EditedFile implements filetree.Editor.
func (p *provider) EditedFile(ctx context.Context, r *catalog.Resource) string {
	a := attributes.Read(r.Parameters)
	if target := a.Text("target", "absent"); target != "absent" {
		return target
	}
	user, err := p.users.Find(ctx, a.Text("user", ""))
	if err != nil {
		// A user who is not there yet has no file to spare.
		return ""
	}
	return keysIn(user.Home)
}

// Flush implements [resource.Flusher].
func (k *instance) Flush(ctx context.Context) error {
	if k.user == "" {
		return errors.New("the file of keys cannot be written without a user to own it")
	}
	if _, err := k.users.Find(ctx, k.user); err != nil {
		return err
	}
	return k.Entry.Flush(ctx)
}

// save writes the file, so that only its user can read it. It makes the directory in the same way if the directory is missing.
func (k *instance) save(ctx context.Context, path, text string) error {
	user, err := k.users.Find(ctx, k.user)
	if err != nil {
		return err
	}
	access := safefs.Access{UID: user.ID, GID: user.GID, Mode: 0o700}
	if os.Geteuid() != 0 {
		access.GID = safefs.Keep
	}
	if info, err := safefs.Stat(path, safefs.Follow); err == nil && info.UID != user.ID && k.dropsPrivileges {
		// Otherwise a user could move someone else's file here, and be handed its content.
		return fmt.Errorf("%s does not belong to %s, and so is written only with drop_privileges => false", path, k.user)
	}
	if _, err := safefs.Stat(filepath.Dir(path), safefs.Follow); safefs.IsMissing(err) && k.dropsPrivileges {
		if err := k.files.Mkdir(filepath.Dir(path), access); err != nil {
			return err
		}
	}
	access.Mode = 0o600
	return k.files.WriteAs(ctx, path, text, access)
}

// Unmanaged lists the keys in a user's file as resources that are to be absent. The run drops the keys that are declared.
func Unmanaged(path, user string) ([]*catalog.Resource, error) {
	entries, err := newProvider(&resource.Host{}).table.Entries(context.Background(), path)
	var keys []*catalog.Resource
	unnamed := 0
	for _, r := range entries {
		title := r.Key
		if title == "" {
			unnamed++
			title = fmt.Sprint(path, unnamedMark, unnamed)
		}
		key := r.Resource(typeName, title, path)
		key.Parameters.Put("ensure", resource.Absent).Put("user", value.String(user))
		keys = append(keys, key)
	}
	return keys, err
}

// parse returns the comment and the fields of a line of authorized_keys. The fields are nil if the line holds no key.
func parse(line string) (string, *value.Hash) {
	words := records.SplitOutsideQuotes(line, " \t")
	at := slices.IndexFunc(words, sshkey.IsAlgorithm)
	if at < 0 || at == len(words)-1 {
		return "", nil
	}
	options := strings.Join(words[:at], " ")
	// The comment may hold anything, so it is cut from the line as it stands.
	rest := line
	for _, word := range words[:at+1] {
		rest = strings.TrimSpace(rest[len(word):])
	}
	key := strings.Fields(rest)[0]
	comment := strings.TrimSpace(rest[len(key):])
	optionList := records.SplitOutsideQuotes(options, ",")
	return comment, value.NewHash(3).
		Put("type", value.String(words[at])).
		Put("key", value.String(key)).
		Put("options", value.Strings(optionList...))
}

func render(r records.Record) (string, error) {
	if r.Words("type") == nil || r.Words("key") == nil {
		return "", errors.New("a new key needs a type and a key")
	}
	words := []string{r.Join("options", ","), r.Join("type", ""), r.Join("key", ""), r.Key}
	return strings.TrimSpace(strings.Join(words, " ")) + "\n", nil
}
