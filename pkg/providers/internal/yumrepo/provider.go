package yumrepo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/records"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type provider struct {
	host  *resource.Host
	files *textfile.Files
	table *records.Table
	etc   string
}

// NewProvider returns the provider of repositories.
func NewProvider(host *resource.Host) resource.Provider { return newProvider(host, "/etc") }

func newProvider(host *resource.Host, etc string) *provider {
	p := &provider{host: host, files: textfile.New(host), etc: etc}
	p.table = records.InFiles(p.files, parse, render)
	p.table.Claim = func(ctx context.Context, path string) {
		// If the file cannot be read, reading the entry reports that.
		text, _ := p.files.ReadOrEmpty(path)
		isSecret := strings.Contains(text, "password")
		p.files.Claim(ctx, path, isSecret)
	}
	p.table.Save = func(ctx context.Context, path, text string) error {
		if text == "" {
			return p.files.Remove(ctx, path)
		}
		return p.files.Write(ctx, path, text)
	}
	return p
}

type instance struct {
	*records.Entry
	*provider
	// file is the declared target, if there is one.
	file string
}

func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	file := a.Text("target", "absent")
	entry := records.Declare(p.table, a, "inifile", a.Text("name", r.Title), file)
	repo := &instance{Entry: entry, provider: p, file: file}
	if strings.ContainsAny(repo.Key, "[]/") || repo.Key == "main" {
		a.Refuse("name", "a repository's id")
	}
	for _, attribute := range Schema.Attributes {
		name := attribute.Name
		isSetting := attribute.Property && name != "ensure"
		if isSetting && a.Has(name) && !repo.Absent {
			setting := p.readSetting(a, name)
			repo.Wanted.Put(name, value.String(setting))
		}
	}
	return repo, a.Err()
}

// readSetting checks one setting of a repository, and returns it as it is written in the file.
func (p *provider) readSetting(a *attributes.Reader, name string) string {
	const switches = "enabled gpgcheck payload_gpgcheck repo_gpgcheck enablegroups module_hotfixes keepalive protect s3_enabled " +
		"sslverify skip_if_unavailable assumeyes countme"
	text := strings.TrimSpace(a.Text(name, ""))
	switch {
	case text == "absent":
	case slices.Contains(strings.Fields(switches), name):
		if !slices.Contains([]string{"true", "false", "yes", "no", "0", "1"}, strings.ToLower(text)) {
			a.Refuse(name, "true, false, yes, no, 0, 1 or absent")
		}
		return rubytext.Capitalize(text)
	case name == "proxy" && text == "_none_" && p.usesDNF():
		return ""
	}
	for _, line := range strings.Split(text, "\n")[1:] {
		if strings.TrimSpace(line) == "" || line[0] != ' ' && line[0] != '\t' {
			a.Refuse(name, "one line, or lines of which all but the first are indented")
		}
	}
	return text
}

// usesDNF reports whether the node has dnf, which spells "no proxy" as an empty value.
func (p *provider) usesDNF() bool {
	_, err := os.Stat(filepath.Join(p.etc, "dnf", "dnf.conf"))
	return err == nil
}

// dirs returns the folders of repositories that exist. New files go in the last.
func (p *provider) dirs() ([]string, error) {
	conf, err := p.files.ReadOrEmpty(filepath.Join(p.etc, "yum.conf"))
	dirs := []string{filepath.Join(p.etc, "yum.repos.d"), filepath.Join(p.etc, "yum", "repos.d")}
	for _, s := range settings(conf) {
		if s.key == "reposdir" {
			dirs = strings.Fields(strings.ReplaceAll(s.value, ",", " "))
		}
	}
	existing := slices.DeleteFunc(dirs, func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
	return existing, err
}

// repoFiles lists yum.conf and the .repo files, without those whose whole content a File resource manages.
func (p *provider) repoFiles(dirs []string) []string {
	files := []string{filepath.Join(p.etc, "yum.conf")}
	for _, dir := range dirs {
		// Glob can fail only if the folder's name is a malformed pattern, and then nothing matches.
		found, _ := filepath.Glob(filepath.Join(dir, "*.repo"))
		files = append(files, found...)
	}
	return slices.DeleteFunc(files, func(path string) bool {
		file, managed := p.host.Catalog.Find(catalog.Ref{Type: "File", Title: path})
		if !managed {
			return false
		}
		a := attributes.Read(file.Parameters)
		return a.Has("content") || a.Has("source")
	})
}

// place returns the file for a new repository.
func (r *instance) place(dirs []string) string {
	if len(dirs) == 0 {
		return filepath.Join(r.etc, "yum.conf")
	}
	name := r.Key
	dir := dirs[len(dirs)-1]
	if r.file != "absent" {
		name = filepath.Base(r.file)
		if slices.Contains(dirs, filepath.Dir(r.file)) {
			dir = filepath.Dir(r.file)
		}
	}
	return filepath.Join(dir, strings.TrimSuffix(name, ".repo")+".repo")
}

func (r *instance) Read(ctx context.Context) ([]resource.Property, error) {
	dirs, err := r.dirs()
	if err != nil {
		return nil, err
	}
	r.Target = r.place(dirs)
	r.Elsewhere = r.repoFiles(dirs)
	properties, err := r.Entry.Read(ctx)
	if err != nil {
		return nil, err
	}
	// The entry's last property is target.
	last := len(properties) - 1
	if r.file == "absent" {
		// Without a target, a repository stays where it is.
		r.Target = properties[last].Current.String()
		properties = properties[:last]
	}
	for i := range properties {
		properties[i].Sensitive = isSecret(properties[i].Name)
	}
	return properties, nil
}

// EditedFile implements filetree.Editor.
func (p *provider) EditedFile(ctx context.Context, r *catalog.Resource) string {
	a := attributes.Read(r.Parameters)
	repo := &instance{Entry: &records.Entry{Key: a.Text("name", r.Title)}, provider: p, file: a.Text("target", "absent")}
	// A folder that cannot be read fails the resource later, when it is applied.
	dirs, _ := p.dirs()
	for _, path := range p.repoFiles(dirs) {
		entries, _ := p.table.Entries(ctx, path)
		if slices.ContainsFunc(entries, func(e records.Record) bool { return e.Key == repo.Key }) {
			return path
		}
	}
	return repo.place(dirs)
}

func isSecret(property string) bool { return strings.HasSuffix(property, "password") }

// List implements [resource.Lister].
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	dirs, err := p.dirs()
	if err != nil {
		return nil, err
	}
	repos, err := p.table.List(ctx, "yumrepo", p.repoFiles(dirs)...)
	for _, repo := range repos {
		for name, v := range repo.Parameters.All() {
			if isSecret(name.String()) {
				repo.Parameters.Set(name, value.NewSensitive(v))
			}
		}
	}
	return repos, err
}

// ClaimListed claims the files that a purge would edit.
func (p *provider) ClaimListed(ctx context.Context) error {
	dirs, err := p.dirs()
	for _, path := range p.repoFiles(dirs) {
		p.table.Claim(ctx, path)
	}
	return err
}
