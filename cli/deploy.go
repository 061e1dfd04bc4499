package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/deploy"
	"github.com/bunraku-project/bunraku/cli/internal/impactreport"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

const (
	defaultKeptGenerations = 5
	// impactBreaks is the bit of an impact report's exit status which says that some nodes would no longer compile.
	impactBreaks = 4
)

// notInEnvironmentName matches the characters that become underscores when an environment is named after a branch, as in r10k.
var notInEnvironmentName = regexp.MustCompile(`\W`)

type deployFlags struct {
	code    environmentFlags
	preview previewFlags
	rollout rolloutFlags

	branch, installer                      string
	keep, generation                       int
	validate, impact, noop, rollback, list bool
}

func newDeployCommand(extra Options) *cobra.Command {
	f := deployFlags{code: environmentFlags{extra: extra}}
	cmd := &cobra.Command{
		Use:   "deploy URL|FOLDER",
		Short: "Replace an environment's code in one step, and roll it out",
		Long: `Fetch code from git or a folder, install its Puppetfile, check it, and make it the environment in one step.
Run this where the server's code is. A deploy that fails or is killed before that step changes nothing.
With --canary, --batch or --max-failures, no node of the environment gets the code before its turn.

The exit status is 0 if the code is deployed and 1 if not, or 4 if --impact finds that it would break a node.
After a rollout it is that of ` + "`bunraku run`.",
		Example: `  bunraku deploy https://git.example.com/control.git --branch production --canary 1 --batch 20
  bunraku deploy ./control --impact --noop
  bunraku deploy --rollback`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.code.registerFolders(flags)
	f.code.registerDialect(flags)
	f.preview.register(flags)
	f.rollout.register(flags)
	flags.StringVarP(&f.code.name, "environment", "E", "", "the `name` of the environment (default that of the branch, or else production)")
	flags.StringVar(&f.branch, "branch", "", "the `name` of the git branch or tag; for a URL, the default is the environment's name")
	flags.StringVar(&f.installer, "installer", "auto", "the `program` that installs a Puppetfile: r10k, g10k, auto or none")
	flags.BoolVar(&f.validate, "validate", true, "check the syntax of manifests, templates and Hiera data")
	flags.BoolVar(&f.impact, "impact", false, "show what would change on each node, and do not deploy code that breaks one")
	flags.BoolVar(&f.noop, "noop", false, "fetch and check the code, and do not deploy it")
	flags.BoolVar(&f.rollback, "rollback", false, "go back to the code that was deployed before")
	flags.IntVar(&f.generation, "generation", 0, "with --rollback, the `number` of the generation to go to")
	flags.BoolVar(&f.list, "list", false, "list the generations that are kept")
	flags.IntVar(&f.keep, "keep", defaultKeptGenerations, "`number` of generations to keep")
	addConfigFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("rollback", "list", "branch")
	return cmd
}

func (f *deployFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.check(cmd, args); err != nil {
		return err
	}
	generations, err := f.openGenerations(cmd)
	if err != nil {
		return err
	}
	if f.list {
		return listGenerations(cmd, generations)
	}
	jobID, err := f.deploy(cmd, args, generations)
	if err != nil || jobID == "" {
		return err
	}
	return f.rollout.follow(cmd, jobID)
}

// check refuses flags that make no sense together, and works out the environment's name.
func (f *deployFlags) check(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	hasSource := len(args) == 1
	needsSource := !f.rollback && !f.list
	switch {
	case hasSource != needsSource:
		return errors.New("give one of a git URL, a folder, --rollback and --list")
	case slices.Contains(args, ""), given("branch") && f.branch == "", given("environment") && f.code.name == "":
		// A shell variable that turned out empty must not deploy to production.
		return errors.New("the source, the branch or the environment is empty")
	case given("generation") && (!f.rollback || f.generation < 1):
		return errors.New("--generation takes a number from --list, and needs --rollback")
	case f.keep < 1:
		return errors.New("--keep must be at least 1")
	case !slices.Contains([]string{"auto", "r10k", "g10k", "none"}, f.installer):
		return fmt.Errorf("--installer is r10k, g10k, auto or none, not '%s'", f.installer)
	}
	f.code.name = cmp.Or(f.code.name, notInEnvironmentName.ReplaceAllString(f.branch, "_"), defaultEnvironment)
	return errors.Join(bus.CheckEnvironment(f.code.name), f.rollout.check(cmd))
}

// openGenerations finds the environment where the server does. A new one goes into the first folder of the environment path.
func (f *deployFlags) openGenerations(cmd *cobra.Command) (deploy.Generations, error) {
	shared := []string{"codedir", "confdir", "environmentpath", "basemodulepath", "hiera-config", "strict", "strict-variables", "legacy-syntax"}
	if err := copyServerSettings(cmd, shared); err != nil {
		return deploy.Generations{}, err
	}
	environmentPath := cmp.Or(f.code.environmentPath, filepath.Join(f.code.codeDir, "environments"))
	folders := filepath.SplitList(environmentPath)
	folder := folders[0]
	if options, err := f.code.options(); err == nil && options.Dir != "" {
		folder = filepath.Dir(options.Dir)
	}
	folder, err := filepath.Abs(folder)
	return deploy.Open(folder, f.code.name), err
}

// deploy does every step that needs the environment's lock. It returns the job of the rollout, if there is one.
func (f *deployFlags) deploy(cmd *cobra.Command, args []string, generations deploy.Generations) (jobID string, err error) {
	restoreUmask := deploy.UsePublicUmask()
	defer restoreUmask()
	unlock, err := generations.Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	replaced, err := generations.Replaced()
	if err != nil {
		return "", err
	}
	var next deploy.Record
	if f.rollback {
		next, err = f.chooseEarlier(cmd, generations)
	} else {
		next, err = f.build(cmd, args[0], generations, replaced)
	}
	if err != nil {
		return "", err
	}
	if f.noop {
		fmt.Fprintln(cmd.ErrOrStderr(), "The code can be deployed. With --noop, it was not.")
		return "", nil
	}
	jobID, err = f.rollout.activate(cmd, f.code.name, generations, next, replaced)
	// A new generation that did not become the deployed one is not kept.
	if generations.Current() != next.Number && !f.rollback {
		return "", errors.Join(err, generations.Remove(next.Number))
	}
	if err != nil {
		return "", err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s is now generation %d: %s\n", f.code.name, next.Number, describeSource(next))
	if err := generations.Prune(f.keep, replaced); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: old generations could not be removed:", err)
	}
	return jobID, nil
}

// build makes a new generation, which is a numbered copy of the environment's code. With --noop it only checks the code.
func (f *deployFlags) build(cmd *cobra.Command, location string, generations deploy.Generations, replaced int) (deploy.Record, error) {
	source := deploy.Source{Location: location, Branch: f.branch}
	if deploy.IsURL(location) {
		source.Branch = cmp.Or(f.branch, f.code.name)
	}
	staged, discard, err := generations.Stage()
	if err != nil {
		return deploy.Record{}, err
	}
	defer discard()
	record, err := source.Fetch(cmd.Context(), staged, cmd.ErrOrStderr())
	if err != nil {
		return record, err
	}
	controlBranch := cmp.Or(source.Branch, f.code.name)
	if err := deploy.InstallModules(cmd.Context(), staged, f.installer, controlBranch, cmd.ErrOrStderr()); err != nil {
		return record, err
	}
	if err := f.validateCode(staged); err != nil {
		return record, err
	}
	if err := f.showImpact(cmd, generations.Link, staged); err != nil || f.noop {
		return record, err
	}
	record.Fallback = f.rollout.fallback(cmd, generations, replaced)
	return generations.Add(staged, record, replaced)
}

// chooseEarlier returns the generation that --rollback goes to.
func (f *deployFlags) chooseEarlier(cmd *cobra.Command, generations deploy.Generations) (deploy.Record, error) {
	current, err := generations.Get(generations.Current())
	number := cmp.Or(f.generation, current.Fallback)
	switch {
	case f.generation == 0 && err != nil:
		return current, fmt.Errorf("%s was not deployed by this command, so there is nothing to go back to", generations.Link)
	case number == 0:
		return current, fmt.Errorf("generation %d has none to go back to; choose one from --list with --generation", current.Number)
	case number == generations.Current():
		return current, fmt.Errorf("generation %d is deployed already", number)
	}
	earlier, err := generations.Get(number)
	if err != nil {
		return earlier, err
	}
	return earlier, f.showImpact(cmd, generations.Link, generations.Dir(number))
}

func (f *deployFlags) validateCode(dir string) error {
	if !f.validate {
		return nil
	}
	options, err := f.code.sharedOptions()
	if err != nil {
		return err
	}
	options.Dir = dir
	return deploy.Validate(options)
}

// showImpact compares two folders for the environment's nodes, if --impact asks for that.
func (f *deployFlags) showImpact(cmd *cobra.Command, from, to string) error {
	if !f.impact {
		return nil
	}
	comparison := impactFlags{operator: f.rollout.operator, code: f.code, preview: f.preview, from: from, to: to, as: f.code.name}
	report, err := comparison.compare(cmd, events.RunRequest{Environment: f.code.name})
	if err != nil {
		return err
	}
	document := impactreport.Document{From: f.code.name, To: "the new code", Report: report}
	if err := document.Text(terminal.Detect(cmd.OutOrStdout())); err != nil {
		return err
	}
	if report.ExitStatus()&impactBreaks != 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "The code was not deployed, since it would break some nodes.")
		return exitStatus(impactBreaks)
	}
	return nil
}

func listGenerations(cmd *cobra.Command, generations deploy.Generations) error {
	records, err := generations.List()
	if err != nil {
		return err
	}
	// If no generation is deployed, the record is empty and no row gets a note.
	current, _ := generations.Get(generations.Current())
	notes := map[int]string{current.Number: " (deployed)", current.Fallback: " (--rollback)"}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GENERATION\tMADE\tSOURCE")
	for _, record := range records {
		made := "-"
		if !record.IsAdopted() {
			made = record.Made.Local().Format(time.DateTime)
		}
		fmt.Fprintf(table, "%d%s\t%s\t%s\n", record.Number, notes[record.Number], made, describeSource(record))
	}
	return table.Flush()
}

func describeSource(record deploy.Record) string {
	switch {
	case record.IsAdopted():
		return "the code that a deploy found in its place"
	case record.Commit != "":
		return terminal.Escape(fmt.Sprintf("%s of %s at %.12s", record.Branch, record.Source, record.Commit))
	}
	return terminal.Escape(record.Source)
}
