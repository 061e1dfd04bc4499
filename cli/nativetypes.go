package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// acceptedTypes is the value of --accept-native-types. It is checked when it is set, so a misspelt name stops an agent at its start.
type acceptedTypes struct {
	names   *[]string
	schemas []*resource.Schema
}

func registerAcceptedTypes(flags *pflag.FlagSet, names *[]string, schemas []*resource.Schema) {
	flags.Var(&acceptedTypes{names: names, schemas: schemas}, "accept-native-types",
		"use Bunraku's own version of these `types`, even if the installed module is not a version that it was checked against")
}

func (a *acceptedTypes) Set(text string) error {
	names := strings.Fields(strings.ReplaceAll(text, ",", " "))
	return a.Replace(append(*a.names, names...))
}

// Replace implements [pflag.SliceValue], which lets a settings file repeat the key.
func (a *acceptedTypes) Replace(names []string) error {
	err := lang.CheckAcceptedTypes(names, a.schemas)
	if err != nil {
		return err
	}
	*a.names = names
	return nil
}

func (a *acceptedTypes) Append(name string) error { return a.Set(name) }

func (a *acceptedTypes) GetSlice() []string { return *a.names }

func (a *acceptedTypes) String() string { return strings.Join(*a.names, ",") }

func (*acceptedTypes) Type() string { return "stringSlice" }
