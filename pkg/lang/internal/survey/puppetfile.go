package survey

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// PuppetfileModule is a module that r10k installs.
type PuppetfileModule struct {
	Name string
	// Folder is the folder into which r10k installs the module.
	Folder string
	Place  diag.Location
}

// ReadPuppetfile lists the modules of the Puppetfile in an environment's folder, if there is one. The file is Ruby but is
// not run, so any module whose name it computes is missed. Modules with an install_path are left out, since they are
// mostly data.
func ReadPuppetfile(dir string) ([]PuppetfileModule, error) {
	path := filepath.Join(dir, "Puppetfile")
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, err := rawtext.Decode(saved)
	if err != nil {
		return nil, err
	}
	call := regexp.MustCompile(`^(mod|moduledir)[ \t(]*['"]([^'"]+)['"]`)
	folder := filepath.Join(dir, "modules")
	var modules []PuppetfileModule
	var statement string
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		statement += strings.TrimSpace(line)
		// A statement goes on while its lines end in a comma.
		if strings.HasSuffix(statement, ",") {
			continue
		}
		var keyword, argument string
		if found := call.FindStringSubmatch(statement); found != nil {
			keyword, argument = found[1], found[2]
		}
		switch {
		case keyword == "" || strings.Contains(statement, "install_path"):
		case keyword == "mod":
			// The name may start with its author, as in "puppetlabs/stdlib" or "puppetlabs-stdlib".
			name := argument[strings.LastIndexAny(argument, "/-")+1:]
			modules = append(modules, PuppetfileModule{Name: name, Folder: folder, Place: diag.Location{File: path, Line: i + 1}})
		case filepath.IsAbs(argument):
			folder = filepath.Clean(argument)
		default:
			folder = filepath.Join(dir, argument)
		}
		statement = ""
	}
	return modules, nil
}

// puppetfile notes the modules that were not installed, since nothing can be said of them.
func (s *surveyor) puppetfile() {
	modules, err := ReadPuppetfile(s.env.Dir)
	s.recordErrors(filepath.Join(s.env.Dir, "Puppetfile"), err)
	for _, module := range modules {
		if s.env.Module(module.Name) == nil && !environment.Exists(filepath.Join(module.Folder, module.Name)) {
			s.unsupported(module.Place, "the module "+module.Name+" is not installed; run `r10k puppetfile install`")
		}
	}
}
