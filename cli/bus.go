package cli

import (
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/bus/embedded"
)

func newBusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "bus FILE",
		Short: "Run one NATS server of a cluster",
		Long: `Run the built-in nats-server with a configuration file, such as deploy/nats/cluster.conf,
until interrupted. Unlike a stock nats-server, it recovers by itself after its disk has been full.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			restoreSignal := surviveBrokenPipes()
			defer restoreSignal()
			ctx := cmd.Context()
			log := newLog(cmd.ErrOrStderr(), zerolog.InfoLevel)
			var running *embedded.Server
			err := embedded.AwaitRoom(ctx, log, func() (err error) {
				running, err = embedded.StartFromFile(args[0], log)
				return err
			})
			if err == nil {
				defer running.Stop()
				log.Info().Int("port", running.Port()).Msg("ready")
				<-ctx.Done()
			}
			// A start that a signal cuts short is not a failure.
			if ctx.Err() != nil {
				return nil
			}
			return err
		},
	}
}
