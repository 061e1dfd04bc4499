package migrate

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

//go:embed compile.rb
var compileScript string

// puppetTimeout bounds Puppet's start, and each of its compiles.
const puppetTimeout = 10 * time.Minute

// Puppet is a running process of the installed Puppet. It uses a scratch folder in place of Puppet's own folders.
type Puppet struct {
	Version string

	process  *exec.Cmd
	requests io.Writer
	answers  *bufio.Reader
	scratch  string
	// link is the path, ending in the environment's name, at which Puppet finds the environment. dir is the link's target.
	link, dir string
}

// StartPuppet loads Puppet into a Ruby, which is looked for if none is named.
func StartPuppet(ctx context.Context, ruby string, code lang.Options) (_ *Puppet, err error) {
	if ruby == "" {
		if ruby, err = exec.LookPath("/opt/puppetlabs/puppet/bin/ruby"); err != nil {
			ruby = "ruby"
		}
	}
	p := &Puppet{dir: code.Dir}
	if p.scratch, err = os.MkdirTemp("", "bunraku-migrate"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
			err = fmt.Errorf("cannot start Puppet in %s: %w\nInstall it, name its Ruby with --puppet-ruby, or give its saved catalogs with --catalogs", ruby, err)
		}
	}()
	arguments, err := p.prepare(code)
	if err != nil {
		return nil, err
	}
	rubyArguments := []string{"-W0", "-Eutf-8", "-e", compileScript, "--"}
	p.process = exec.CommandContext(ctx, ruby, append(rubyArguments, arguments...)...)
	log, err := os.Create(filepath.Join(p.scratch, "log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p.process.Stderr = log
	if p.requests, err = p.process.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := p.process.StdoutPipe()
	if err == nil {
		err = p.process.Start()
	}
	if err != nil {
		return nil, err
	}
	p.answers = bufio.NewReader(answers)
	greeting, err := p.receive()
	p.Version = greeting.Version
	return p, err
}

// prepare returns the settings under which Puppet sees the code as Bunraku does.
func (p *Puppet) prepare(code lang.Options) ([]string, error) {
	environments := filepath.Join(p.scratch, "environments")
	p.link = filepath.Join(environments, code.Name)
	arguments := []string{
		"--environmentpath", environments, "--environment", code.Name, "--certname", "migrate",
		"--basemodulepath", strings.Join(code.BaseModulePath, string(filepath.ListSeparator)),
		"--hiera_config", code.HieraConfig, "--strict", code.Strict,
	}
	if code.ModulePath != nil {
		arguments = append(arguments, "--modulepath", strings.Join(code.ModulePath, string(filepath.ListSeparator)))
	}
	// A boolean setting takes no value: even followed by "false", it would be on.
	if code.StrictVariables {
		arguments = append(arguments, "--strict_variables")
	}
	for _, name := range []string{"confdir", "codedir", "vardir", "logdir", "rundir", "ssldir"} {
		arguments = append(arguments, "--"+name, filepath.Join(p.scratch, name))
	}
	mkdirErr := os.Mkdir(environments, 0o700)
	linkErr := os.Symlink(p.dir, p.link)
	return arguments, errors.Join(mkdirErr, linkErr)
}

// answer is one line that compile.rb prints. The first has Puppet's version, and each later one a catalog or an error.
type answer struct {
	Version string           `json:"version"`
	Catalog *catalog.Catalog `json:"catalog"`
	Error   string           `json:"error"`
}

func (p *Puppet) receive() (a answer, err error) {
	const logTailBytes = 2000
	timeout := time.AfterFunc(puppetTimeout, func() { _ = p.process.Process.Kill() })
	defer timeout.Stop()
	line, err := p.answers.ReadBytes('\n')
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(p.scratch, "log"))
		tail := log[max(0, len(log)-logTailBytes):]
		return a, fmt.Errorf("its Ruby ended: %s", bytes.TrimSpace(tail))
	}
	// Puppet names files by way of the link, and Bunraku by their real folder.
	inJSON := func(text string) []byte {
		quoted := value.AppendJSON(nil, value.String(text))
		return bytes.Trim(quoted, `"`)
	}
	line = bytes.ReplaceAll(line, inJSON(p.link), inJSON(p.dir))
	err = json.Unmarshal(line, &a)
	return a, err
}

// Catalog implements [Reference].
func (p *Puppet) Catalog(node lang.Node) (*catalog.Catalog, string, error) {
	if err := value.CheckKnown(node.Facts); err != nil {
		return nil, "", fmt.Errorf("the facts of %s cannot be handed to Puppet: %w", node.Name, err)
	}
	extensions, _ := node.Trusted.Lookup("extensions")
	classes := value.NewHash(node.Classes.Len())
	for name, parameters := range node.Classes.All() {
		given, _ := parameters.(*value.Hash)
		classes.Set(name, given.Clone())
	}
	request := value.NewHash(6).
		Put("name", value.String(node.Name)).
		Put("facts", node.Facts).
		Put("extensions", extensions).
		Put("classes", classes).
		Put("parameters", node.Parameters.Clone()).
		Put("server_facts", node.ServerFacts.Clone())
	line := append(value.AppendJSON(nil, request), '\n')
	// If Ruby has ended, receive says why.
	_, _ = p.requests.Write(line)
	a, err := p.receive()
	if err != nil {
		return nil, "", fmt.Errorf("compiling %s with Puppet: %w", node.Name, err)
	}
	return a.Catalog, a.Error, nil
}

// Close ends Puppet and removes its scratch folder.
func (p *Puppet) Close() {
	if p.process != nil && p.process.Process != nil {
		_ = p.process.Process.Kill()
		_ = p.process.Wait()
	}
	_ = os.RemoveAll(p.scratch)
}
