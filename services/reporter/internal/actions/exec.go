package actions

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// maxOutput is how much of a failed program's output goes into the error.
const maxOutput = 500

// parseExec runs a program with no shell. Text from a node reaches the program only on its standard input and in
// variables, and never among its arguments.
func parseExec(s *settings) deliverer {
	args := s.texts("command")
	if len(args) == 0 {
		s.fail("command", "is missing")
		return nil
	}
	s.path("command", args[0])
	return func(ctx context.Context, d *delivery) error {
		report, err := d.report(ctx)
		if err != nil {
			return err
		}
		input, err := json.Marshal(report)
		if err != nil {
			return err
		}
		var alert events.Alert
		// For a report, the rule and the message stay empty.
		_ = d.DataAs(&alert)
		env := command.Environment()
		for _, variable := range []struct{ name, value string }{
			{"EVENT", d.Type.Name()},
			{"EVENT_ID", d.ID},
			{"NODE", d.Node},
			{"RUN", d.RunID},
			{"RULE", alert.Rule},
			{"MESSAGE", alert.Message},
		} {
			// Line breaks and control characters are escaped, since a program may put the value in a header or on a terminal.
			env = append(env, "BUNRAKU_"+variable.name+"="+terminal.Escape(variable.value))
		}
		input = append(input, '\n')
		result, err := command.Command{Args: args, Env: env, Dir: "/", Stdin: bytes.NewReader(input)}.Run(ctx)
		output := strings.TrimSpace(result.Output)
		if err == nil && result.Status != 0 {
			err = fmt.Errorf("%s ended with status %d", args[0], result.Status)
			if output != "" {
				err = fmt.Errorf("%w: %s", err, output[max(0, len(output)-maxOutput):])
			}
		}
		return err
	}
}
