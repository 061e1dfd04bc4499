// Package api holds the API that plugins call: the part of Puppet's and Facter's libraries that they use.
//
// It is written in Ruby, once, and runs in the interpreter and in a worker alike. Each method does what Puppet's does, or
// stops the plugin and names itself. It gets everything that it needs from the compile by calling Bunraku.call. The name of
// an operation that may change something ends in "!".
package api

import (
	"embed"
	"fmt"
	"sync"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

//go:embed *.rb
var files embed.FS

// WorkerFiles lists the files in the order in which a worker loads them. The interpreter loads each when index.rb says that it is needed.
func WorkerFiles() []string {
	return []string{
		"bunraku.rb", "puppet.rb", "errors.rb", "settings.rb", "util.rb", "execution.rb", "file_system.rb", "values.rb", "data_types.rb",
		"rich_values.rb", "hocon.rb", "pson.rb", "lookup.rb", "legacy_functions.rb", "scope.rb", "catalog.rb", "functions.rb", "template.rb",
		"attributes.rb", "resource_types.rb", "resource_api.rb", "type_description.rb",
		"facter.rb", "facter_execution.rb", "machine_resources.rb", "http.rb", "operations.rb",
	}
}

// Source returns a file of the API. Its text is empty if there is no file of that name.
func Source(name string) *diag.Source {
	text, _ := files.ReadFile(name)
	return &diag.Source{Name: vm.InternalPrefix + name, Text: string(text)}
}

// parsers holds a function for each file, which parses it once. The table never changes.
var parsers = sync.OnceValue(func() map[string]func() (*syntax.Program, error) {
	table := map[string]func() (*syntax.Program, error){}
	for _, name := range append(WorkerFiles(), "index.rb") {
		table[name] = sync.OnceValues(func() (*syntax.Program, error) { return syntax.Parse(Source(name)) })
	}
	return table
})

// ParseUsualFiles parses the files that nearly every compile with Ruby needs. Files that are already parsed are
// skipped.
func ParseUsualFiles() {
	parseAll("index.rb", "bunraku.rb", "puppet.rb", "operations.rb", "legacy_functions.rb", "scope.rb", "template.rb", "functions.rb")
}

// ParseTypeFiles is [ParseUsualFiles] for the further files that the declaration of a type needs.
func ParseTypeFiles() {
	parseAll("resource_types.rb", "attributes.rb", "util.rb", "type_description.rb")
}

func parseAll(names ...string) {
	for _, name := range names {
		// Loading the file reports any mistake.
		_, _ = Program(name)
	}
}

// Program returns the tree of a file of the API.
func Program(name string) (*syntax.Program, error) {
	parse := parsers()[name]
	if parse == nil {
		return nil, fmt.Errorf("the plugin API has no file %s", name)
	}
	return parse()
}
