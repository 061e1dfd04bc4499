package hiera

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/hocon"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func backends() []function.Function {
	dataHash := func(name, format string) function.Function {
		return function.Define(name, "Hash $options, Any $context", "Reads a "+format+" file, as a back end for Hiera.",
			func(c *function.Call) (value.Value, error) { return dataFile(c, c.Arg(0).(*value.Hash), format) })
	}
	return []function.Function{
		dataHash("yaml_data", "YAML"), dataHash("json_data", "JSON"), dataHash("hocon_data", "HOCON"),
		function.Define("eyaml_lookup_key", "String $key, Hash $options, Any $context",
			"Looks up a key in a YAML file and decrypts its PKCS7 or GPG values, as a back end for Hiera.", eyamlLookupKey),
	}
}

// dataFile reads the file that the option "path" names. An empty file has no keys.
func dataFile(c *function.Call, options *value.Hash, format string) (*value.Hash, error) {
	path := text(options, "path")
	if path == "" {
		return nil, fmt.Errorf("%s() needs its level to have path, paths, glob, globs or mapped_paths", c.Name)
	}
	// The cache's key includes the type of the result, so a type of its own keeps these entries apart from others.
	type data struct{ value.Value }
	document, err := environment.Cached(c.Scope.Environment(), format+" "+path, func() (data, error) {
		c.Scope.Environment().WillRead(path)
		source, err := environment.ReadSource(path)
		if err != nil {
			return data{}, err
		}
		v, err := parseData(source, format)
		return data{v}, err
	})
	if err != nil {
		return nil, err
	}
	hash, ok := document.Value.(*value.Hash)
	if ok {
		return hash, nil
	}
	if value.Truthy(document.Value) {
		if format != "YAML" || c.Scope.Environment().Strict == environment.StrictError {
			return nil, diag.ErrorAt(diag.Location{File: path}, "a data file holds a hash, not a value of type %s", document.TypeName())
		}
		c.Scope.Log(c.Pos, "warning", path+" is ignored: it does not hold a hash")
	}
	return value.NewHash(0), nil
}

func parseData(source *diag.Source, format string) (value.Value, error) {
	source.Text = strings.TrimPrefix(source.Text, environment.ByteOrderMark)
	switch {
	case strings.TrimSpace(source.Text) == "":
		return value.Undef{}, nil
	case format == "HOCON":
		return hocon.Parse(source)
	case format == "YAML":
		v, err := rubyyaml.Load(source, rubyyaml.Options{})
		if err != nil {
			return nil, err
		}
		const inValues = false
		return withoutSymbols(v, inValues), nil
	}
	v, err := rubytext.ParseJSON(source.Text)
	if err != nil {
		return nil, diag.ErrorAt(diag.Location{File: source.Name}, "this is not valid JSON: %w", err)
	}
	return v, nil
}
