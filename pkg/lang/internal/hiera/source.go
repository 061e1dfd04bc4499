package hiera

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type sourceID struct {
	level    *level
	location string
	options  string
}

// source is one location (a path or a URI) of one level, with the results that its back end has returned during this compile.
type source struct {
	sourceID
	module    string
	arguments *value.Hash
	missing   bool

	// data is the result of a data_hash function.
	data *value.Hash
	// answers holds the result of a lookup_key or data_dig function for each key. As in Puppet, the function is asked again about a key
	// that it did not find.
	answers map[string]value.Value
	// cache is the back end's own.
	cache *value.Hash
}

func newSource(env *environment.Environment, id sourceID, module string, options *value.Hash) *source {
	s := &source{sourceID: id, module: module, arguments: options.Clone(), answers: map[string]value.Value{}, cache: value.NewHash(0)}
	switch id.level.locator {
	case "":
	case "uris":
		s.arguments.Put("uri", value.String(id.location))
	default:
		s.arguments.Put("path", value.String(id.location))
		type absence bool
		missing, _ := environment.Cached(env, id.location, func() (absence, error) {
			env.WillRead(id.location)
			_, err := os.Stat(id.location)
			// A folder, or a file that cannot be read, counts as existing. The back end decides whether that is an error.
			return absence(err != nil && !os.IsPermission(err)), nil
		})
		s.missing = bool(missing)
	}
	return s
}

// read returns the value that one source has for a key, or nil.
func (inv *invocation) read(s *source, k key) (v value.Value, err error) {
	if s.missing {
		inv.explanation.location(s, "no such file")
		return nil, nil
	}
	if s.level.kind == "data_hash" {
		v, err = inv.readDataHash(s, k)
	} else {
		v, err = inv.readKeyFromBackend(s, k)
	}
	if v == nil {
		inv.explanation.location(s, "no such key")
	} else if inv.explanation != nil {
		inv.explanation.found(s, k.root, v)
	}
	located, isLocated := errors.AsType[*diag.Error](err)
	if err != nil && (!isLocated || located.File == "") {
		where := cmp.Or(s.location, "the level '"+s.level.name+"'")
		err = fmt.Errorf("the data for '%s' in %s: %w", k.root, where, err)
	}
	return v, err
}

func (inv *invocation) callBackend(s *source, leading ...value.Value) (value.Value, error) {
	options := s.arguments
	if s.level.locator != "" {
		// Puppet passes a new copy of the options to each call, so a back end may change them.
		options = options.Clone()
	}
	args := append(value.Array(leading), options, &lookupContext{invocation: inv, source: s})
	v, err := inv.scope.Call(inv.pos, s.level.function, args, nil)
	if errors.Is(err, function.ErrNotFound) {
		return nil, nil
	}
	return v, err
}

func (inv *invocation) readDataHash(s *source, k key) (value.Value, error) {
	if s.data == nil {
		v, err := inv.callBackend(s)
		if err != nil {
			return nil, err
		}
		data, ok := v.(*value.Hash)
		if !ok && v != nil {
			return nil, fmt.Errorf("%s() must give a Hash, not a value of type %s", s.level.function, v.TypeName())
		}
		s.data = cmp.Or(data, value.NewHash(0))
	}
	v, found := s.data.Lookup(k.root)
	if !found {
		return nil, nil
	}
	if err := checkData(v); err != nil {
		return nil, err
	}
	in := &interpolator{invocation: inv}
	return in.value(v)
}

func (inv *invocation) readKeyFromBackend(s *source, k key) (value.Value, error) {
	name := k.root
	var argument value.Value = value.String(k.root)
	if s.level.kind == "data_dig" {
		name = k.text
		argument = append(value.Array{argument}, k.path...)
	}
	if v, known := s.answers[name]; known {
		return v, nil
	}
	v, err := inv.callBackend(s, argument)
	if err != nil || v == nil {
		return nil, err
	}
	if err := checkData(v); err != nil {
		return nil, err
	}
	if s.level.kind == "data_dig" {
		v = nestAtPath(v, k)
	}
	s.answers[name] = v
	return v, nil
}

// checkData refuses symbols and unusual hash keys. They come from unquoted YAML text that was meant as a string.
func checkData(v value.Value) error {
	switch v := v.(type) {
	case rubyyaml.Symbol:
		return fmt.Errorf("YAML reads :%s as a Ruby symbol; put it in quotes", v)
	case value.Array:
		for _, element := range v {
			if err := checkData(element); err != nil {
				return err
			}
		}
	case *value.Hash:
		for key, element := range v.All() {
			switch key.(type) {
			case value.String, value.Integer, value.Float:
			default:
				return fmt.Errorf("a hash has a key of type %s; put keys such as on, off, yes and no in quotes", key.TypeName())
			}
			if err := checkData(element); err != nil {
				return err
			}
		}
	}
	return nil
}
