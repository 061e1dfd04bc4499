package stdlib

import (
	"cmp"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyglob"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func pathFunctions(r release) []function.Function {
	return append(r.since(5, 2,
		function.Define("stdlib::extname", "String $path", "Returns the extension of a file's name, with its dot.",
			eachString(func(path string) string { return extension(baseName(path)) }))),
		legacy("basename", "String $path, String $suffix?", "Returns the last part of a path, less a suffix; '.*' stands for any extension.", baseNameLessSuffix),
		legacy("dirname", "String[1] $path", "Returns a path without its last part.", eachString(directoryName)),
		legacy("glob", "Variant[String, Array[String]] $patterns", "Lists the files that match, where the catalog is compiled.",
			func(c *function.Call) (value.Value, error) {
				var paths []string
				for _, wanted := range listOf(c.Args[0]) {
					paths = append(paths, rubyglob.Glob(wanted.String())...)
				}
				return value.Strings(paths...), nil
			}),
		legacy("get_module_path", "String $module", "Returns the folder of a module.",
			func(c *function.Call) (value.Value, error) {
				dir, err := moduleDir(c)
				return value.String(dir), err
			}),
	)
}

func moduleDir(c *function.Call) (string, error) {
	module := c.Scope.Environment().Module(c.Text(0))
	if module == nil {
		return "", failf(c, "finds no module '%s' on the module path", c.Text(0))
	}
	return module.Dir, nil
}

// baseName is Ruby's File.basename, which unlike Go's leaves an empty path empty.
func baseName(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if trimmed == "" {
		return path[:min(1, len(path))]
	}
	return trimmed[strings.LastIndexByte(trimmed, '/')+1:]
}

// extension does not count the dots that start a hidden file's name.
func extension(name string) string {
	name = strings.TrimLeft(name, ".")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[dot:]
	}
	return ""
}

func baseNameLessSuffix(c *function.Call) (value.Value, error) {
	name, suffix := baseName(c.Text(0)), c.Text(1)
	if suffix == ".*" {
		suffix = extension(name)
	}
	return value.String(cmp.Or(strings.TrimSuffix(name, suffix), name)), nil
}

// directoryName is Ruby's File.dirname, which does not tidy what it keeps.
func directoryName(path string) string {
	relative := strings.Trim(path, "/")
	parent := strings.TrimRight(relative[:strings.LastIndexByte(relative, '/')+1], "/")
	if strings.HasPrefix(path, "/") {
		return "/" + parent
	}
	return cmp.Or(parent, ".")
}
