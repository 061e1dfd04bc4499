package eval

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/digest"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// installedSource describes the installed Ruby files of a module that native types can stand in for.
type installedSource struct {
	resource.Source
	known bool
	// empty is set if the files are there but hold nothing, so that there is no Ruby to differ from.
	empty bool
}

// standsIn reports whether a native type takes the place of the Ruby that defines a type of its name.
func (p *Program) standsIn(schema *resource.Schema, plugin loader.Plugin) (bool, error) {
	if schema == nil {
		return false, nil
	}
	if schema.Original != nil {
		// The error is dropped because files with no digest just count as an unknown source, which Ruby may still run.
		installed, _ := p.installedSource(schema.Original)
		if installed.known || p.isAccepted(schema.Original) {
			return true, nil
		}
		if !installed.empty {
			return false, nil
		}
	}
	if plugin.Module == nil {
		return false, nil
	}
	metadata, err := p.env.Metadata(plugin.Module)
	return metadata.Name == schema.Module, err
}

// isAccepted reports whether the user has accepted any of the native types that stand in for the same Ruby files.
func (p *Program) isAccepted(original *resource.Original) bool {
	return slices.ContainsFunc(p.library.AcceptedTypes, func(name string) bool {
		schema := p.schema(name)
		return schema != nil && schema.Original == original
	})
}

// installedSource takes the digest of the installed Ruby files, and looks it up among the known sources. It searches every
// module, since one may add a provider to another's type, or hide one of its files.
func (p *Program) installedSource(original *resource.Original) (installedSource, error) {
	return environment.Cached(p.env, original.Files[0], func() (installedSource, error) {
		files, err := digest.Read(p.libDirs(), original.Files)
		if err != nil {
			return installedSource{}, err
		}
		sum, err := files.Sum()
		if err != nil {
			return installedSource{}, err
		}
		source, known := original.Source(sum)
		source.Digest = sum
		return installedSource{Source: source, known: known, empty: files.AreEmpty()}, nil
	})
}

func (p *Program) libDirs() []string {
	var dirs []string
	if p.env.Dir != "" {
		dirs = append(dirs, filepath.Join(p.env.Dir, "lib"))
	}
	for _, module := range p.env.ModulesWithRuby() {
		dirs = append(dirs, filepath.Join(module.Dir, "lib"))
	}
	return dirs
}

// Quirks returns how the source that a native type stands in for differs from the newest.
// There are none if the source is not installed, or is not known.
func (p *Program) Quirks(schema *resource.Schema) resource.Quirks {
	if _, found := p.rubyType(schema.Name); !found || schema.Original == nil {
		return 0
	}
	installed, _ := p.installedSource(schema.Original)
	return installed.Quirks
}

// WhyNotNative says why a native type does not stand in for a module's Ruby, and how to accept it anyway.
// It is empty if the type does stand in, or if there is none that could.
func (p *Program) WhyNotNative(name string) string {
	schema := p.schema(name)
	if schema == nil || schema.Original == nil || !p.IsRubyType(name) {
		return ""
	}
	installed, err := p.installedSource(schema.Original)
	detail := "its digest is " + installed.Digest
	if err != nil {
		detail = err.Error()
	}
	return fmt.Sprintf("Bunraku's own %s does not stand in, because this Ruby is not a source of %s that it was checked against (%s); "+
		"to use it anyway, pass --accept-native-types %[1]s, or set accept_native_types = %[1]s in the agent's bunraku.conf",
		name, schema.Module, detail)
}
