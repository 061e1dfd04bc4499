// Package rspec lets rspec-puppet suites run on Bunraku's compiler.
//
// The Ruby of [Helper] is loaded into the suite's process. It replaces Puppet's compiler with requests to one [Server], which
// runs as a child of that process. Each request and each reply is one line of JSON, with values in Puppet's rich data form.
package rspec

import (
	"embed"
	"encoding/json"
	"strings"
)

//go:embed ruby/*.rb
var rubyFiles embed.FS

// Helper returns Ruby that makes a suite compile by running a command, which must be a [Server].
func Helper(command []string) string {
	var helper strings.Builder
	for _, name := range []string{"values", "server", "catalog", "wording", "stubs", "redefinitions", "functions", "shortcuts", "compiler"} {
		// The files are part of the program, so they are there.
		text, _ := rubyFiles.ReadFile("ruby/" + name + ".rb")
		helper.Write(text)
	}
	// A list of strings in JSON is one in Ruby too, once no "#" can start an interpolation.
	words, _ := json.Marshal(command)
	helper.WriteString("BunrakuRSpec.install(" + strings.ReplaceAll(string(words), "#", `\#`) + ")\n")
	return helper.String()
}
