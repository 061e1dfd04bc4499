package localcontent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Mounts are the folders that fileserver.conf serves as puppet:///NAME. The zero value has none.
type Mounts struct {
	// paths holds each mount's folder as it is written, with any %h, %H and %d.
	paths map[string]string
}

// ErrNoMount is for a mount that is neither built in nor in fileserver.conf.
var ErrNoMount = errors.New("fileserver.conf has no such mount")

// ModuleFolder returns the folder of each module that a built-in mount serves, or "" for any other mount.
func ModuleFolder(mount string) string {
	switch mount {
	case "modules":
		return "files"
	case "scripts", "tasks":
		return mount
	}
	return ""
}

// isPluginMount reports whether a mount is one of those by which Puppet's agent syncs its plugins.
func isPluginMount(mount string) bool {
	return mount == "plugins" || mount == "pluginfacts" || mount == "locales"
}

// ReadMounts reads fileserver.conf, which need not exist.
func ReadMounts(file string) (Mounts, error) {
	saved, err := os.ReadFile(file)
	if file == "" || errors.Is(err, fs.ErrNotExist) {
		return Mounts{}, nil
	}
	if err != nil {
		return Mounts{}, err
	}
	text, err := rawtext.Decode(saved)
	if err != nil {
		return Mounts{}, fmt.Errorf("%s: %w", file, err)
	}
	return parseMounts(file, text)
}

func parseMounts(file, text string) (Mounts, error) {
	heading := regexp.MustCompile(`^\[([-\w]+)\]\s*(#.*)?$`)
	setting := regexp.MustCompile(`^(\w+)\s+(.+?)\s*(#.*)?$`)
	mounts := Mounts{paths: map[string]string{}}
	var headings []diag.Location
	var names []string
	for i, line := range strings.Split(text, "\n") {
		place := diag.Location{File: file, Line: i + 1}
		line = strings.TrimSpace(line)
		if strings.Contains(line, "\r") {
			return Mounts{}, diag.ErrorAt(place, "lines end in a carriage return alone; save the file with Unix or Windows line ends")
		}
		if line == "" || line[0] == '#' {
			continue
		}
		if found := heading.FindStringSubmatch(line); found != nil {
			name := found[1]
			if _, taken := mounts.paths[name]; taken {
				return Mounts{}, diag.ErrorAt(place, "there is already a mount [%s]", name)
			}
			mounts.paths[name] = ""
			names = append(names, name)
			headings = append(headings, place)
			continue
		}
		var key, argument string
		found := setting.FindStringSubmatch(line)
		if found != nil {
			key = found[1]
			argument = found[2]
		}
		switch {
		case found == nil || strings.HasPrefix(argument, "="):
			return Mounts{}, diag.ErrorAt(place, "expected [NAME], or a line such as `path /srv/files`, with no '='")
		case key == "allow" || key == "deny":
		// Puppet has ignored these since version 4.
		case key != "path":
			return Mounts{}, diag.ErrorAt(place, "a mount has no setting '%s', only path", key)
		case names == nil:
			return Mounts{}, diag.ErrorAt(place, "this path comes before the first [NAME]")
		case !filepath.IsAbs(argument):
			return Mounts{}, diag.ErrorAt(place, "the path of a mount must be absolute, and '%s' is not", argument)
		default:
			mounts.paths[names[len(names)-1]] = argument
		}
	}
	for i, name := range names {
		if mounts.paths[name] == "" && ModuleFolder(name) == "" && !isPluginMount(name) {
			return Mounts{}, diag.ErrorAt(headings[i], "the mount [%s] has no path", name)
		}
	}
	return mounts, nil
}

// Place is where a puppet:/// path leads: to a file within a folder that nothing may leave.
type Place struct{ Root, File string }

// Locate finds the place of a cleaned path such as "modules/ntp/ntp.conf", for the node with a certname.
// The error is [fs.ErrNotExist] only where Puppet too would go on to a resource's next source.
func (m Mounts) Locate(name, certname string, moduleDir func(module string) (string, bool)) (Place, error) {
	mount, rest, _ := strings.Cut(name, "/")
	if folder := ModuleFolder(mount); folder != "" {
		module, rest, _ := strings.Cut(rest, "/")
		dir, found := moduleDir(module)
		if !found || rest != "" && !filepath.IsLocal(rest) {
			return Place{}, fs.ErrNotExist
		}
		return Place{Root: dir, File: path.Join(folder, rest)}, nil
	}
	written, found := m.paths[mount]
	switch {
	case isPluginMount(mount):
		return Place{}, fmt.Errorf("the mount '%s' is not implemented as a resource's source", mount)
	case !found:
		return Place{}, fmt.Errorf("'%s' is not served: %w", mount, ErrNoMount)
	case rest != "" && !filepath.IsLocal(rest):
		return Place{}, fs.ErrNotExist
	}
	root, shared, err := expand(written, certname)
	if err != nil {
		return Place{}, fmt.Errorf("the mount '%s': %w", mount, err)
	}
	// A node may have no folder of its own. If the folder of all nodes is gone, as with a disk that is not mounted, the
	// node's files may still exist, so that is an error.
	if info, err := os.Stat(shared); err != nil || !info.IsDir() {
		return Place{}, fmt.Errorf("the folder of the mount '%s' is missing, or cannot be read", mount)
	}
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		return Place{}, fs.ErrNotExist
	}
	return Place{Root: root, File: path.Join(".", rest)}, nil
}

// expand puts the parts of a certname into a mount's path. It also returns the folder above the first of them, which all nodes share.
func expand(written, certname string) (expanded, shared string, err error) {
	host, domain, hasDomain := strings.Cut(certname, ".")
	if !hasDomain {
		// Puppet takes the whole of such a name as its domain.
		domain = certname
	}
	parts := map[byte]string{'h': host, 'H': certname, 'd': domain}
	var out strings.Builder
	for i := 0; i < len(written); i++ {
		if written[i] != '%' || i+1 == len(written) {
			out.WriteByte(written[i])
			continue
		}
		i++
		part, isPart := parts[written[i]]
		switch {
		case written[i] == '%':
			out.WriteByte('%')
		case !isPart:
			out.WriteString(written[i-1 : i+1])
		case strings.Trim(part, ".") == "" || strings.ContainsAny(part, `/\`):
			return "", "", fmt.Errorf("%%%c of the certname '%s' is '%s', which would lead out of the node's folder", written[i], certname, part)
		default:
			if shared == "" {
				shared = filepath.Dir(out.String() + part)
			}
			out.WriteString(part)
		}
	}
	if shared == "" {
		shared = out.String()
	}
	return out.String(), shared, nil
}
