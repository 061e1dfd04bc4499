package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/fleet/bootstrap"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Profile is a section [profile NAME] of the settings, once it has been checked. It describes a kind of machine to create.
type Profile struct {
	Name, Provider string
	Driver         Driver

	// server is where the machine reaches the bus, if not at the addresses that the server advertises.
	server   string
	userData func(bootstrap.Invitation) string
}

// UserData returns the text with which cloud-init enrols a machine.
func (p Profile) UserData(invitation bootstrap.Invitation) string {
	invitation.Server = cmp.Or(p.server, invitation.Server)
	return p.userData(invitation)
}

// ReadProfile reads a profile from a file of settings. Its error has the line of each mistake.
func ReadProfile(path, name string) (Profile, error) {
	section, err := settings.ReadProfile(path, name)
	if err != nil {
		return Profile{}, err
	}
	r := &profileReader{section: section}
	profile := Profile{Name: name, Provider: r.required("provider", `ec2|libvirt`, "ec2 or libvirt")}
	switch profile.Provider {
	case "ec2":
		profile.Driver = readEC2(r)
	case "libvirt":
		profile.Driver = readLibvirt(r)
	default:
		return Profile{}, errors.Join(r.problems...)
	}
	servers := r.list("server", `[\w.:\[\]-]+`, "HOST:PORT,...")
	profile.server = strings.Join(servers, ",")
	url := r.find("url")
	digest := r.find("sha256")
	download, err := bootstrap.ParseDownload(url.Text, digest.Text)
	if err == nil {
		profile.userData, err = bootstrap.Text("cloud-init", download)
	}
	if err != nil {
		r.fail(cmp.Or(url.Where, digest.Where), "%w", err)
	}
	return profile, r.finish()
}

// profileReader reads the values of a profile. It collects the mistakes, and remembers which keys were asked for.
type profileReader struct {
	section  settings.Profile
	asked    []string
	problems []error
}

func (r *profileReader) fail(where diag.Location, format string, args ...any) {
	r.problems = append(r.problems, diag.ErrorAt(where, format, args...))
}

// find returns a key's value, which is zero if the profile lacks it.
func (r *profileReader) find(key string) settings.Value {
	r.asked = append(r.asked, key)
	for _, value := range r.section.Values {
		if value.Key == key {
			return value
		}
	}
	return settings.Value{}
}

// check notes a mistake unless a text, all or part of a value, matches a pattern. expected describes the pattern.
func (r *profileReader) check(value settings.Value, text, pattern, expected string) {
	matches := regexp.MustCompile(`^(` + pattern + `)$`).MatchString(text)
	// A program would take a text that starts with a dash for an option.
	if !matches || strings.HasPrefix(text, "-") {
		r.fail(value.Where, "%s: expected %s, not %q", value.Key, expected, text)
	}
}

func (r *profileReader) optional(key, pattern, expected string) string {
	value := r.find(key)
	if value.Key != "" {
		r.check(value, value.Text, pattern, expected)
	}
	return value.Text
}

func (r *profileReader) required(key, pattern, expected string) string {
	if r.find(key).Key == "" {
		r.fail(r.section.Where, "[profile %s] needs '%s', which is %s", r.section.Name, key, expected)
	}
	return r.optional(key, pattern, expected)
}

// list reads a value whose items are separated by commas.
func (r *profileReader) list(key, pattern, expected string) (items []string) {
	value := r.find(key)
	if value.Key == "" {
		return nil
	}
	for item := range strings.SplitSeq(value.Text, ",") {
		item = strings.TrimSpace(item)
		r.check(value, item, pattern, expected)
		items = append(items, item)
	}
	return items
}

// finish returns all the mistakes. Unknown keys come first, since a misspelling often causes the others.
func (r *profileReader) finish() error {
	var unknown []error
	for _, value := range r.section.Values {
		if !slices.Contains(r.asked, value.Key) {
			problem := fmt.Sprintf("[profile %s] has no setting '%s'%s", r.section.Name, value.Key, diag.Suggest(value.Key, r.asked))
			unknown = append(unknown, diag.ErrorAt(value.Where, "%s", problem))
		}
	}
	return errors.Join(append(unknown, r.problems...)...)
}
