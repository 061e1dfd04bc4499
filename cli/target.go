package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/events"
)

// targetFlags select nodes, along with names and patterns given as arguments.
type targetFlags struct {
	facts, classes []string
	environment    string
	flags          *pflag.FlagSet
}

func (f *targetFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringArrayVarP(&f.facts, "fact", "F", nil, "only nodes with this fact, as `NAME=VALUE`; the value may be a pattern; may be repeated")
	flags.StringArrayVarP(&f.classes, "class", "C", nil, "only nodes whose last catalog had this `class`; may be repeated")
	flags.StringVarP(&f.environment, "environment", "E", "", "only nodes whose last catalog came from this `environment`")
}

func (f *targetFlags) request(nodes []string) (events.RunRequest, error) {
	request := events.RunRequest{Classes: f.classes, Environment: f.environment}
	// A shell variable that turned out empty must not widen the target.
	hasEmptyEnvironment := f.flags.Changed("environment") && f.environment == ""
	if hasEmptyEnvironment || slices.Contains(nodes, "") {
		return request, errors.New("a node's or environment's name is empty")
	}
	if len(nodes) > 0 {
		request.Nodes = nodes
	}
	for _, fact := range f.facts {
		name, wanted, ok := strings.Cut(fact, "=")
		if !ok {
			return request, fmt.Errorf("--fact %q: write it as NAME=VALUE, such as os.family=Debian", fact)
		}
		if _, repeated := request.Facts[name]; repeated {
			return request, fmt.Errorf("--fact names %q twice, and a node must fit every --fact", name)
		}
		if request.Facts == nil {
			request.Facts = map[string]string{}
		}
		request.Facts[name] = wanted
	}
	return request, nil
}
