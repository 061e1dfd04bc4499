package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// collectorsShown is how many of an export's collectors the table names.
const collectorsShown = 3

func newExportsCommand() *cobra.Command {
	var operator operatorFlags
	var filter api.ExportsFilter
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "exports [NODE|PATTERN...]",
		Short: "Show who exports resources, and who collects them",
		Long:  "List the exports of all nodes, or of those named, and the collectors that match them. No parameter's value is shown.",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			filter.Exporters = names
			listing, err := callOnce(cmd, &operator, api.ListExports, filter)
			if err != nil {
				return err
			}
			if asJSON {
				return printIndented(cmd.OutOrStdout(), listing)
			}
			return printExports(cmd.OutOrStdout(), listing, time.Now())
		},
	}
	flags := cmd.Flags()
	operator.register(flags)
	flags.StringVar(&filter.Type, "type", "", "only resources of this `TYPE`")
	flags.StringVar(&filter.Tag, "tag", "", "only exports with this `TAG`")
	flags.StringArrayVar(&filter.Collectors, "collector", nil, "show only what this `node` or pattern collects; may be repeated")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printExports(out io.Writer, listing api.ExportsListing, now time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "EXPORTER\tRESOURCE\tCHANGED\tCOLLECTED BY")
	for _, export := range listing.Exports {
		shown := min(len(export.CollectedBy), collectorsShown)
		collectors := strings.Join(export.CollectedBy[:shown], ", ")
		if export.CollectorCount == 0 {
			collectors = "-"
		} else if more := export.CollectorCount - collectorsShown; more > 0 {
			collectors += fmt.Sprintf(" and %d more", more)
		}
		ref := terminal.Escape(export.Type + "[" + export.Title + "]")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", export.Node, ref, ago(export.Changed, now), collectors)
	}
	fmt.Fprintln(table, "\nCOLLECTOR\tQUERY\tMATCHES\tSTATE")
	for _, collector := range listing.Collectors {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", collector.Node, terminal.Escape(collector.Query), collector.Matches, collector.State)
	}
	for _, node := range listing.Unreadable {
		fmt.Fprintf(table, "\nWhat is stored of %s cannot be read: run that node, or purge it.\n", node)
	}
	return table.Flush()
}
