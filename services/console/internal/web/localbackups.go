package web

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

// plainPath matches a path that needs no quoting in any shell. A node chooses its titles, and a person pastes the command as root, so no
// other path is put in a command.
var plainPath = regexp.MustCompile(`^/[\w./+@-]+$`)

// backupMessage matches the message that the file provider logs once it has put old content in a bucket. It logs nothing of a secret.
var backupMessage = regexp.MustCompile(`(?s)^backed up (.+) as \{sha256\}[0-9a-f]{64}$`)

// backup is a line of the list of backups.
type backup struct {
	backupindex.Entry
	// Command is set for a file that a run replaced, and of which the server has no backup. It is to be run on the node.
	Command string `json:"command,omitempty"`
	// KeptOnNode says that the run reported a backup, which Command prints. Otherwise there may be none, and Command lists which files the
	// run did and did not back up.
	KeptOnNode bool `json:"kept_on_node,omitempty"`
}

// runFile identifies a file in one run.
type runFile struct{ node, runID, path string }

// replacedFiles returns the files that the latest runs replaced or removed, except the files that the server has a backup of. The server's
// bucket is told nothing of a backup that stays on its node.
func (s *site) replacedFiles(ctx context.Context, wanted backupindex.Query, onServer []backupindex.Entry) ([]backup, error) {
	outcomes := slices.Concat(changedOutcomes(), failedOutcomes())
	query := api.HistoryQuery{RunID: wanted.RunID, Type: "File", Outcomes: outcomes, Limit: maxChangesFound}
	if wanted.Node != "" {
		query.Nodes = []string{wanted.Node}
	}
	changes, err := api.ListChanges.Call(ctx, s.caller, query)
	byRun := map[runKey][]backupindex.Entry{}
	for _, e := range onServer {
		run := runKey{node: e.Node, runID: e.RunID}
		byRun[run] = append(byRun[run], e)
	}
	isTitle := map[runFile]bool{}
	for _, c := range changes {
		isTitle[runFile{node: c.Node, runID: c.RunID, path: c.Resource.Title}] = true
	}
	var found []backup
	for _, c := range changes {
		i := slices.IndexFunc(c.Resource.Changes, replacesContent)
		if i < 0 {
			continue
		}
		// A title need not be the file's path, so the digest of the old content is compared too. Two files may have held
		// the same content, so the digest counts only for a backup that no title names.
		isSameFile := func(e backupindex.Entry) bool {
			if isTitle[runFile{node: e.Node, runID: e.RunID, path: e.Path}] {
				return e.Path == c.Resource.Title
			}
			return e.SHA256 != "" && strings.HasSuffix(c.Resource.Changes[i].From, e.SHA256)
		}
		if !slices.ContainsFunc(byRun[runKey{node: c.Node, runID: c.RunID}], isSameFile) {
			entry := backupindex.Entry{Node: c.Node, Path: c.Resource.Title, Time: c.Finished, RunID: c.RunID}
			found = append(found, backup{Entry: entry, Command: listCommand(entry)})
		}
	}
	return found, err
}

func replacesContent(c events.Change) bool {
	removesFile := c.Property == "ensure" && c.From == "file"
	return c.Status == events.ChangeSuccess && (c.Property == "content" || removesFile)
}

// confirmLocalBackups marks the replaced files of which the run's report says that a backup was made.
// It reads a report for each run, and so is given only one page of the list.
func (s *site) confirmLocalBackups(ctx context.Context, rows []backup) error {
	logsByRun := map[runKey][]events.ResourceOutput{}
	for i := range rows {
		row := &rows[i]
		if row.Command == "" {
			continue
		}
		run := runKey{node: row.Node, runID: row.RunID}
		logs, isRead := logsByRun[run]
		if !isRead {
			whole, err := api.GetReport.Call(ctx, s.caller, api.HistoryQuery{Nodes: []string{row.Node}, RunID: row.RunID})
			// A report that is no longer kept is refused, and confirms nothing.
			if err != nil && !rpc.IsRefusal(err) {
				return err
			}
			logs = whole.Logs
			logsByRun[run] = logs
		}
		path, isKept := backedUpPath(logs, row.Path)
		if !isKept {
			continue
		}
		row.KeptOnNode = true
		row.Path = path
		if plainPath.MatchString(path) {
			row.Command = "bunraku bucket get " + path + " --run " + row.RunID
		}
	}
	return nil
}

// backedUpPath returns the path of the file with some title, if a run's log says that it was backed up.
func backedUpPath(logs []events.ResourceOutput, title string) (path string, found bool) {
	for _, line := range logs {
		match := backupMessage.FindStringSubmatch(line.Text)
		if line.Type != "File" || match == nil {
			continue
		}
		// A file below a recursive directory has its path as its title, but its line may be the directory's.
		loggedPath := match[1]
		if line.Title == title || loggedPath == title {
			return loggedPath, true
		}
	}
	return "", false
}

func listCommand(e backupindex.Entry) string { return "bunraku bucket list --run " + e.RunID }
