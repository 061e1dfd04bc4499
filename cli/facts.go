package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func newFactsCommand(extra Options) *cobra.Command {
	environment := environmentFlags{extra: extra}
	gathering := gatherFlags{extra: extra}
	var asJSON, asYAML bool
	var varDir string
	command := &cobra.Command{
		Use:   "facts [QUERY...]",
		Short: "Print this machine's facts, or those at dotted paths such as os.release.major",
		RunE: func(cmd *cobra.Command, queries []string) error {
			options, err := environment.options()
			if err != nil {
				return err
			}
			if varDir == "" {
				varDir, _ = defaultVarDir() // With no home, no run can have used the default.
			}
			if varDir != "" {
				putNodeFolders(options.Settings, varDir)
			}
			env, err := lang.OpenEnvironment(options)
			if err != nil {
				return err
			}
			log := environment.logPlainTo(cmd.ErrOrStderr())
			shown, err := gathering.gather(cmd.Context(), env, varDir, log)
			if err != nil {
				return err
			}
			addDriftFact(cmd, varDir, shown)
			all := shown
			if len(queries) > 0 {
				shown = value.NewHash(len(queries))
				for _, query := range queries {
					fact := factAt(all, query)
					if unknown, ok := fact.(value.Unknown); ok {
						return unknown.Err()
					}
					shown.Put(query, fact)
				}
			}
			for _, warning := range unknownFactWarnings(shown) {
				log("warning", warning)
			}
			text := string(value.AppendJSON(nil, shown)) + "\n"
			if asYAML {
				text, err = rubyyaml.Dump(valuetree.EncodeUnknowns(shown))
			} else if !asJSON {
				withNames := len(queries) != 1
				text = factLines(shown, withNames)
			}
			fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	flags := command.Flags()
	environment.register(flags)
	gathering.register(flags)
	flags.BoolVar(&gathering.legacy, "include-legacy-facts", true, "include the legacy facts, such as osfamily")
	flags.BoolVar(&gathering.legacy, "show-legacy", true, "Facter's name for --include-legacy-facts")
	flags.StringVar(&varDir, "vardir", "", driftVarDirUsage)
	flags.BoolVarP(&asJSON, "json", "j", false, "print JSON")
	flags.BoolVarP(&asYAML, "yaml", "y", false, "print YAML")
	command.MarkFlagsMutuallyExclusive("json", "yaml")
	return command
}

// factAt returns the fact at a dotted path. At each step it prefers the longest key, since the names of interfaces and mount
// points may hold dots.
func factAt(v value.Value, query string) value.Value {
	if unknown, ok := v.(value.Unknown); ok {
		return unknown
	}
	for end := len(query); end > 0; end = strings.LastIndex(query[:end], ".") {
		hash, _ := v.(*value.Hash)
		part, found := hash.Lookup(strings.Trim(query[:end], `"`))
		if list, ok := v.(value.Array); ok {
			if i, err := strconv.Atoi(query[:end]); err == nil && 0 <= i && i < len(list) {
				part = list[i]
				found = true
			}
		}
		if found && end == len(query) {
			return part
		}
		if found {
			return factAt(part, query[end+1:])
		}
	}
	return value.Undef{}
}

// factLines writes facts as Facter does. A hash or an array is spread over several lines, unless it is empty.
func factLines(shown *value.Hash, withNames bool) string {
	var lines strings.Builder
	for name, fact := range shown.All() {
		text := fact.String()
		if kind := fact.TypeName(); (kind == "Hash" || kind == "Array") && len(text) > len("[]") {
			if pretty, err := rubytext.PrettyJSON().Generate(valuetree.EncodeUnknowns(fact)); err == nil {
				text = pretty
			}
		}
		if withNames {
			text = name.String() + " => " + text
		}
		lines.WriteString(text + "\n")
	}
	return lines.String()
}
