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
	// Folder is the one into which r10k installs it.
	Folder string
	Place  diag.Location
}

// ReadPuppetfile lists the modules of the Puppetfile in an environment's folder, if there is one. The file is Ruby, and is not run,
// so this misses what it works out. It leaves out what has an install_path, since that is mostly data.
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
		switch found := call.FindStringSubmatch(statement); {
		case found == nil || strings.Contains(statement, "install_path"):
		case found[1] == "mod":
			name := found[2][strings.LastIndexAny(found[2], "/-")+1:]
			modules = append(modules, PuppetfileModule{Name: name, Folder: folder, Place: diag.Location{File: path, Line: i + 1}})
		case filepath.IsAbs(found[2]):
			folder = filepath.Clean(found[2])
		default:
			folder = filepath.Join(dir, found[2])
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
