package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/declared"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type provider struct {
	catalog resource.Catalog
	table   *records.Table
	files   *textfile.Files
	users   *account.Table
	// crontabs caches the text of each user's crontab.
	crontabs map[string]string
	declared []*job
	// nameless maps each name that List made up for an unnamed job to that job's line.
	nameless map[string]string
}

// NewProvider returns the provider of jobs, which works through the program crontab.
func NewProvider(host *resource.Host) resource.Provider {
	p := &provider{
		catalog:  host.Catalog,
		files:    textfile.New(host),
		users:    account.Users(),
		crontabs: map[string]string{},
		nameless: map[string]string{},
	}
	p.table = &records.Table{Parse: parse, Render: render, Load: p.load, Save: p.save}
	p.table.Claim = func(ctx context.Context, user string) {
		// Only root can read the spool.
		if os.Geteuid() == 0 {
			const isSecret = false
			p.files.Claim(ctx, filepath.Join(spoolDir(), user), isSecret)
		}
	}
	return p
}

type job struct {
	*records.Entry
	catalog resource.Catalog
	user    string
}

func (p *provider) Declare(ctx context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	user := a.Text("user", "")
	target := a.Text("target", cmp.Or(user, p.currentUser(ctx)))
	if target == "" || target[0] == '-' {
		a.Refuse("user", "a user's name")
	}
	name := strings.TrimSpace(a.Text("name", r.Title))
	j := &job{Entry: records.Declare(p.table, a, "crontab", name, target), catalog: p.catalog, user: user}
	if line, listed := p.nameless[j.Key]; listed {
		j.Adopts = func(r records.Record) bool { return r.Text == line }
		return j, nil
	}
	errBeforeSchedule := a.Err()
	if a.Has("command") {
		text := strings.TrimSpace(a.Text("command", ""))
		j.Wanted.Put("command", value.String(text))
		if strings.ContainsAny(text, "\r\n") {
			a.Refuse("command", "one line")
		}
	}
	readSchedule(a, j.Wanted)
	j.WantAll(a, "environment", "")
	for _, line := range (records.Record{Fields: j.Wanted}).Words("environment") {
		if !isVariable(line) {
			a.Refuse("environment", "lines of the form NAME=value")
		}
	}
	j.Same = sameField
	j.Adopts = j.isSameLine
	p.declared = append(p.declared, j)
	if j.Absent {
		// An absent job may come from a purge, with a schedule that a manifest could
		// not declare, so errors in the schedule are ignored.
		return j, errBeforeSchedule
	}
	return j, a.Err()
}

// sameField compares one field of a job. The order of the environment's variables does not count.
func sameField(name string, current, desired value.Value) bool {
	if name != "environment" {
		return value.Identical(current, desired)
	}
	sorted := func(v value.Value) []string {
		record := records.Record{Fields: value.NewHash(1).Put(name, v)}
		return slices.Sorted(slices.Values(record.Words(name)))
	}
	return slices.Equal(sorted(current), sorted(desired))
}

// isSameLine reports whether an unnamed job has this resource's command and times. The
// resource then takes that job over, and adds no duplicate.
func (j *job) isSameLine(r records.Record) bool {
	for name, desired := range j.Wanted.All() {
		if name.String() != "environment" && !value.Identical(r.Field(name.String()), desired) {
			return false
		}
	}
	_, hasCommand := j.Wanted.Lookup("command")
	return hasCommand
}

// Relationships implements [resource.Related].
func (j *job) Relationships() []resource.Relationship {
	return []resource.Relationship{declared.OwnedBy(j.catalog, j.user, j.Absent)}
}

// Suitable implements [resource.Conditional].
func (*job) Suitable(ctx context.Context) error {
	_, err := command.Find("crontab", filepath.SplitList(command.Getenv(ctx, "PATH")))
	return err
}

func (p *provider) currentUser(ctx context.Context) string { return p.users.Name(ctx, os.Geteuid()) }

func (p *provider) crontab(ctx context.Context, user string, c command.Command, argument string) (command.Result, error) {
	// crontab takes -u only from root, even if it names the caller.
	c.Args = []string{"crontab", "-u", user, argument}
	if os.Geteuid() != 0 && user == p.currentUser(ctx) {
		c.Args = []string{"crontab", argument}
	}
	return c.Run(ctx)
}

// load returns a user's crontab. It uses the cache unless fresh is set.
func (p *provider) load(ctx context.Context, user string, fresh bool) (string, error) {
	if text, known := p.crontabs[user]; known && !fresh {
		return text, nil
	}
	_, err := p.users.Find(ctx, user)
	if errors.Is(err, account.ErrLookup) {
		return "", err
	}
	if err != nil {
		// A user whom this run has yet to add has no jobs.
		return "", ctx.Err()
	}
	var text strings.Builder
	result, err := p.crontab(ctx, user, command.Command{Stdout: &text}, "-l")
	if err != nil {
		return "", err
	}
	// Any other failure must not pass for an empty crontab, which would then replace the real one.
	if result.Status != 0 && !strings.Contains(result.Output, "no crontab") && !strings.Contains(result.Output, "No such file") {
		return "", fmt.Errorf("the crontab of %s cannot be read: %s", user, strings.TrimSpace(result.Output))
	}
	p.crontabs[user] = text.String()
	return text.String(), nil
}

func (p *provider) save(ctx context.Context, user, text string) error {
	p.files.Keep(ctx, filepath.Join(spoolDir(), user), p.crontabs[user])
	delete(p.crontabs, user)
	return p.files.Delegate(func() error {
		result, err := p.crontab(ctx, user, command.Command{Stdin: strings.NewReader(text)}, "-")
		if err == nil && result.Status != 0 {
			err = fmt.Errorf("the crontab of %s cannot be written: %s", user, strings.TrimSpace(result.Output))
		}
		return err
	})
}

// spoolDir returns the folder of the crontabs, which differs between systems.
func spoolDir() string {
	for _, dir := range []string{"/var/spool/cron/crontabs", "/var/spool/cron/tabs"} {
		if _, err := os.Stat(dir); err == nil {
			return dir
		}
	}
	return "/var/spool/cron"
}

// listedUsers returns this process's user, and the others who have a crontab.
func (p *provider) listedUsers(ctx context.Context) []string {
	users := []string{p.currentUser(ctx)}
	// Only root can list the others.
	spooled, _ := os.ReadDir(spoolDir())
	for _, entry := range spooled {
		if entry.Type().IsRegular() && entry.Name() != users[0] {
			users = append(users, entry.Name())
		}
	}
	return users
}

// ClaimListed claims the crontabs that a purge would edit, and the crontabs that local users have not created yet.
func (p *provider) ClaimListed(ctx context.Context) error {
	for _, user := range p.listedUsers(ctx) {
		p.table.Claim(ctx, user)
	}
	accounts, err := shadow.NewTable("passwd", tool.Runner{}).Local()
	for _, entry := range accounts {
		p.table.Claim(ctx, entry[0])
	}
	return err
}

// List implements [resource.Lister]. It leaves out an unnamed job that a declared job will take over.
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	var jobs []*catalog.Resource
	number := 0
	for _, user := range p.listedUsers(ctx) {
		entries, err := p.table.Entries(ctx, user)
		if err != nil {
			return nil, err
		}
		for _, r := range entries {
			if r.Key == "" {
				number++
				isDeclared := slices.ContainsFunc(p.declared, func(j *job) bool { return j.Target == user && j.isSameLine(r) })
				if isDeclared {
					continue
				}
				words := strings.Fields(r.Join("command", ""))
				r.Key = "unmanaged:" + strings.Join(words, "_") + "-" + strconv.Itoa(number)
				p.nameless[r.Key] = r.Text
			}
			listed := r.Resource("cron", r.Key, user)
			listed.Parameters.Put("user", value.String(user))
			jobs = append(jobs, listed)
		}
	}
	return jobs, nil
}
