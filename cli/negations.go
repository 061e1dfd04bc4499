package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
)

// addNegations gives the boolean flags of a command, and of its subcommands, Puppet's spelling --no-NAME.
func addNegations(cmd *cobra.Command) {
	negateFlags(cmd.PersistentFlags())
	negateFlags(cmd.Flags())
	for _, below := range cmd.Commands() {
		addNegations(below)
	}
}

func negateFlags(flags *pflag.FlagSet) {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "bool" && !strings.HasPrefix(flag.Name, "no-") {
			names = append(names, flag.Name)
		}
	})
	for _, name := range names {
		if flags.Lookup("no-"+name) != nil {
			continue
		}
		added := flags.VarPF(negation{flags: flags, name: name}, "no-"+name, "", "the opposite of --"+name)
		added.NoOptDefVal = "true"
		added.Hidden = true
		settings.CommandLineOnly(flags, added.Name)
	}
}

// negation is the value of --no-NAME. It sets NAME through the flag set, so that NAME counts as given and overrides the files of settings.
type negation struct {
	flags *pflag.FlagSet
	name  string
}

func (n negation) Set(text string) error {
	negated, err := strconv.ParseBool(text)
	if err != nil {
		return err
	}
	return n.flags.Set(n.name, strconv.FormatBool(!negated))
}

func (negation) Type() string { return "bool" }

func (negation) String() string { return "false" }
