package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
)

// acceptedTypes is the value of --accept-native-types. It is checked when it is set, so a misspelt name stops an agent at its start.
type acceptedTypes []string

func registerAcceptedTypes(flags *pflag.FlagSet, names *[]string) {
	flags.Var((*acceptedTypes)(names), "accept-native-types",
		"use Bunraku's own version of these `types`, even if their module's Ruby is not a source that it was checked against")
}

func (a *acceptedTypes) Set(text string) error {
	names := strings.Fields(strings.ReplaceAll(text, ",", " "))
	return a.Replace(append(*a, names...))
}

// Replace implements [pflag.SliceValue], which lets a settings file repeat the key.
func (a *acceptedTypes) Replace(names []string) error {
	err := lang.CheckAcceptedTypes(names, providers.Schemas())
	if err != nil {
		return err
	}
	*a = names
	return nil
}

func (a *acceptedTypes) Append(name string) error { return a.Set(name) }

func (a *acceptedTypes) GetSlice() []string { return *a }

func (a *acceptedTypes) String() string { return strings.Join(*a, ",") }

func (*acceptedTypes) Type() string { return "stringSlice" }
