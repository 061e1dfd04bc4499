package scoped

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const generatorTimeLimit = 5 * time.Minute

func fileFunctions() []function.Function {
	const names = "Variant[String, Array[String]] *$names"
	return []function.Function{
		function.Define("file", "String +$names",
			"Returns the content of the first file that exists. Each file is named as module/path or by an absolute path.",
			func(c *function.Call) (value.Value, error) {
				content, err := readFirst(c)
				return value.String(strings.TrimPrefix(content, environment.ByteOrderMark)), err
			}),
		function.Define("binary_file", "String $name", "Returns the content of a file as a Binary.",
			func(c *function.Call) (value.Value, error) {
				content, err := readFirst(c)
				return value.Binary(content), err
			}),
		function.Define("find_file", names, "Returns the path of the first of the files that exists, or undef.",
			func(c *function.Call) (value.Value, error) { return findFirst(c, "files"), nil }),
		function.Define("find_template", names, "Returns the path of the first of the templates that exists, or undef.",
			func(c *function.Call) (value.Value, error) { return findFirst(c, "templates"), nil }),
		function.Define("module_directory", names,
			"Returns the folder of the first of the modules that exists, or undef.", moduleDirectory),
		function.Define("generate", "String $program, Any *$arguments",
			"Runs a program on the machine that compiles the catalog, and returns what it prints.", generate),
	}
}

func findFirst(c *function.Call, folder string) value.Value {
	for _, name := range value.Flatten(c.Args...) {
		if path, found := c.Scope.Environment().FindFile(folder, name.String()); found {
			return value.String(path)
		}
	}
	return value.Undef{}
}

// readFirst reads the first of the named files that exists. It does not use the environment's cache, since an absolute
// path may name a file that changes between deployments.
func readFirst(c *function.Call) (string, error) {
	path := findFirst(c, "files")
	if value.IsUndef(path) {
		return "", fmt.Errorf("%s() finds no file among %s", c.Name, c.Args)
	}
	file, err := os.Open(path.String())
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	var content boundedText
	_, err = io.Copy(&content, file)
	return content.text.String(), err
}

// boundedText is a writer that collects text, up to the most that a value may hold.
type boundedText struct {
	text strings.Builder
	// tooLong is the error of a write that was refused.
	tooLong error
}

func (b *boundedText) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > function.MaxStringBytes {
		b.tooLong = fmt.Errorf("the text is longer than %d MiB, which is the limit", function.MaxStringBytes>>20)
		return 0, b.tooLong
	}
	return b.text.Write(data)
}

func moduleDirectory(c *function.Call) (value.Value, error) {
	for _, name := range value.Flatten(c.Args...) {
		if module := c.Scope.Environment().Module(name.String()); module != nil {
			return value.String(module.Dir), nil
		}
	}
	return value.Undef{}, nil
}

func generate(c *function.Call) (value.Value, error) {
	program := c.Text(0)
	if !filepath.IsAbs(program) || strings.Contains(program, "..") {
		return nil, fmt.Errorf("generate() needs an absolute path without '..', and '%s' is not one", program)
	}
	var args []string
	for _, arg := range value.Flatten(c.Args[1:]...) {
		args = append(args, arg.String())
	}
	ctx, cancel := context.WithTimeout(c.Scope.Context(), generatorTimeLimit)
	defer cancel()
	var output boundedText
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = filepath.Dir(program)
	command.Stdout = &output
	command.Stderr = &output
	command.WaitDelay = time.Second
	err := command.Run()
	// A program that prints too much dies of a broken pipe, and that error would hide the real cause.
	if output.tooLong != nil {
		return nil, fmt.Errorf("the generator %s printed too much: %w", program, output.tooLong)
	}
	if err != nil {
		return nil, fmt.Errorf("the generator %s failed: %w\n%.2000s", program, err, strings.TrimSpace(output.text.String()))
	}
	return value.String(output.text.String()), nil
}
