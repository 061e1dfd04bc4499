package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestAClassifierIsNeverPassedOver(t *testing.T) {
	for arguments, want := range map[string]string{
		"--external-nodes=none":                          "[] <nil>",
		"--external-nodes=/enc  -v":                      "[/enc -v] <nil>",
		"--node-terminus=exec,--external-nodes=/enc":     "[/enc] <nil>",
		"--node-terminus=exec":                           "[] --node-terminus exec needs --external-nodes",
		"--node-terminus=plain,--external-nodes=/enc":    "[] --external-nodes contradicts --node-terminus plain",
		"--node-terminus=classifier,--external-nodes=/a": "[] --node-terminus is plain or exec, not 'classifier'",
	} {
		var f compilerFlags
		flags := pflag.NewFlagSet("server", pflag.ContinueOnError)
		f.register(flags)
		if err := flags.Parse(strings.Split(arguments, ",")); err != nil {
			t.Fatal(err)
		}
		if cfg, err := f.config(); fmt.Sprint(cfg.Classifier, err) != want {
			t.Errorf("%s: %q, %v", arguments, cfg.Classifier, err)
		}
	}
}
