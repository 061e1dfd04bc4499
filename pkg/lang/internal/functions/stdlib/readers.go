package stdlib

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/hocon"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const downloadTimeLimit = time.Minute

// parser reads a document, whose name is for errors.
type parser func(source *diag.Source) (value.Value, error)

func readerFunctions(r release) []function.Function {
	const text, path = "Any $text, Any $default?" + ignored, "String $path, Any $default?" + ignored
	pson := function.Define("parsepson", "String[1] $text, Any $default?", "Reads a JSON object or array, or gives a default if it is malformed.", parsesStrictly(parsePSON))
	if r.atLeast(9, 0) {
		pson = deprecated(pson, "parsejson()", true)
	}
	return slices.Concat([]function.Function{
		legacy("parsejson", text, "Reads JSON, or gives a default if it is malformed.", parses(parseJSON)),
		legacy("parseyaml", text, "Reads YAML, or gives a default if it is malformed.", parses(parseYAML)),
		legacy("loadjson", path, "Reads JSON from a file or a URL, or gives a default if it is missing or malformed.", loads(parseJSON)),
		legacy("loadyaml", path, "Reads YAML from a file or a URL, or gives a default if it is missing or malformed.", loads(parseYAML)),
		legacy("load_module_metadata", "String $module, Any $allow_missing?", "Returns the content of a module's metadata.json.", loadMetadata),
	},
		r.since(8, 5, pson),
		r.namespaced(r.since(6, 5, function.Define("parsehocon", "String $text, Any $default?", "Reads HOCON, or gives a default if it is malformed.", parsesStrictly(hocon.Parse)))...),
	)
}

func parseYAML(source *diag.Source) (value.Value, error) {
	return rubyyaml.Load(source, rubyyaml.Options{})
}

func parseJSON(source *diag.Source) (value.Value, error) {
	v, err := rubytext.ParseJSON(strings.TrimPrefix(source.Text, environment.ByteOrderMark))
	if err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", source.Name, err)
	}
	return v, nil
}

func parsePSON(source *diag.Source) (value.Value, error) {
	v, err := parseJSON(source)
	if err == nil && !is[*value.Hash](v) && !is[value.Array](v) {
		return nil, fmt.Errorf("%s is neither an object nor an array", source.Name)
	}
	return v, err
}

func parseArgument(c *function.Call, parse parser) (value.Value, error) {
	if !is[value.String](c.Args[0]) {
		return nil, needs(c, "a String", c.Args[0])
	}
	return parse(&diag.Source{Name: "the text given to " + c.Name + "()", Text: c.Text(0)})
}

// orDefault gives the second argument for a document that is null or false and, unless it is false itself, for an error.
func orDefault(c *function.Call, v value.Value, err error) (value.Value, error) {
	if err == nil && value.Truthy(v) || err != nil && !value.Truthy(c.Arg(1)) {
		return v, err
	}
	return c.Arg(1), nil
}

func parses(parse parser) run {
	return func(c *function.Call) (value.Value, error) {
		v, err := parseArgument(c, parse)
		return orDefault(c, v, err)
	}
}

// parsesStrictly gives the default, whatever it is, for an error alone.
func parsesStrictly(parse parser) run {
	return func(c *function.Call) (value.Value, error) {
		v, err := parseArgument(c, parse)
		if err != nil && len(c.Args) > 1 {
			return c.Args[1], nil
		}
		return v, err
	}
}

func loads(parse parser) run {
	return func(c *function.Call) (value.Value, error) {
		read := readFile
		if strings.HasPrefix(c.Text(0), "http://") || strings.HasPrefix(c.Text(0), "https://") {
			read = func(address string) (*diag.Source, error) { return download(c.Scope.Context(), address) }
		}
		source, err := read(c.Text(0))
		if err == nil {
			v, err := parse(source)
			return orDefault(c, v, err)
		}
		err = failf(c, "has nothing to read: %w", err)
		if !errors.Is(err, fs.ErrNotExist) && !value.Truthy(c.Arg(1)) {
			return nil, err
		}
		c.Scope.Log(c.Pos, "warning", err.Error())
		return c.Arg(1), nil
	}
}

func readSource(name string, content io.ReadCloser) (*diag.Source, error) {
	defer func() { _ = content.Close() }()
	text, err := io.ReadAll(io.LimitReader(content, function.MaxStringBytes+1))
	if len(text) > function.MaxStringBytes {
		return nil, fmt.Errorf("%s is longer than %d MiB, which is the limit", name, function.MaxStringBytes>>20)
	}
	return &diag.Source{Name: name, Text: string(text)}, err
}

// readFile does not use the environment's cache: the path may name a file that changes between deployments.
func readFile(path string) (*diag.Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return readSource(path, file)
}

// download keeps the credentials of an address out of its errors.
func download(ctx context.Context, address string) (*diag.Source, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeLimit)
	defer cancel()
	scheme, location, _ := strings.Cut(address, "://")
	// As in stdlib, all before the last "@" is credentials, which are not percent-encoded.
	at := strings.LastIndexByte(location, '@')
	address = scheme + "://" + location[at+1:]
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if at >= 0 {
		user, password, _ := strings.Cut(location[:at], ":")
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, errors.Join(fmt.Errorf("%s answered %s", address, response.Status), response.Body.Close())
	}
	return readSource(address, response.Body)
}

func loadMetadata(c *function.Call) (value.Value, error) {
	dir, err := moduleDir(c)
	if err != nil {
		return nil, err
	}
	source, err := readFile(filepath.Join(dir, "metadata.json"))
	if errors.Is(err, fs.ErrNotExist) && value.Truthy(c.Arg(1)) {
		return value.NewHash(0), nil
	}
	if err != nil {
		return nil, failf(c, "has nothing to read: %w", err)
	}
	return parseJSON(source)
}
