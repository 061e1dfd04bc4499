package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/impactreport"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
	"github.com/bunraku-project/bunraku/internal/node/factfile"
	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/services/compiler"
)

// previewsInFlight is how many nodes are compared at once by way of the server. It is below the server's limit on one caller's
// open calls.
const previewsInFlight = 12

type impactFlags struct {
	operator                     operatorFlags
	target                       targetFlags
	code                         environmentFlags
	preview                      previewFlags
	from, to, as, facts          string
	ownNames, asJSON, asMarkdown bool
}

func newImpactCommand(extra Options) *cobra.Command {
	f := impactFlags{code: environmentFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "impact --from ENV --to ENV [NODE|PATTERN...]",
		Short: "Show what a change of code would do to every node",
		Long: `Compile every known node with two environments, from its stored facts, and show what differs.
No node is touched, and nothing is stored or published. If --from or --to has a slash in it, or is ".", it is a folder.

The server compiles two of its own environments. With a folder, --environmentpath, --codedir or --facts,
both sides are compiled here. Asking the server takes the role admin.

The exit status is 0 if nothing changes, 2 if some nodes would change, 4 if some would break,
6 for both, and 1 if the comparison could not be made.`,
		Example: `  bunraku impact --from production --to new_ntp
  bunraku impact --from ../main --to . --markdown 'web*'
  bunraku impact --from ../main --to . --facts puppetdb.tgz`,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			target, err := f.target.request(nodes)
			if err != nil {
				return err
			}
			report, err := f.compare(cmd, target)
			if err != nil {
				return err
			}
			document := impactreport.Document{From: f.from, To: f.to, Report: report}
			switch {
			case f.asJSON:
				err = document.JSON(cmd.OutOrStdout())
			case f.asMarkdown:
				err = document.Markdown(cmd.OutOrStdout())
			default:
				err = document.Text(terminal.Detect(cmd.OutOrStdout()))
			}
			if status := report.ExitStatus(); err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		},
	}
	flags := cmd.Flags()
	f.operator.register(flags)
	f.target.register(flags)
	f.code.registerFolders(flags)
	f.code.registerDialect(flags)
	f.preview.register(flags)
	flags.StringVar(&f.from, "from", "", "the old code: an `environment` or a folder")
	flags.StringVar(&f.to, "to", "", "the new code: an `environment` or a folder")
	flags.StringVar(&f.as, "as", "", "the `name` that $environment has on both sides (default that of --from, or else of --to, or else production)")
	flags.BoolVar(&f.ownNames, "own-names", false, "compile each side under its own name")
	flags.StringVar(&f.facts, "facts", "", "the `path` of a folder of fact files or a PuppetDB export, in place of a server")
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	flags.BoolVar(&f.asMarkdown, "markdown", false, "print the report as a comment for a pull request")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	cmd.MarkFlagsMutuallyExclusive("as", "own-names")
	return cmd
}

// codeAt reads the value of --from or --to as a folder or an environment's name.
func codeAt(side string) compiler.Code {
	if side == "." || side == ".." || strings.Contains(filepath.ToSlash(side), "/") {
		return compiler.Code{Dir: side}
	}
	return compiler.Code{Name: side}
}

// sharedName returns the name that $environment has on both sides, or "" if each side keeps its own.
func (f *impactFlags) sharedName() string {
	if f.ownNames {
		return ""
	}
	return cmp.Or(f.as, codeAt(f.from).Name, codeAt(f.to).Name, defaultEnvironment)
}

// localCode opens both sides for compiling in this process. It returns nil if the server is to compile them.
func (f *impactFlags) localCode(cmd *cobra.Command) (*compiler.Preview, error) {
	given := cmd.Flags().Changed
	from := codeAt(f.from)
	to := codeAt(f.to)
	hasFolder := from.Dir != "" || to.Dir != ""
	if !hasFolder && !given("environmentpath") && !given("codedir") && !given("facts") {
		for _, name := range []string{"confdir", "basemodulepath", "hiera-config", "strict", "strict-variables", "legacy-syntax", "vardir", "former-vardirs"} {
			if given(name) {
				return nil, fmt.Errorf("--%s is for code that is compiled here, and the server has its own settings: give folders or --environmentpath", name)
			}
		}
		return nil, nil
	}
	local := compilerFlags{code: f.code}
	cfg, err := local.config()
	if err != nil {
		return nil, err
	}
	f.preview.addTo(&cfg.Environment, cmd)
	return compiler.NewPreview(cfg, from, to, f.sharedName())
}

// compare compares the target's nodes. Their facts come from --facts or from the server, and the code is compiled here or there.
func (f *impactFlags) compare(cmd *cobra.Command, target events.RunRequest) (*impact.Report, error) {
	if f.from == "" || f.to == "" {
		return nil, errors.New("give --from and --to, each an environment or a folder")
	}
	code, err := f.localCode(cmd)
	if err != nil {
		return nil, err
	}
	if code != nil {
		defer code.Close()
		restoreGC := gcpolicy.ForManyCompiles()
		defer restoreGC()
	}
	localAtOnce := runtime.GOMAXPROCS(0) + 1
	if cmd.Flags().Changed("facts") {
		saved, err := factfile.ReadNodes(f.facts)
		if err != nil {
			return nil, err
		}
		nodes, err := impactreport.Saved(saved).Select(target)
		if err != nil {
			return nil, err
		}
		return compareNodes(cmd, target, nodes, impactreport.Saved(saved).Comparer(code), localAtOnce)
	}
	conn, name, err := f.operator.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	caller := rpc.OperatorCaller(conn, name)
	nodes, err := impactreport.KnownNodes(cmd.Context(), caller, target)
	if err != nil {
		return nil, err
	}
	if code != nil {
		return compareNodes(cmd, target, nodes, impactreport.WithServer(caller, code), min(localAtOnce, previewsInFlight))
	}
	request := api.PreviewRequest{From: f.from, To: f.to, As: f.sharedName()}
	return compareNodes(cmd, target, nodes, impactreport.OnServer(caller, request), previewsInFlight)
}

func compareNodes(cmd *cobra.Command, target events.RunRequest, nodes []string, compare impactreport.Comparer, atOnce int) (*impact.Report, error) {
	for _, named := range target.Nodes {
		if !selector.IsPattern(named) && !slices.Contains(nodes, named) {
			return nil, fmt.Errorf("the node %.80q is not known, or does not fit the rest of the target", named)
		}
	}
	if len(nodes) == 0 {
		return nil, errors.New("there is no node to compare: none is known, or none fits the target")
	}
	draw, erase := impactreport.Progress(terminal.Detect(cmd.ErrOrStderr()), len(nodes))
	defer erase()
	return impactreport.Run(cmd.Context(), nodes, compare, atOnce, draw)
}
