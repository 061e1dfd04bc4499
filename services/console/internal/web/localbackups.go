package web

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

// plainPath matches a path that needs no quoting in any shell. A node chooses its titles, and a person pastes the
// command as root, so no other path is put in one.
var plainPath = regexp.MustCompile(`^/[\w./+@-]+$`)

// backup is a line of the list of backups.
type backup struct {
	backupindex.Entry
	// Command is set for a file that a run replaced, and of which the server has no backup. It finds the backup on the node.
	Command string `json:"command,omitempty"`
}

// backupsOnNodes infers the backups that never left their nodes, of which the server is told nothing. They are those
// of the files that the latest runs replaced or removed, less those that the server has.
func (s *site) backupsOnNodes(ctx context.Context, wanted backupindex.Query, onServer []backupindex.Entry) ([]backup, error) {
	query := api.HistoryQuery{RunID: wanted.RunID, Type: "File", Outcomes: slices.Concat(changedOutcomes(), failedOutcomes()), Limit: maxChangesFound}
	if wanted.Node != "" {
		query.Nodes = []string{wanted.Node}
	}
	changes, err := api.ListChanges.Call(ctx, s.caller, query)
	byRun := map[runKey][]backupindex.Entry{}
	for _, e := range onServer {
		run := runKey{node: e.Node, runID: e.RunID}
		byRun[run] = append(byRun[run], e)
	}
	var found []backup
	for _, c := range changes {
		i := slices.IndexFunc(c.Resource.Changes, replacesContent)
		if i < 0 {
			continue
		}
		// A title need not be the file's path, so the digest of the old content is compared too.
		isSameFile := func(e backupindex.Entry) bool {
			return e.Path == c.Resource.Title || e.SHA256 != "" && strings.HasSuffix(c.Resource.Changes[i].From, e.SHA256)
		}
		if !slices.ContainsFunc(byRun[runKey{node: c.Node, runID: c.RunID}], isSameFile) {
			entry := backupindex.Entry{Node: c.Node, Path: c.Resource.Title, Time: c.Finished, RunID: c.RunID}
			found = append(found, backup{Entry: entry, Command: localCommand(entry)})
		}
	}
	return found, err
}

func replacesContent(c events.Change) bool {
	return c.Status == events.ChangeSuccess && (c.Property == "content" || c.Property == "ensure" && c.From == "file")
}

func localCommand(e backupindex.Entry) string {
	if plainPath.MatchString(e.Path) {
		return "bunraku bucket get " + e.Path + " --run " + e.RunID
	}
	return "bunraku bucket list --run " + e.RunID
}
